"""A grid's live warnings, judged by the rule that backtests use and then by people's verdicts."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import median
from typing import NamedTuple
from uuid import UUID

from django.utils import timezone

from apps.cases.models import Verdict
from apps.genes.models import Version
from apps.grids.models import Grid
from apps.grids.services.equipment import FOREVER, equipment
from apps.history.services.faults import read_faults
from apps.history.services.readings import read
from apps.monitoring.models import TELEMETRY_SILENT, EarlyWarning, Monitor
from gridgene import archive
from gridgene.faults import Onset
from gridgene.warning.matcher import UNFORESEEABLE, Basis
from gridgene.warning.scoring import WEEK, Outcome, Raised, Scorecard, Tally, default_window, score_warnings

DEFAULT_DAYS = 90
MOST_DAYS = 3660


class Row(NamedTuple):
    """Of a warning. Lighter than its model, since years of them are read at once."""

    pk: UUID
    raised_at: datetime
    cleared_at: datetime | None
    first_component: UUID | None
    verdict: str
    created_at: datetime
    acknowledged_at: datetime | None
    in_planned_work: bool


@dataclass(frozen=True)
class Report:
    start: datetime
    end: datetime
    card: Scorecard
    ids: dict[Raised, UUID]
    budget_per_week: float
    warnings: int
    undecided: int  # no fault has followed them, and one still may
    verdicts: dict[str, int]
    faults_set_aside: int  # foreseeable ones in storms and planned work
    acknowledged: int
    median_time_to_acknowledge: timedelta | None

    @property
    def onsets(self) -> dict[str, Tally]:
        tallies = self.card.by_onset
        order = Onset.DEVELOPING, Onset.UNKNOWN, Onset.SUDDEN, Onset.PLANNED
        return {onset.value: tallies.get(onset, Tally.of([])) for onset in order}

    @property
    def allowance(self) -> float:
        """The false warnings that the budget allows in the healthy time watched."""
        return self.budget_per_week * (self.card.healthy_time / WEEK)

    @property
    def is_over_budget(self) -> bool:
        return len(self.card.false_warnings) > max(self.allowance, 1)


def scorecard(grid: Grid, days: int = DEFAULT_DAYS) -> Report | None:
    """Of the `days` up to the last instant matched. None before the first."""
    end = Monitor.objects.filter(grid=grid).values_list("cursor", flat=True).first()
    bases = (
        Version.objects.filter(grid=grid).exclude(published_at=None).values_list("model__basis", flat=True)
    )
    if end is None:
        return None
    began = archive.from_plain(bases.order_by("published_at")[0], Basis).trained_until
    basis = archive.from_plain(bases.order_by("-is_live", "-published_at")[0], Basis)
    start, window = max(began, end - timedelta(days=days)), default_window(basis.sampling, basis.settings)
    warnings, faults = _warnings(grid, start - window), read_faults(grid)
    # A fault counts even where telemetry was silent, as it often is from the fault on.
    believed = [one for one, row in warnings.items() if row.verdict != Verdict.FALSE]
    whole = score_warnings(believed, faults, [(start - window, FOREVER)], window)
    outcomes = [one for one in whole.outcomes if start <= one.fault.time <= timezone.now()]
    counted = tuple(one for one in outcomes if not _is_set_aside(grid, one))
    unwatched = [*equipment(grid).excluded, *_silences(grid, start, end)]
    healthy_time = score_warnings(believed, faults, [(start, end)], window, unwatched).healthy_time
    rows = {one: row for one, row in warnings.items() if one.raised_at >= start}
    false, undecided = _false_and_undecided(grid, rows, set(whole.false_warnings), end - window)
    waits = [
        (row.acknowledged_at - row.created_at).total_seconds()
        for row in rows.values()
        if row.acknowledged_at and not row.in_planned_work
    ]
    return Report(
        start=start,
        end=end,
        card=Scorecard(counted, false, healthy_time),
        ids={one: row.pk for one, row in warnings.items()},
        budget_per_week=basis.settings.budget_per_week,
        warnings=len(rows),
        undecided=undecided,
        verdicts={
            verdict: sum(row.verdict == verdict for row in rows.values()) for verdict in Verdict.values
        },
        faults_set_aside=len(outcomes) - len(counted),
        acknowledged=len(waits),
        median_time_to_acknowledge=timedelta(seconds=median(waits)) if waits else None,
    )


def _warnings(grid: Grid, start: datetime) -> dict[Raised, Row]:
    """Each as it was first raised, since a crew acts on the first name."""
    names = {row.pk: (row.plain,) for row in grid.components.all()}
    stored = EarlyWarning.objects.filter(
        grid=grid, kind=EarlyWarning.Kind.WARNING, raised_at__gte=start
    ).order_by("raised_at")
    rows = map(Row._make, stored.values_list(*Row._fields))
    return {
        Raised(row.raised_at, row.cleared_at, names[row.first_component] if row.first_component else ()): row
        for row in rows
    }


def _false_and_undecided(
    grid: Grid, rows: dict[Raised, Row], unfollowed: set[Raised], settled_at: datetime
) -> tuple[tuple[Raised, ...], int]:
    """A verdict decides. Without one, a warning is false once it is too late for a fault to follow it."""
    equipped = equipment(grid)
    false, undecided = [], 0
    for warning, row in rows.items():
        if row.verdict not in ("", Verdict.FALSE) or equipped.periods_at(warning.raised_at):
            continue
        is_settled = warning.cleared_at is not None and warning.raised_at < settled_at
        if row.verdict or (warning in unfollowed and is_settled):
            false.append(warning)
        elif warning in unfollowed:
            undecided += 1
    return tuple(false), undecided


def _is_set_aside(grid: Grid, outcome: Outcome) -> bool:
    return outcome.fault.onset not in UNFORESEEABLE and bool(equipment(grid).periods_at(outcome.fault.time))


def _silences(grid: Grid, start: datetime, end: datetime) -> list[tuple[datetime, datetime]]:
    """Those whose readings never came. One that is still open lies after the last instant matched."""
    rows = grid.notices.filter(kind=TELEMETRY_SILENT, ended_at__gt=start)
    silences = [(row.started_at, row.ended_at) for row in rows if row.ended_at]

    def was_filled(since: datetime, until: datetime) -> bool:
        """Asked of the long ones alone, which are few and are the ones that matter."""
        length = min(until, end) - since
        middle = since + length / 2
        return length > (end - start) / 100 and len(read(grid, middle, middle + length / 10)) > 0

    return [silence for silence in silences if not was_filled(*silence)]


def fault_after(warning: EarlyWarning) -> Outcome | None:
    """The logged fault that the scorecard would take this warning to be of, going by its present name."""
    basis = warning.version.model.plain_basis
    window = default_window(basis.sampling, basis.settings)
    until = max(warning.raised_at + window, warning.cleared_at or timezone.now())
    faults = warning.grid.faults.filter(time__range=(warning.raised_at, until)).select_related("component")
    raised = Raised(warning.raised_at, warning.cleared_at, tuple(warning.suspects))
    card = score_warnings([raised], [row.plain for row in faults], [(warning.raised_at, FOREVER)], window)
    return next((outcome for outcome in card.outcomes if outcome.warning), None)
