"""The failures in a simulation: chosen at random or scripted, and the truth that warnings are judged by."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from gridgene.errors import InputError
from gridgene.faults import Defect, Fault, Onset
from gridgene.network.model import Component, Kind, Network
from gridgene.network.topology import Tree
from gridgene.readings import to_instant


@dataclass(frozen=True)
class Pace:
    """Lengths count readings, so that a short history at any interval holds whole examples."""

    developing: tuple[int, int]
    outage: tuple[int, int]
    quiet: int  # at least, before each failure
    usual: int  # from one failure to the next

    @property
    def shortest(self) -> int:
        """The room that a failure needs."""
        return self.quiet + self.developing[1] + self.outage[1]


# At 15 minutes a fault develops over 6 to 24 hours, is mended in 1 to 4, and comes every two and a half days.
_BALANCED_PACE = Pace(developing=(24, 96), outage=(4, 16), quiet=8, usual=240)
_SUDDEN_SHARE = 0.2
_NEVER_SUDDEN = (Kind.REGULATOR, Kind.CAPACITOR)  # They cause no outage, so there would be nothing to see.
_KIND_SHARES = {Kind.BUS: 60, Kind.GENERATOR: 50, Kind.LINE: 100, Kind.BREAKER: 40}  # the paper's Table 8


DEFECTS = {
    Kind.BUS: (Defect.LEAKAGE,),
    Kind.GENERATOR: (Defect.UNDER_EXCITATION,),
    Kind.LINE: (Defect.LEAKAGE, Defect.BAD_CONTACT),
    Kind.BREAKER: (Defect.BAD_CONTACT,),
    Kind.TRANSFORMER: (Defect.SHORTED_TURNS,),
    Kind.SERVICE: (Defect.SERVICE_CONNECTION,),
    Kind.REGULATOR: (Defect.STUCK_REGULATOR,),
    Kind.CAPACITOR: (Defect.BLOWN_FUSE,),
}
_LOGGED_CAUSES = {
    Defect.LEAKAGE: "insulation breakdown",
    Defect.BAD_CONTACT: "overheated contact",
    Defect.UNDER_EXCITATION: "winding deterioration",
    Defect.SHORTED_TURNS: "shorted turns",
    Defect.SERVICE_CONNECTION: "loose service connection",
    Defect.STUCK_REGULATOR: "tap changer stuck",
    Defect.BLOWN_FUSE: "capacitor fuse blown",
}


@dataclass(frozen=True)
class Failure:
    """A component degrades from `onset` (None: it fails without a sign), fails at `time`, and is mended."""

    component: Component
    onset: datetime | None
    time: datetime
    restored_at: datetime
    severity: float = 1.0  # of the defect at the end, against the usual
    steepness: float = 1.5  # the defect grows as this power of the time since its onset
    defect: Defect | None = None  # default: the first that its kind can have
    phase: str = ""  # on an unbalanced feeder; default: the component's first

    def __post_init__(self) -> None:
        if not (self.onset is None or self.onset < self.time) or self.restored_at < self.time:
            raise InputError(f"{self.component} must degrade, fail and be restored in that order")
        if self.cause not in DEFECTS[self.component.kind]:
            raise InputError(f"{self.component} cannot fail by {self.cause}")

    @property
    def start(self) -> datetime:
        return self.onset or self.time

    @property
    def cause(self) -> Defect:
        return self.defect or DEFECTS[self.component.kind][0]

    @property
    def logged(self) -> Fault:
        cause, onset = (
            (_LOGGED_CAUSES[self.cause], Onset.DEVELOPING) if self.onset else ("lightning", Onset.SUDDEN)
        )
        return Fault(self.time, self.component, self.restored_at, cause, onset, phase=self.phase)

    def growth(self, seconds_left: np.ndarray) -> np.ndarray:
        """The size of the defect that long before the failure: 0 until the onset, `severity` at the end."""
        elapsed = 1 - seconds_left / (self.time - self.start).total_seconds()
        return self.severity * np.clip(elapsed, 0, 1) ** self.steepness

    def growth_at(self, times: np.ndarray) -> np.ndarray:
        return self.growth((to_instant(self.time) - times) / np.timedelta64(1, "s"))

    def rows(self, times: np.ndarray) -> tuple[range, range]:
        """Which of the ascending `times` fall while the defect develops, and which in the outage."""
        moments = [to_instant(time) for time in (self.start, self.time, self.restored_at)]
        onset, failed, restored = np.searchsorted(times, moments).tolist()
        return range(onset, failed), range(failed, restored)


def logged_faults(failures: Sequence[Failure], start: datetime, end: datetime) -> tuple[Fault, ...]:
    """The fault log from `start` up to `end`."""
    return tuple(sorted((f.logged for f in failures if start <= f.time < end), key=lambda fault: fault.time))


@dataclass(frozen=True)
class Span:
    """A time in which `component` was degrading, so that a warning is right; or, without one, was not."""

    start: datetime
    end: datetime
    component: Component | None = None


def true_spans(failures: Sequence[Failure], start: datetime, end: datetime) -> tuple[Span, ...]:
    """All the time from `start` to `end` but the outages, in order."""
    spans = []
    healthy_from = start
    for failure in sorted(failures, key=lambda failure: failure.start):
        spans += [Span(healthy_from, failure.start), Span(failure.start, failure.time, failure.component)]
        healthy_from = max(healthy_from, failure.restored_at)
    spans.append(Span(healthy_from, end))
    inside = (Span(max(span.start, start), min(span.end, end), span.component) for span in spans)
    return tuple(span for span in inside if span.start < span.end)


def failing_components(network: Network) -> tuple[Component, ...]:
    """What can fail in balanced operation: all that is live, but the source, which is held ideal."""
    live = set(Tree(network).order)
    fed = [bus for bus in network.buses[1:] if bus.name in live]
    found = [Component(Kind.BUS, bus.name) for bus in fed]
    found += [Component(Kind.GENERATOR, bus.generator) for bus in fed if bus.generator]
    for branch in network.branches:
        if branch.closed and branch.from_bus in live:
            found += [Component(Kind.LINE, branch.name)] * (not branch.is_switch)
            found += [Component(Kind.BREAKER, branch.breaker)] * bool(branch.breaker)
    return tuple(found)


def branch_of(network: Network, component: Component) -> int:
    """The index among the branches of a line, or of the branch that a breaker is in."""
    names = [branch.name if component.kind is Kind.LINE else branch.breaker for branch in network.branches]
    return names.index(component.name)


def choose_components(
    components: Sequence[Component], count: int, rng: np.random.Generator
) -> list[Component]:
    """With the kinds in the paper's proportions."""
    kinds = [component.kind for component in components]
    each = {kind: _KIND_SHARES[kind] / kinds.count(kind) for kind in set(kinds)}
    weights = np.array([each[kind] for kind in kinds])
    return [components[index] for index in rng.choice(len(components), count, p=weights / weights.sum())]


