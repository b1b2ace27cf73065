"""Each asset's present risk. It is low only where GridGene is watching and sees nothing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.db import models
from django.db.models import Count, Exists, Max, OuterRef, Q, QuerySet, Subquery, Value, When
from django.db.models.functions import Coalesce

from apps.cases.models import OPEN, PRIORITY_RANK, Case, Verdict
from apps.core.access import Actor
from apps.core.errors import Conflict
from apps.genes.models import Gene, Standing, Version
from apps.grids.models import ALWAYS, Asset, Component, Grid, NetworkChange
from apps.grids.services.equipment import equipment
from apps.history.models import Coverage, Fault
from apps.history.services import coverage
from apps.monitoring.models import EarlyWarning
from apps.monitoring.services.status import Status, statuses
from apps.monitoring.services.work_list import SHOWN_WITH_A_CASE
from gridgene import archive
from gridgene.network import model as network
from gridgene.warning.matcher import NoticeKind

LATEST = 100
RUNNERS_UP = 2  # of a warning's candidates
UNHEARD = (NoticeKind.METER_SILENT, NoticeKind.METER_FROZEN, NoticeKind.METER_DEAD)


class Risk(models.TextChoices):
    HIGH = "high"
    ELEVATED = "elevated"
    UNKNOWN = "unknown"
    LOW = "low"


@dataclass(frozen=True)
class Ground:
    risk: Risk
    reason: str


# The first that holds decides.
WARNED = Ground(Risk.HIGH, "The readings show a warning that names it.")
FAULTED = Ground(Risk.HIGH, "An open diagnosis puts a fault on it.")
FAILED = Ground(Risk.HIGH, "An open warning that named it ended in an outage.")
SUSPECTED = Ground(Risk.ELEVATED, "It is a runner-up in a warning that the readings show.")
RECENT = Ground(Risk.ELEVATED, "A warning that named it has cleared, and is still open.")
UNMAPPED = Ground(Risk.UNKNOWN, "It is mapped to no component.")
UNWATCHED = Ground(Risk.UNKNOWN, "Its grid is not being watched.")
UNNAMED = Ground(Risk.UNKNOWN, "Its grid has a warning or a change that names no component.")
UNSEEN = Ground(Risk.UNKNOWN, "The meters that report cannot see it.")
QUIET = Ground(Risk.LOW, "It is watched, and nothing points to it.")
GROUNDS = (WARNED, FAULTED, FAILED, SUSPECTED, RECENT, UNMAPPED, UNWATCHED, UNNAMED, UNSEEN, QUIET)

_BY_ID = ("asset_id", "mrid")
ORDERS = {
    "risk": ("ground", *_BY_ID),
    "open_warnings": ("-sorted_by", "ground", *_BY_ID),
    "faults": ("-sorted_by", "ground", *_BY_ID),
    "last_fault_at": ("-sorted_by", *_BY_ID),
    "asset_id": _BY_ID,
}


def assess(assets: QuerySet[Asset], actor: Actor, order: str = "risk", risk: str = "") -> QuerySet[Any]:
    """In order, each with its `ground`, an index into `GROUNDS`. Pass a page of them to `describe`."""
    grids = Grid.visible_to(actor)
    # As a subquery, a search of the assets would be run again by each query of `statuses`.
    grid_ids = list(assets.order_by().values_list("grid", flat=True).distinct())
    found = statuses(grids.filter(pk__in=grid_ids))
    watched = [status for status in found if status.is_watched]
    cases = _standing().filter(grid__in=grids, state__in=OPEN)
    warnings = cases.filter(kind=Case.Kind.WARNING)
    shown = _standing().filter(grid__in=grids, kind=Case.Kind.WARNING, cleared_at=None)  # closed or not
    changed = [one.grid.pk for one in found if any(n.kind == NoticeKind.NETWORK_CHANGED for n in one.notices)]
    tests = {
        WARNED: Q(component__in=shown.values("suspect")),
        FAULTED: Q(component__in=cases.filter(kind=Case.Kind.DIAGNOSIS).values("suspect")),
        FAILED: Q(component__in=warnings.filter(ended_in_outage=True).values("suspect")),
        SUSPECTED: _among(_runners_up(shown)),
        RECENT: Q(component__in=warnings.values("suspect")),
        UNMAPPED: Q(component=None),
        UNWATCHED: ~Q(grid__in=[status.grid.pk for status in watched]),
        UNNAMED: Q(grid__in=changed) | Q(grid__in=shown.filter(suspect=None).values("grid")),
        UNSEEN: _among(_unseen(watched)) | _beyond_the_model(watched),
    }
    whens = (When(test, then=GROUNDS.index(ground)) for ground, test in tests.items())
    rows = assets.annotate(
        ground=models.Case(*whens, default=GROUNDS.index(QUIET)), **_sort_key(order, grids)
    )
    if risk:
        rows = rows.filter(ground__in=[index for index, ground in enumerate(GROUNDS) if ground.risk == risk])
    return rows.order_by(*ORDERS[order], "pk")


def describe(assets: Sequence[Any]) -> Sequence[Any]:
    """Give assessed assets their `risk`, `reason`, `open_warnings`, `faults` and `last_fault_at`.

    `priority` and `headline` are those of an asset's most urgent open warning.
    """
    ids = {asset.component_id for asset in assets} - {None}
    warnings = defaultdict(list)
    grid_ids = {asset.grid_id for asset in assets}
    naming = _open_warnings().filter(grid__in=grid_ids, suspect__in=ids).order_by(PRIORITY_RANK, "-raised_at")
    for warning in naming.values("suspect", "priority", "headline"):
        warnings[warning["suspect"]].append(warning)
    logged = (
        Fault.objects.filter(component__in=ids).values_list("component").annotate(Count("pk"), Max("time"))
    )
    faults = {component_id: (count, last) for component_id, count, last in logged}
    for asset in assets:
        asset.risk = GROUNDS[asset.ground].risk
        asset.reason = GROUNDS[asset.ground].reason
        own = warnings[asset.component_id]
        asset.open_warnings = len(own)
        asset.priority = own[0]["priority"] if own else None
        asset.headline = own[0]["headline"] if own else ""
        asset.faults, asset.last_fault_at = faults.get(asset.component_id, (0, None))
    return assets


def in_detail(asset: Asset, actor: Actor) -> Any:
    """Described, and with its latest `open_cases` and `fault_history`."""
    row = describe(list(assess(Asset.objects.filter(pk=asset.pk).select_related("component"), actor)))[0]
    own = Q(component=row.component) if row.component else Q(pk=None)
    cases = _standing().filter(grid=row.grid_id, suspect__in=[row.component_id], state__in=OPEN)
    cases = cases.order_by(PRIORITY_RANK, "-raised_at")
    row.open_cases = cases.prefetch_related(*SHOWN_WITH_A_CASE)[:LATEST]
    row.fault_history = Fault.objects.filter(own).select_related("component").order_by("-time")[:LATEST]
    return row


def _open_warnings() -> QuerySet[Any]:
    return _standing().filter(kind=Case.Kind.WARNING, state__in=OPEN)


def _standing() -> QuerySet[Any]:
    """The cases that no verdict refutes, each with the `suspect` that its verdict leaves."""
    refuted = Q(verdict=Verdict.FALSE) | Q(verdict=Verdict.WRONG_COMPONENT, actual_component=None)
    return Case.objects.exclude(refuted).annotate(suspect=Coalesce("actual_component", "component"))


def _sort_key(order: str, grids: QuerySet[Grid]) -> dict[str, Any]:
    if order == "open_warnings":
        # Counted once for all: a subquery would go through a component's past warnings for each asset.
        by_count = defaultdict(list)
        counts = _open_warnings().filter(grid__in=grids).values_list("suspect").annotate(Count("pk"))
        for component_id, count in counts:
            by_count[count].append(component_id)
        whens = (When(component__in=ids, then=count) for count, ids in by_count.items())
        return {"sorted_by": models.Case(*whens, default=0)}
    if order in ("faults", "last_fault_at"):
        figure, none = (Count("pk"), 0) if order == "faults" else (Max("time"), ALWAYS)
        own = Fault.objects.filter(component=OuterRef("component")).values("component")
        return {"sorted_by": Coalesce(Subquery(own.annotate(figure=figure).values("figure")), Value(none))}
    return {}


def _runners_up(shown: QuerySet[Case]) -> dict[UUID, list[network.Component]]:
    found: dict[UUID, list[network.Component]] = defaultdict(list)
    unjudged = shown.filter(actual_component=None).values_list("pk", flat=True)
    for warning in EarlyWarning.objects.filter(pk__in=list(unjudged)).only("grid", "evidence"):
        found[warning.grid_id] += warning.suspects[1 : 1 + RUNNERS_UP]
    return found


def refresh_coverage(grid_id: UUID | None) -> None:
    """Have a worker estimate what a monitored grid's meters can see, unless that is up to date."""
    for version in Version.objects.filter(grid=grid_id, is_live=True).select_related("grid"):
        with suppress(Conflict):  # No estimate can be made.
            coverage.current(version.grid)


