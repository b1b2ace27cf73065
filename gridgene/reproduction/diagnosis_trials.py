"""The diagnosis paper's experiments on IEEE 33: trained near the middle of each line, tested elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import product

import numpy as np

from gridgene.diagnosis.classic.method import Classic, amplitudes
from gridgene.diagnosis.examples import Examples
from gridgene.diagnosis.model import Model
from gridgene.diagnosis.report import Outcome, Scores, score
from gridgene.diagnosis.results import Candidate, Diagnosis, Verdict
from gridgene.diagnosis.settings import Settings
from gridgene.diagnosis.testing import outcomes_of
from gridgene.diagnosis.training import train
from gridgene.phasors import FaultType
from gridgene.progress import Progress, part
from gridgene.simulation import ieee33
from gridgene.simulation.deviations import EXACT, WIDE
from gridgene.simulation.disturbances import RESISTANCE_OHM, Cause, Feeder, Plan
from gridgene.simulation.faults import TYPES

CONDITIONS = {"Both generators": (True, True), "DG1 alone": (True, False), "DG2 alone": (False, True)}
PAPER_TYPES = FaultType.AB, FaultType.CA, FaultType.ABG, FaultType.CAG, FaultType.ABC
LOCATED_TYPE = FaultType.AB


class World(StrEnum):
    """The paper states no fault resistance, noise or error in its model, so `IDEAL` has none."""

    IDEAL = "Ideal"
    REALISTIC = "Realistic"


class Contender(StrEnum):
    SVM = "Classic SVM"
    BP = "BP network"
    DEFAULT = "Default"


@dataclass(frozen=True)
class Size:
    """Positions are shares of a line's length."""

    trained_at: tuple[float, ...]
    tested_at: tuple[float, ...]
    conditions: tuple[str, ...]
    default: Settings


FULL = Size(
    tuple(np.linspace(0.4, 0.6, 21)),
    (0, 0.1, 0.2, 0.3, 0.7, 0.8, 0.9, 1),
    tuple(CONDITIONS),
    Settings(test_events=0),
)
SMALL = Size(
    (0.4, 0.45, 0.5, 0.55, 0.6),
    (0.2, 0.8),
    tuple(CONDITIONS)[:1],
    Settings(training_events=1000, test_events=0),
)


@dataclass(frozen=True)
class Result:
    general: Scores  # state and type
    located: Scores
    by_position: dict[float, Scores]


@dataclass(frozen=True, eq=False)
class Trial:
    world: World
    condition: str
    results: dict[Contender, Result]
    features: tuple[str, ...]  # that SFS and SBS chose for location
    plane: dict[str, np.ndarray]  # the training faults' values of SFS's first two picks, by name
    sections: tuple[str, ...]  # of those faults


def run(size: Size, seed: int, progress: Progress) -> list[Trial]:
    """The default method is trained once, as a user would train it, and is told no condition."""
    network = ieee33.feeder_model()
    meters = tuple(network.bus_index)
    default = train(network, meters, replace(size.default, seed=seed), progress=part(progress, 0, 0.1))
    feeder = Feeder(network, meters)
    rng = np.random.default_rng([seed, 1])
    pairs = list(product(World, size.conditions))
    trials = []
    for done, (world, condition) in enumerate(pairs):
        progress(0.1 + 0.9 * done / len(pairs), f"{world}: {condition}")
        trials.append(_trial(_Bench(feeder, world, condition, rng), size, default))
    return trials


@dataclass(frozen=True)
class _Bench:
    feeder: Feeder
    world: World
    condition: str
    rng: np.random.Generator

    def faults(self, types: Sequence[FaultType], positions: Sequence[float]) -> Examples:
        """Each type on each section at each position, with the position changing fastest."""
        sections = range(len(self.feeder.sections.names))
        kinds, places, shares = map(
            np.array, zip(*product(map(TYPES.index, types), sections, positions), strict=True)
        )
        plan = replace(
            self.feeder.plan(self.rng, faults=len(kinds)), types=kinds, section=places, position=shares
        )
        if self.world is World.IDEAL:
            plan.resistance_ohm[:] = RESISTANCE_OHM[0]
        return self._simulate(plan)

    def with_as_many_harmless(self, faults: Examples) -> Examples:
        """The paper's normal states are taken to be changes of load."""
        plan = self.feeder.plan(self.rng, faults=0, harmless=len(faults))
        if self.world is World.IDEAL:
            plan.cause[:] = Cause.LOAD_STEP
        return Examples.joined([faults, self._simulate(plan)])

    def _simulate(self, plan: Plan) -> Examples:
        spread = EXACT if self.world is World.IDEAL else WIDE
        return Examples.simulated(self.feeder.simulate(plan, self.rng, spread, CONDITIONS[self.condition]))


def _trial(bench: _Bench, size: Size, default: Model) -> Trial:
    meters = tuple(default.meter_names.known)
    positions = size.tested_at
    learnt = bench.faults([LOCATED_TYPE], size.trained_at)
    classic = Classic.fit(
        meters, bench.with_as_many_harmless(bench.faults(PAPER_TYPES, [0.5])), learnt, compare=True
    )
    elsewhere = bench.faults(PAPER_TYPES, positions)
    one_each = np.arange(0, len(elsewhere), len(positions))
    general = bench.with_as_many_harmless(
        elsewhere[one_each + np.resize(range(len(positions)), len(one_each))]
    )
    located = bench.faults([LOCATED_TYPE], positions)
    results = {}
    for contender in Contender:
        states, places = _answers(contender, classic, default, general, located)
        by_position = {
            position: score(places[at :: len(positions)], default.neighbours)
            for at, position in enumerate(positions)
        }
        results[contender] = Result(
            score(states, default.neighbours), score(places, default.neighbours), by_position
        )
    selection = classic.sections[TYPES.index(LOCATED_TYPE)].selection
    names, values = amplitudes(learnt, meters)
    plane = {pick.feature: values[:, names.index(pick.feature)] for pick in selection.forward[:2]}
    sections = tuple(default.sections[section] for section in learnt.sections)
    return Trial(bench.world, bench.condition, results, selection.used, plane, sections)


def _answers(
    contender: Contender, classic: Classic, default: Model, general: Examples, located: Examples
) -> tuple[list[Outcome], list[Outcome]]:
    """As in the paper, its two methods are told the type of a fault that they locate. The default is not."""
    if contender is Contender.DEFAULT:
        return outcomes_of(default, general), outcomes_of(default, located)
    by_network = contender is Contender.BP
    states = [
        Outcome(
            TYPES[truth],
            "",
            None,
            Diagnosis("", Verdict.UNLOCATED if said else Verdict.NO_FAULT, TYPES[said]),
        )
        for truth, said in zip(general.types, classic.types(general, by_network=by_network), strict=True)
    ]
    named = classic.rank_sections(located, TYPES.index(LOCATED_TYPE), by_network=by_network)[:, 0]
    candidates = (Candidate(default.sections[section], None, None) for section in named)
    places = [
        Outcome(
            LOCATED_TYPE, default.sections[truth], None, Diagnosis("", Verdict.LOCATED, LOCATED_TYPE, (said,))
        )
        for truth, said in zip(located.sections, candidates, strict=True)
    ]
    return states, places