def random_defect(
    component: Component,
    onset: datetime | None,
    time: datetime,
    restored_at: datetime,
    rng: np.random.Generator,
) -> Failure:
    defects = DEFECTS[component.kind]
    severity = rng.uniform(0.6, 1.4)
    steepness = rng.uniform(1, 2.5)
    return Failure(
        component, onset, time, restored_at, severity, steepness, defects[rng.integers(len(defects))]
    )


def random_failures(
    network: Network,
    start: datetime,
    end: datetime,
    interval: timedelta,
    *,
    seed: int = 0,
    count: int | None = None,
) -> tuple[Failure, ...]:
    """Failures that never overlap, a fifth of them sudden, all mended by `end`."""

    def choose(count: int, rng: np.random.Generator) -> list[Component]:
        return choose_components(failing_components(network), count, rng)

    rng = np.random.default_rng([seed, 1])
    return scheduled_failures(start, end, interval, _BALANCED_PACE, choose, rng, count)


def scheduled_failures(
    start: datetime,
    end: datetime,
    interval: timedelta,
    pace: Pace,
    choose: Callable[[int, np.random.Generator], list[Component]],
    rng: np.random.Generator,
    count: int | None,
) -> tuple[Failure, ...]:
    """One after another at random times, of the components that `choose` gives."""
    readings = (end - start) // interval
    count = readings // pace.usual if count is None else count
    if count <= 0:
        return ()
    if count * pace.shortest > readings:
        raise InputError(
            f"each fault needs {pace.shortest} instants, so at most"
            f" {readings // pace.shortest:,} fit; ask for fewer or for a longer time",
            field="faults",
        )
    free = readings - count * pace.shortest
    waits = np.sort(rng.uniform(0, free, count)) + pace.shortest * np.arange(count)
    failures = []
    for component, wait in zip(choose(count, rng), waits, strict=True):
        steps = np.cumsum([wait + pace.quiet, rng.uniform(*pace.developing), rng.uniform(*pace.outage)])
        onset, time, restored_at = (
            (start + step * interval).replace(microsecond=0) for step in steps.tolist()
        )
        sudden = rng.random() < _SUDDEN_SHARE and component.kind not in _NEVER_SUDDEN
        failures.append(random_defect(component, None if sudden else onset, time, restored_at, rng))
    return tuple(failures)
