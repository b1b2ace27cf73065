"""A grid's live warnings, judged by the rule that backtests use and then by people's verdicts."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID

from django.db.models import Count, F, Q, QuerySet, Window
from django.db.models.functions import RowNumber
from django.utils import timezone

from apps.cases.models import Case, Verdict
from apps.genes.models import Version
from apps.grids.models import Grid
from apps.grids.services.equipment import FOREVER, equipment
from apps.history.services.faults import read_faults
from apps.history.services.readings import read
from apps.monitoring.models import TELEMETRY_SILENT, EarlyWarning, Monitor
from apps.monitoring.services import recorded
from apps.monitoring.services.budget import share_of
from gridgene.faults import Fault, Onset
from gridgene.warning.matcher import UNFORESEEABLE
from gridgene.warning.scoring import WEEK, Outcome, Raised, Scorecard, Tally, score_warnings

DEFAULT_DAYS = 90
MAX_DAYS = 3660
FALSE_NAMED = 200
CURVE_POINTS = 500
LEAST_WATCHED = timedelta(days=1)  # A weekly rate from less healthy time would be mostly chance.
SPANS_A_QUERY = 250  # SQLite takes an expression of up to 1,000 terms.
# Unless a fault or a verdict has come, one that ended in an outage waits for that outage to be logged.
AWAITS_LOG = Q(verdict="", ended_in_outage=True)
MAYBE_FALSE = Q(verdict=Verdict.FALSE) | Q(verdict="", ended_in_outage=False)
WAITED_FOR = Q(acknowledged_at__isnull=False, in_planned_work=False)


class Row(NamedTuple):
    """Of a warning. Lighter than its model, since thousands may be read at once."""

    pk: UUID
    raised_at: datetime
    cleared_at: datetime | None
    first_component: UUID | None
    verdict: str
    actual_component: UUID | None
    ended_in_outage: bool

    @property
    def awaits_log(self) -> bool:
        """As `AWAITS_LOG`."""
        return not self.verdict and self.ended_in_outage

    @property
    def is_misnamed(self) -> bool:
        """Whether a verdict says that another component was at fault than the one named first."""
        return self.verdict == Verdict.WRONG_COMPONENT and self.actual_component != self.first_component


@dataclass(frozen=True)
class Report:
    start: datetime
    end: datetime
    card: Scorecard  # Its false warnings are the latest `FALSE_NAMED`.
    ids: dict[Raised, UUID]
    budget_per_week: float
    warnings: int
    false_count: int
    false_so_far: list[tuple[datetime, int]]  # at each false warning or, if they are many, at some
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
        return self.false_count > max(self.allowance, 1)

    @property
    def false_per_week(self) -> float | None:
        is_known = self.card.healthy_time >= LEAST_WATCHED
        return self.card.per_healthy_week(self.false_count) if is_known else None


def scorecard(grid: Grid, days: int = DEFAULT_DAYS) -> Report | None:
    """Of the `days` up to the last instant matched. None before the first.

    Only the warnings in doubt are read and scored. The database counts the others.
    """
    if (watch := _watch(grid)) is None:
        return None
    began, end, window = watch
    start = max(began, end - timedelta(days=days))
    faults = read_faults(grid)
    of_sites = recorded.outcomes(grid, faults)
    in_doubt = _in_doubt(grid, faults, start - window, end - window, window)
    warnings = _named(grid, in_doubt.union(_rows(_since(grid, start - window).filter(pk__in=of_sites))))
    # A fault counts even where telemetry was silent, as it often is from the fault on.
    believed = [one for one, row in warnings.items() if row.verdict != Verdict.FALSE]
    whole = score_warnings(believed, faults, [(start - window, FOREVER)], window)
    by_fault = {one.fault: one for one in of_sites.values()}
    outcomes = [
        max(_judged(one, warnings), by_fault.get(one.fault, Outcome(one.fault)), key=_merit)
        for one in whole.outcomes
        if start <= one.fault.time <= timezone.now()
    ]
    counted = tuple(one for one in outcomes if not _is_set_aside(grid, one))
    unwatched = [*equipment(grid).excluded, *_silences(grid, start, end)]
    healthy_time = score_warnings(believed, faults, [(start, end)], window, unwatched).healthy_time
    doubted = {one: row for one, row in warnings.items() if one.raised_at >= start}
    unfollowed = {one for one in whole.false_warnings if warnings[one].pk not in of_sites}
    excused, undecided = _excused(grid, doubted, unfollowed, end - window)
    cases = grid.cases.filter(kind=Case.Kind.WARNING, raised_at__gte=start)
    verdicts, acknowledged, awaiting_log = _counts(cases)
    maybe_false = verdicts[""] + verdicts[Verdict.FALSE] - awaiting_log
    latest = _named(grid, _latest_false(grid, start, excused))
    misnamed = {_unnamed(one): row for one, row in warnings.items() if row.is_misnamed}
    return Report(
        start=start,
        end=end,
        card=Scorecard(counted, tuple(latest), healthy_time),
        ids={one: row.pk for one, row in (misnamed | warnings | latest).items()}
        | {one.warning: pk for pk, one in of_sites.items() if one.warning},
        budget_per_week=share_of(grid),
        warnings=verdicts.total(),
        false_count=maybe_false - len(excused),
        false_so_far=_false_so_far(cases, maybe_false, excused),
        undecided=undecided + awaiting_log - sum(row.awaits_log for row in doubted.values()),
        verdicts={verdict: verdicts[verdict] for verdict in Verdict.values},
        faults_set_aside=len(outcomes) - len(counted),
        acknowledged=acknowledged,
        median_time_to_acknowledge=_median_wait(cases, acknowledged),
    )


def _watch(grid: Grid) -> tuple[datetime, datetime, timedelta] | None:
    """Since and until when it was watched, and how long before a fault a warning of it may come.

    A grid that only a relay watches has a scorecard from its first failing site on.
    """
    end = Monitor.objects.filter(grid=grid).values_list("cursor", flat=True).first()
    if end is None:
        if not EarlyWarning.objects.filter(grid=grid, version=None).exists():
            return None
        return grid.cases.earliest("raised_at").raised_at, timezone.now(), timedelta()
    published = Version.objects.filter(grid=grid).exclude(published_at=None).select_related("model")
    began = published.order_by("published_at")[0].model.trained_until
    return began, end, published.order_by("-is_live", "-published_at")[0].model.window


def _merit(outcome: Outcome) -> tuple[bool, timedelta]:
    return outcome.right, outcome.lead_time or timedelta()


def _judged(outcome: Outcome, warnings: dict[Raised, Row]) -> Outcome:
    """What a crew found outranks the name in the fault log."""
    if outcome.warning and outcome.right and warnings[outcome.warning].is_misnamed:
        return replace(outcome, warning=_unnamed(outcome.warning))
    return outcome


def _unnamed(warning: Raised) -> Raised:
    return replace(warning, candidates=())


def _since(grid: Grid, start: datetime) -> QuerySet[EarlyWarning]:
    return EarlyWarning.objects.filter(grid=grid, kind=Case.Kind.WARNING, raised_at__gte=start)


def _rows(warnings: QuerySet[EarlyWarning]) -> list[Row]:
    return list(map(Row._make, warnings.values_list(*Row._fields)))


def _in_doubt(
    grid: Grid, faults: Iterable[Fault], start: datetime, settled_at: datetime, window: timedelta
) -> set[Row]:
    """Those that a fault, a storm or planned work may account for, now or later."""
    spans = [(fault.time - window, fault.restored_at or fault.time) for fault in faults]
    spans += [*equipment(grid).excluded, (settled_at, FOREVER)]
    near = [Q(raised_at__range=span) for span in spans if span[1] >= start]
    stored = _since(grid, start)
    is_long = Q(cleared_at=None) | Q(cleared_at__gt=F("raised_at") + window)
    rows = set(_rows(stored.filter(is_long)))
    for first in range(0, len(near), SPANS_A_QUERY):
        rows.update(_rows(stored.filter(Q(*near[first : first + SPANS_A_QUERY], _connector=Q.OR))))
    return rows


def _named(grid: Grid, rows: Collection[Row]) -> dict[Raised, Row]:
    """In order of time, each as it was first raised, since a crew acts on the first name."""
    components = grid.components.in_bulk({row.first_component for row in rows if row.first_component})
    names = {pk: (component.plain,) for pk, component in components.items()}
    return {
        Raised(row.raised_at, row.cleared_at, names[row.first_component] if row.first_component else ()): row
        for row in sorted(rows, key=lambda row: row.raised_at)
    }


def _excused(
    grid: Grid, rows: dict[Raised, Row], unfollowed: set[Raised], settled_at: datetime
) -> tuple[list[Row], int]:
    """Those that are `MAYBE_FALSE` and are not false, and how many of all the rows are undecided.

    A verdict decides. Without one, a warning is false once it is too late for a fault to follow it.
    One that ended in an outage waits for that fault to be logged.
    """
    equipped = equipment(grid)
    excused = []
    undecided = 0
    for warning, row in rows.items():
        if row.verdict not in ("", Verdict.FALSE):
            continue
        is_settled = warning.cleared_at is not None and warning.raised_at < settled_at and not row.awaits_log
        if equipped.periods_at(warning.raised_at):
            excused.append(row)
        elif not row.verdict and not (warning in unfollowed and is_settled):
            excused.append(row)
            undecided += warning in unfollowed
    return [row for row in excused if not row.awaits_log], undecided


def _counts(cases: QuerySet[Case]) -> tuple[Counter[str], int, int]:
    """Of each verdict, of those that were acknowledged, and of those that await the log."""
    rows = cases.values("verdict").annotate(
        all=Count("*"),
        acknowledged=Count("raised_at", filter=WAITED_FOR),
        awaiting=Count("raised_at", filter=AWAITS_LOG),
    )
    verdicts = Counter({row["verdict"]: row["all"] for row in rows})
    return verdicts, sum(row["acknowledged"] for row in rows), sum(row["awaiting"] for row in rows)


def _median_wait(cases: QuerySet[Case], count: int) -> timedelta | None:
    waits = cases.filter(WAITED_FOR).annotate(wait=F("acknowledged_at") - F("created_at")).order_by("wait")
    middle = list(waits.values_list("wait", flat=True)[max(count - 1, 0) // 2 : count // 2 + 1])
    return sum(middle, timedelta()) / len(middle) if middle else None


def _latest_false(grid: Grid, start: datetime, excused: list[Row]) -> list[Row]:
    newest = _since(grid, start).filter(MAYBE_FALSE).order_by("-raised_at")[: FALSE_NAMED + len(excused)]
    ids = {row.pk for row in excused}
    return [row for row in _rows(newest) if row.pk not in ids][:FALSE_NAMED]


def _false_so_far(cases: QuerySet[Case], maybe_false: int, excused: list[Row]) -> list[tuple[datetime, int]]:
    stride = maybe_false // CURVE_POINTS + 1
    times = [row.raised_at for row in excused]
    numbered = cases.filter(MAYBE_FALSE).annotate(rest=Window(RowNumber(), order_by="raised_at") % stride)
    points = sorted(numbered.filter(rest=0).values_list("raised_at", flat=True))
    return [(time, place * stride - bisect_right(times, time)) for place, time in enumerate(points, 1)]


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
    window = warning.window
    until = max(warning.raised_at + window, warning.cleared_at or timezone.now())
    faults = warning.grid.faults.filter(time__range=(warning.raised_at, until)).select_related("component")
    raised = Raised(warning.raised_at, warning.cleared_at, tuple(warning.suspects))
    card = score_warnings([raised], [row.plain for row in faults], [(warning.raised_at, FOREVER)], window)
    return next((outcome for outcome in card.outcomes if outcome.warning), None)
