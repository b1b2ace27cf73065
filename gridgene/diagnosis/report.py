"""How good a trained model is. Plain values only; a share runs from 0 to 1, or is None for no events."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean

from gridgene.diagnosis.classic.selection import Selection
from gridgene.diagnosis.results import Diagnosis
from gridgene.phasors import FaultType

_BAND_EDGES_OHM = (0, 0.1, 1, 5, 20, 100, 1000)


@dataclass(frozen=True)
class Outcome:
    fault_type: FaultType
    section: str
    resistance_ohm: float | None
    diagnosis: Diagnosis
    patrol_km: float | None = None  # the candidates' length, or the whole feeder's if there are none


@dataclass(frozen=True)
class Scores:
    """`fault_type` is a share of the faults, and those after it of the faults whose section is known."""

    events: int = 0
    faults: int = 0
    state: float | None = None
    false_faults: float | None = None
    fault_type: float | None = None
    exact: float | None = None
    within_one: float | None = None
    covered: float | None = None
    mean_candidates: float | None = None
    patrol_m: float | None = None  # the mean of the outcomes' `patrol_km`


@dataclass(frozen=True)
class Confusion:
    """`counts[i][j]` events were `labels[i]` and were called `labels[j]`."""

    labels: tuple[str, ...] = ()
    counts: tuple[tuple[int, ...], ...] = ()


@dataclass(frozen=True)
class Mistake:
    section: str
    named: str  # empty where no section was
    count: int


@dataclass(frozen=True)
class Band:
    least_ohm: float
    most_ohm: float
    scores: Scores


@dataclass(frozen=True)
class Report:
    """`scores` come from events that were not trained on: simulated ones, or else labelled ones held out."""

    simulated_events: int = 0
    labelled_events: int = 0
    tested_on_simulation: bool = True
    scores: Scores = Scores()
    state_confusion: Confusion = Confusion()
    type_confusion: Confusion = Confusion()
    section_mistakes: tuple[Mistake, ...] = ()  # the commonest first
    by_resistance: tuple[Band, ...] = ()
    features: tuple[str, ...] = ()  # those of `fitted`'s SVMs
    selections: tuple[Selection, ...] = ()  # those that `classic` chose
    indistinguishable: tuple[tuple[str, ...], ...] = ()
    network_scores: Scores | None = None  # the BP network's, on the same events


def score(outcomes: Sequence[Outcome], neighbours: Mapping[str, Sequence[str]]) -> Scores:
    faults = [outcome for outcome in outcomes if outcome.fault_type is not FaultType.NONE]
    placed = [(fault.section, fault.diagnosis) for fault in faults if fault.section]
    states = [_states(outcome) for outcome in outcomes]
    return Scores(
        events=len(outcomes),
        faults=len(faults),
        state=_mean(truth == said for truth, said in states),
        false_faults=_mean(said != truth for truth, said in states if truth == "no fault"),
        fault_type=_mean(fault.diagnosis.fault_type is fault.fault_type for fault in faults),
        exact=_mean(said.section == section for section, said in placed),
        within_one=_mean(said.section in (section, *neighbours.get(section, ())) for section, said in placed),
        covered=_mean(any(c.section == section for c in said.candidates) for section, said in placed),
        mean_candidates=_mean(len(said.candidates) for _, said in placed if said.candidates),
        patrol_m=_mean(1000 * fault.patrol_km for fault in faults if fault.section and fault.patrol_km),
    )


def assess(report: Report, outcomes: Sequence[Outcome], neighbours: Mapping[str, Sequence[str]]) -> Report:
    """`report` with the parts that follow from the outcomes."""
    wrong = Counter(
        (o.section, o.diagnosis.section) for o in outcomes if o.section not in ("", o.diagnosis.section)
    )
    bands = []
    for least, most in pairwise(_BAND_EDGES_OHM):
        if within := [
            o for o in outcomes if o.resistance_ohm is not None and least < o.resistance_ohm <= most
        ]:
            bands.append(Band(least, most, score(within, neighbours)))
    return replace(
        report,
        scores=score(outcomes, neighbours),
        state_confusion=_confusion(("no fault", "fault"), map(_states, outcomes)),
        type_confusion=_confusion(
            tuple(kind.value for kind in FaultType),
            ((o.fault_type, o.diagnosis.fault_type) for o in outcomes),
        ),
        section_mistakes=tuple(Mistake(*pair, count) for pair, count in wrong.most_common()),
        by_resistance=tuple(bands),
    )


def _states(outcome: Outcome) -> tuple[str, str]:
    truth, said = (
        "no fault" if kind is FaultType.NONE else "fault"
        for kind in (outcome.fault_type, outcome.diagnosis.fault_type)
    )
    return truth, said


def _confusion(labels: tuple[str, ...], pairs: Iterable[tuple[str, str]]) -> Confusion:
    counts = Counter(pairs)
    return Confusion(labels, tuple(tuple(counts[truth, said] for said in labels) for truth in labels))


def _mean(values: Iterable[float]) -> float | None:
    values = list(values)
    return fmean(values) if values else None
