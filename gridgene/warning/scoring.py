"""Warnings judged against a fault log: for backtests, curation and the live scorecard alike."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median

import numpy as np

from gridgene.faults import Fault, Onset
from gridgene.network.model import Component, Kind
from gridgene.readings import to_datetime
from gridgene.samples import Sampling
from gridgene.warning.matcher import UNFORESEEABLE, Alert, Excursion, Finding, Trace
from gridgene.warning.runs import Period
from gridgene.warning.settings import Settings
from gridgene.warning.trigger import Trigger

WEEK = timedelta(weeks=1)
WINDOW_INTERVALS = 192  # Two days at 15 minutes: longer than most faults take to develop.


@dataclass(frozen=True)
class Raised:
    """A warning as it was first raised, and when it cleared. Its candidates are best first."""

    raised_at: datetime
    cleared_at: datetime | None = None
    candidates: tuple[Component, ...] = ()
    score: float = 0.0
    finding: Finding | None = None

    @property
    def component(self) -> Component | None:
        return self.candidates[0] if self.candidates else None


@dataclass(frozen=True)
class Outcome:
    """A fault and the first warning of it."""

    fault: Fault
    warning: Raised | None = None

    @property
    def right(self) -> bool:
        return bool(self.warning and self.fault.component and self.warning.component == self.fault.component)

    @property
    def lead_time(self) -> timedelta | None:
        return self.fault.time - self.warning.raised_at if self.warning else None


@dataclass(frozen=True)
class Tally:
    faults: int
    named: int  # those whose component is in the log, and so can be right
    warned: int
    right: int
    median_lead: timedelta | None  # of the right ones

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> "Tally":
        leads = [one.lead_time.total_seconds() for one in outcomes if one.right and one.lead_time]
        return cls(
            faults=len(outcomes),
            named=sum(one.fault.component is not None for one in outcomes),
            warned=sum(one.warning is not None for one in outcomes),
            right=sum(one.right for one in outcomes),
            median_lead=timedelta(seconds=median(leads)) if leads else None,
        )

    @property
    def accuracy(self) -> float | None:
        """Eq. 20."""
        return self.right / self.named if self.named else None

    @property
    def warned_share(self) -> float | None:
        return self.warned / self.faults if self.faults else None


@dataclass(frozen=True)
class Scorecard:
    outcomes: tuple[Outcome, ...]  # in order of time
    false_warnings: tuple[Raised, ...]
    healthy_time: timedelta

    @classmethod
    def join(cls, cards: Sequence["Scorecard"]) -> "Scorecard":
        """Of periods that follow each other."""
        return cls(
            tuple(outcome for card in cards for outcome in card.outcomes),
            tuple(warning for card in cards for warning in card.false_warnings),
            sum((card.healthy_time for card in cards), timedelta()),
        )

    @property
    def foreseeable(self) -> list[Outcome]:
        """All but the faults known to be sudden or planned."""
        return [outcome for outcome in self.outcomes if outcome.fault.onset not in UNFORESEEABLE]

    @property
    def total(self) -> Tally:
        return Tally.of(self.foreseeable)

    @property
    def misses(self) -> list[Outcome]:
        """Foreseeable faults that had no warning, or a first one that named another component."""
        return [one for one in self.foreseeable if not one.warning or (one.fault.component and not one.right)]

    @property
    def false_per_week(self) -> float | None:
        return self.per_healthy_week(len(self.false_warnings))

    def per_healthy_week(self, count: int) -> float | None:
        return count * (WEEK / self.healthy_time) if self.healthy_time else None

    @property
    def by_kind(self) -> dict[Kind, Tally]:
        groups = {
            kind: [
                one for one in self.foreseeable if one.fault.component and one.fault.component.kind == kind
            ]
            for kind in Kind
        }
        return {kind: Tally.of(group) for kind, group in groups.items() if group}

    @property
    def by_onset(self) -> dict[Onset, Tally]:
        groups = {onset: [one for one in self.outcomes if one.fault.onset == onset] for onset in Onset}
        return {onset: Tally.of(group) for onset, group in groups.items() if group}


def default_window(sampling: Sampling, settings: Settings) -> timedelta:
    """How long before a fault a warning of it may come."""
    return max(WINDOW_INTERVALS, settings.horizon or 0) * sampling.interval


def score_warnings(
    warnings: Iterable[Raised],
    faults: Iterable[Fault],
    watched: Sequence[Period],
    window: timedelta,
    excluded: Sequence[Period] = (),
) -> Scorecard:
    """Judge the warnings and faults that lie in `watched` periods and outside `excluded` ones.

    A warning is of a fault when two of three things hold: it came within `window` before the fault, it was
    still open then, and it names the fault's component. It is of one fault at most. The rest are false,
    unless raised during a logged outage.
    """
    judged = _without(watched, excluded)
    logged = sorted(faults, key=lambda fault: fault.time)
    raised = sorted((one for one in warnings if _holds(judged, one.raised_at)), key=_raised_at)
    outcomes, claimed = _claim(raised, [fault for fault in logged if _holds(judged, fault.time)], window)
    in_service = _without(judged, [(fault.time, fault.restored_at) for fault in logged if fault.restored_at])
    healthy = _without(
        in_service, [(one.warning.raised_at, one.fault.time) for one in outcomes if one.warning]
    )
    false = tuple(one for one in raised if one not in claimed and _holds(in_service, one.raised_at))
    return Scorecard(tuple(outcomes), false, sum((end - start for start, end in healthy), timedelta()))


def from_alerts(alerts: Iterable[Alert]) -> list[Raised]:
    """One for each warning. Later re-rankings are ignored: a crew acts on the first name."""
    warnings: dict[datetime, Raised] = {}
    for alert in alerts:
        names = tuple(candidate.component for candidate in alert.candidates)
        first = warnings.setdefault(
            alert.raised_at, Raised(alert.raised_at, None, names, alert.score, alert.finding)
        )
        if alert.cleared:
            warnings[alert.raised_at] = replace(first, cleared_at=alert.at)
    return list(warnings.values())


def from_trace(trace: Trace, times: np.ndarray, factor: float = 1.0) -> list[Raised]:
    """The warnings that `factor` times the threshold would have raised."""
    trigger = Trigger()
    warnings: list[Raised] = []
    for row, level in enumerate((trace.levels / factor).tolist()):
        if not trigger.advance(level, trace.calm_level):
            continue
        if trigger.is_open:
            names = (trace.components[trace.leaders[row]],) if trace.leaders[row] >= 0 else ()
            warnings.append(Raised(to_datetime(times[row]), None, names, level))
        else:
            warnings[-1] = replace(warnings[-1], cleared_at=to_datetime(times[row]))
    return warnings


def from_excursions(excursions: Iterable[Excursion], factor: float) -> list[Raised]:
    """The same, for a matcher that follows several suspects at once."""
    warnings = []
    for excursion in excursions:
        if rise := next((rise for rise in excursion.rises if rise.level >= factor), None):
            warnings.append(Raised(rise.at, excursion.ended_at, (rise.component,), rise.level))
    return warnings


def _raised_at(warning: Raised) -> datetime:
    return warning.raised_at


def _claim(
    warnings: Sequence[Raised], faults: Sequence[Fault], window: timedelta
) -> tuple[list[Outcome], set[Raised]]:
    """Each fault's outcome, and all the warnings that are of some fault. Both lists are in order of time."""
    outcomes: list[Outcome] = []
    claimed: set[Raised] = set()
    pending: list[Raised] = []
    taken = 0
    for fault in faults:
        due = bisect_left(warnings, fault.time, key=_raised_at)
        waiting = [*pending, *warnings[taken:due]]
        pending = []
        taken = due
        own = []
        for warning in waiting:
            recent = fault.time - warning.raised_at <= window
            still_open = warning.cleared_at is None or warning.cleared_at >= fault.time
            names_it = fault.component is not None and warning.component == fault.component
            if recent + still_open + names_it >= 2:
                own.append(warning)
            elif recent or still_open:
                pending.append(warning)
        outcomes.append(Outcome(fault, own[0] if own else None))
        claimed.update(own)
    return outcomes, claimed


def _without(periods: Sequence[Period], holes: Sequence[Period]) -> list[Period]:
    """The time in any period and in no hole, as separate periods in order. Both may overlap."""
    edges = [
        (time, step * is_period, step * (not is_period))
        for is_period, spans in ((True, periods), (False, holes))
        for start, end in spans
        if start < end
        for time, step in ((start, 1), (end, -1))
    ]
    edges.sort()
    kept = []
    inside = 0
    covered = 0
    for (time, entering, covering), (until, _, _) in pairwise(edges):
        inside = inside + entering
        covered = covered + covering
        if inside and not covered and time < until:
            kept.append((time, until))
    return kept


def _holds(periods: Sequence[Period], time: datetime) -> bool:
    index = bisect_right(periods, time, key=lambda period: period[0])
    return index > 0 and time < periods[index - 1][1]
