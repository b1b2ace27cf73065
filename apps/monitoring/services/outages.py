"""Meters go dark by the dozen. This groups them under the outages that explain them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Q

from apps.genes.services.storage import load_model
from apps.grids.services.equipment import equipment
from apps.history.models import Fault
from apps.monitoring.services.status import Status
from gridgene.network.model import Network
from gridgene.warning.matcher import NoticeKind

DARK = (NoticeKind.METER_SILENT, NoticeKind.METER_DEAD)
LOGGED_WITHIN = timedelta(hours=6)  # A fault logged longer before the meters went dark is another's.
LONGEST_UNNOTICED = timedelta(days=1)  # A meter that reads no voltage for longer has a notice, with its time.


@dataclass(frozen=True)
class Outage:
    started_at: datetime | None
    meters: tuple[str, ...]
    lines: tuple[str, ...]  # between it and the buses that still report
    fault: Fault | None


def outages(status: Status) -> list[Outage]:
    """Of meters that read no voltage and, in a storm, of silent ones.

    A meter whose bus still has one that reports is in no outage.
    """
    dark: dict[str, datetime | None] = dict.fromkeys(status.dark_meters if status.is_current else ())
    silences = [one for one in status.notices if status.in_storm and one.kind in DARK]
    dark |= {name: one.started_at for one in silences for name in one.meters}
    now = status.matched_until
    if not (dark and status.live and now) or status.live.is_retired:
        return []
    equipped = equipment(status.grid)
    network = equipped.network_at(now)
    reporting = set(load_model(status.live.model_id).basis.meters) - dark.keys()
    lit = {meter.bus for meter in equipped.meters if meter.name in reporting}
    islands = _islands(network, lit) if network else {}
    groups: dict[frozenset[str], dict[str, datetime | None]] = defaultdict(dict)
    for meter in equipped.meters:
        if meter.name in dark and meter.bus not in lit:
            groups[islands.get(meter.bus, frozenset())][meter.name] = dark[meter.name]
    earliest = min(since or now - LONGEST_UNNOTICED for since in dark.values()) - LOGGED_WITHIN
    lasting = status.grid.faults.filter(Q(restored_at=None) | Q(restored_at__gt=now), time__gte=earliest)
    faults = list(lasting.select_related("component").order_by("-time"))
    return [_outage(buses, meters, network, faults) for buses, meters in groups.items()]


def _islands(network: Network, lit: set[str]) -> dict[str, frozenset[str]]:
    """For each bus that is not lit, those that it reaches without passing one that is."""
    from scipy.cluster.hierarchy import DisjointSet

    joined = DisjointSet(bus.name for bus in network.buses if bus.name not in lit)
    for branch in network.branches:
        if branch.closed and not {branch.from_bus, branch.to_bus} & lit:
            joined.merge(branch.from_bus, branch.to_bus)
    return {bus: island for island in map(frozenset, joined.subsets()) for bus in island}


def _outage(
    buses: frozenset[str],
    meters: dict[str, datetime | None],
    network: Network | None,
    faults: Sequence[Fault],
) -> Outage:
    started_at = min(filter(None, meters.values()), default=None)
    lines = tuple(
        branch.name
        for branch in (network.branches if network else ())
        if branch.closed and (branch.from_bus in buses) != (branch.to_bus in buses)
    )

    def explains(fault: Fault) -> bool:
        if started_at and abs(started_at - fault.time) > LOGGED_WITHIN:
            return False
        if network is None:
            return len(faults) == 1
        ends = network.buses_of(fault.component.plain) if fault.component else ()
        return not buses.isdisjoint(ends)

    fault = next(filter(explains, faults), None)
    return Outage(fault.time if fault else started_at, tuple(meters), lines, fault)