def _unseen(watched: list[Status]) -> dict[UUID, list[network.Component]]:
    unseen = {status.grid.pk: _beside_failed_meters(status) for status in watched}
    for grid_id, sights in Coverage.objects.filter(grid__in=unseen).values_list("grid", "sights"):
        blind = (sight["component"] for sight in sights if sight["visibility"] == "unseen")
        unseen[grid_id] += (archive.from_plain(part, network.Component) for part in blind)
    return unseen


def _beyond_the_model(watched: list[Status]) -> Q:
    """With no network there is no estimate of what the meters see, and only what has a gene is watched."""
    grid_ids = {status.grid.pk for status in watched}
    grid_ids -= set(NetworkChange.objects.filter(grid__in=grid_ids).values_list("grid", flat=True))
    genes = Gene.objects.filter(
        component=OuterRef("component"), standing=Standing.ACTIVE, versions__is_live=True
    )
    return Q(grid__in=grid_ids) & ~Q(Exists(genes))


def _beside_failed_meters(status: Status) -> list[network.Component]:
    """The services of failed meters, and what is at a bus or a transformer with no meter left."""
    failed = {name for notice in status.notices if notice.kind in UNHEARD for name in notice.meters}
    if not failed:
        return []
    equipped = equipment(status.grid)
    working = [meter for meter in equipped.meters if meter.name not in failed]
    buses = {meter.bus for meter in equipped.meters} - {meter.bus for meter in working}
    transformers = {meter.transformer for meter in equipped.meters} - {meter.transformer for meter in working}
    parts = [network.Component(network.Kind.SERVICE, name) for name in failed]
    parts += (network.Component(network.Kind.TRANSFORMER, name) for name in transformers)
    if equipped.network is None:
        return parts + [network.Component(network.Kind.BUS, bus) for bus in buses]
    return parts + [part for part, own in equipped.network.component_buses.items() if buses.intersection(own)]


def _among(by_grid: dict[UUID, list[network.Component]]) -> Q:
    wanted: set[tuple[UUID, str, str]] = {
        (grid_id, part.kind, part.name) for grid_id, parts in by_grid.items() for part in parts
    }
    rows: Iterable[Any] = Component.objects.filter(
        grid__in={key[0] for key in wanted}, name__in={key[2] for key in wanted}
    ).values_list("pk", "grid", "kind", "name")
    return Q(component__in=[row[0] for row in rows if row[1:] in wanted])
