"""In a storm, meters fall silent by the dozen. This groups them under the outages that explain them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Q

from apps.grids.services.equipment import equipment
from apps.history.models import Fault
from apps.monitoring.models import Notice
from apps.monitoring.services.status import Status
from gridgene.network.model import Network
from gridgene.warning.matcher import NoticeKind

DARK = (NoticeKind.METER_SILENT, NoticeKind.METER_DEAD)
LOGGED_WITHIN = timedelta(hours=6)  # A fault logged longer before the meters went dark is another's.


@dataclass(frozen=True)
class Outage:
    started_at: datetime
    meters: tuple[str, ...]
    lines: tuple[str, ...]  # between it and the buses that still report
    fault: Fault | None


def outages(status: Status) -> list[Outage]:
    """Oldest first; none outside a storm. A meter whose bus still has one that reports is in no outage."""
    dark = {notice.meter: notice for notice in status.notices if notice.kind in DARK}
    if not (status.in_storm and dark and status.live):
        return []
    equipped = equipment(status.grid)
    network = equipped.network_at(status.matched_until or status.now)
    reporting = set(status.live.meters()) - dark.keys()
    lit = {meter.bus for meter in equipped.meters if meter.name in reporting}
    islands = _islands(network, lit) if network else {}
    groups: dict[frozenset[str], list[Notice]] = defaultdict(list)
    for meter in equipped.meters:
        if meter.name in dark and meter.bus not in lit:
            groups[islands.get(meter.bus, frozenset())].append(dark[meter.name])
    faults = status.grid.faults.select_related("component").filter(
        Q(restored_at=None) | Q(restored_at__gt=status.matched_until or status.now),
        time__gte=min(notice.started_at for notice in dark.values()) - LOGGED_WITHIN,
    )
    logged = list(faults.order_by("time"))
    found = [_outage(buses, notices, network, logged) for buses, notices in groups.items()]
    return sorted(found, key=lambda outage: outage.started_at)


def _islands(network: Network, lit: set[str]) -> dict[str, frozenset[str]]:
    """For each bus that is not lit, those that it reaches without passing one that is."""
    from scipy.cluster.hierarchy import DisjointSet

    joined = DisjointSet(bus.name for bus in network.buses if bus.name not in lit)
    for branch in network.branches:
        if branch.closed and not {branch.from_bus, branch.to_bus} & lit:
            joined.merge(branch.from_bus, branch.to_bus)
    return {bus: island for island in map(frozenset, joined.subsets()) for bus in island}


def _outage(
    buses: frozenset[str], notices: Sequence[Notice], network: Network | None, faults: Sequence[Fault]
) -> Outage:
    started_at = min(notice.started_at for notice in notices)
    lines = tuple(
        branch.name
        for branch in (network.branches if network else ())
        if branch.closed and (branch.from_bus in buses) != (branch.to_bus in buses)
    )

    def explains(fault: Fault) -> bool:
        if abs(started_at - fault.time) > LOGGED_WITHIN:
            return False
        if network is None:
            return len(faults) == 1
        return bool(
            fault.component and buses.intersection(network.component_buses.get(fault.component.plain, ()))
        )

    return Outage(
        started_at, tuple(one.meter for one in notices), lines, next(filter(explains, faults), None)
    )
