"""A trained diagnosis model, and the diagnosis of one event with it."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import islice

import numpy as np
from scipy.special import chdtri
from threadpoolctl import ThreadpoolController

from gridgene.diagnosis.classic.method import Classic, amplitudes
from gridgene.diagnosis.detection import Detector
from gridgene.diagnosis.examples import Examples, align
from gridgene.diagnosis.fit.locator import Location, Locator
from gridgene.diagnosis.report import Report
from gridgene.diagnosis.results import COVERAGE, Candidate, Diagnosis, Verdict
from gridgene.diagnosis.settings import Settings
from gridgene.diagnosis.superimposed import Changes, location_features
from gridgene.diagnosis.svm import Machine
from gridgene.errors import InputError
from gridgene.formats.names import Names
from gridgene.network.model import Network
from gridgene.network.topology import Tree
from gridgene.phasors import FaultType, Measurements
from gridgene.readings import Meter
from gridgene.simulation.disturbances import Feeder
from gridgene.simulation.faults import TYPES

_MISFIT_CHANCE = 1e-6  # that a fault which the model does describe has a χ² above the limit
_MOST_TYPES_FITTED = 3
# A deep sag at every meter is upstream unless a section explains it better, by this much χ². A shallow one
# is seldom more than a step in the supply, so there it is the upstream fault that must be the better.
_DEEP_PU, _DEEP_MARGIN, _SHALLOW_MARGIN = 0.05, 2.0, -25.0
_CLEAR_MARGIN = 15.0  # The upstream sag has five more unknowns, which seldom gain this much by chance.
_MISFIT_NOTE = "Check the switch states, the short-circuit level, and each meter's bus and phases."


@dataclass(frozen=True, eq=False)
class Model:
    """`archive.pack` stores it whole. It has `classic`, or else a `detector` and one way of locating."""

    settings: Settings
    meters: tuple[Meter, ...]
    sections: tuple[str, ...]
    network: Network | None = None
    detector: Detector | None = None
    among_ends: np.ndarray | None = None  # for the fit
    section_machine: Machine | None = None  # without a three-phase model to fit
    classic: Classic | None = None
    rank_shares: tuple[float, ...] = ()  # how often an SVM's first, second … section was right when held out
    report: Report = field(default_factory=Report)

    @property
    def candidate_count(self) -> int | None:
        """How many of an SVM's ranked sections to name; all of them if that has not been validated."""
        shares = self.rank_shares
        return min(_covering(np.array(shares)), len(shares)) if shares else None

    @cached_property
    def meter_names(self) -> Names:
        return Names((meter.name for meter in self.meters), "meter")

    @cached_property
    def tree(self) -> Tree | None:
        return Tree(self.network) if self.network else None

    @cached_property
    def neighbours(self) -> dict[str, tuple[str, ...]]:
        if not (self.tree and self.network):
            return {}
        lines = (
            branch.name for branch in self.network.branches if not (branch.is_switch or branch.is_transformer)
        )
        sections = lines if self.network.three_phase is None else self.sections
        return self.tree.neighbours(tuple(name for name in sections if name in self.tree.branches))

    @cached_property
    def locator(self) -> Locator | None:
        if self.network is None or self.among_ends is None:
            return None
        return Locator(Feeder(self.network, self.meters), self.among_ends, self.settings.most_resistance_ohm)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_thread() -> AbstractContextManager:
    """On matrices this small, BLAS's threads only wait for each other."""
    return _thread_pools().limit(limits=1, user_api="blas")


def diagnose(model: Model, measurements: Measurements) -> Diagnosis:
    """Any of the model's meters may be missing. Raises `InputError` if none of them can be used."""
    example, notes = align(measurements, model.meter_names)
    with one_thread():
        found = diagnose_example(model, example)
    return replace(found, event=measurements.name, notes=(*found.notes, *notes))


def diagnose_example(model: Model, example: Examples, *, by_network: bool = False) -> Diagnosis:
    """`by_network` asks the classic method's BP networks instead of its SVMs."""
    found = _classic(model, model.classic, example, by_network) if model.classic else _fitted(model, example)
    reported = np.isfinite(example.ratios[0]).any(axis=1)
    return replace(
        found, meters=tuple(m.name for m, used in zip(model.meters, reported, strict=True) if used)
    )


def _fitted(model: Model, example: Examples) -> Diagnosis:
    changes = Changes(example)
    kinds = model.detector.types(changes) if model.detector else []
    if not kinds:
        return Diagnosis("", Verdict.NO_FAULT, FaultType.NONE)
    if model.locator:
        return _by_fit(model, model.locator, example, kinds)
    ranked = model.section_machine.rank(location_features(changes))[0] if model.section_machine else []
    return _by_rank(model, kinds[0], list(ranked))


def _by_fit(model: Model, locator: Locator, example: Examples, kinds: list[int]) -> Diagnosis:
    observation, background = locator.observe(example)
    if observation.size < 4:
        note = "One phase of one meter is too little to locate a fault."
        return Diagnosis("", Verdict.UNLOCATED, TYPES[kinds[0]], notes=(note,))
    fits = {
        kind: locator.locate(observation, background, kind)
        for kind in kinds[:_MOST_TYPES_FITTED]
        if locator.permits(kind)
    }
    if not fits:
        return Diagnosis("", Verdict.MISFIT, TYPES[kinds[0]], notes=("No section has the faulted phases.",))
    kind, fit = min(fits.items(), key=lambda entry: entry[1].cost)
    limit = chdtri(observation.size, _MISFIT_CHANCE)
    if min(fit.misfit, fit.upstream_misfit) > limit:
        fit = locator.locate_without_clocks(example, background, kind)
    ranked = zip(fit.sections, fit.probabilities.tolist(), fit.positions.tolist(), strict=True)
    candidates = tuple(
        _candidate(model, model.sections[at], chance, x)
        for at, chance, x in islice(ranked, _covering(fit.probabilities))
    )
    misfit = fit.misfit / observation.size
    if _may_be_upstream(fit, example) and fit.upstream_misfit <= limit:
        misfit = fit.upstream_misfit / observation.size
        if fit.misfit > fit.upstream_misfit + _CLEAR_MARGIN or locator.is_at_head(fit):
            return Diagnosis("", Verdict.UPSTREAM, TYPES[kinds[0]], misfit=misfit)
        sections = ", ".join(candidate.section for candidate in candidates[:10])
        note = f"These meters cannot tell a sag from upstream from a fault on {sections}."
        return Diagnosis("", Verdict.UNLOCATED, TYPES[kinds[0]], misfit=misfit, notes=(note,))
    if fit.misfit > limit:
        return Diagnosis("", Verdict.MISFIT, TYPES[kinds[0]], misfit=misfit, notes=(_MISFIT_NOTE,))
    return Diagnosis("", Verdict.LOCATED, TYPES[kind], candidates, fit.resistance_ohm, misfit)


def _covering(probabilities: np.ndarray) -> int:
    return int(np.searchsorted(np.cumsum(probabilities), COVERAGE)) + 1


def _may_be_upstream(fit: Location, example: Examples) -> bool:
    deep = np.nanmax(abs(abs(example.ratios) - 1)) > _DEEP_PU
    return fit.upstream_misfit < fit.misfit + (_DEEP_MARGIN if deep else _SHALLOW_MARGIN)


def _classic(model: Model, classic: Classic, example: Examples, by_network: bool) -> Diagnosis:
    features = amplitudes(example, classic.meters)
    kind = int(classic.types(example, by_network=by_network)[0])
    stage = classic.sections.get(kind)
    if not kind:
        if lacking := classic.state.lacking(features):  # Missing data must not pass as healthy.
            raise InputError(f"the classic method needs {', '.join(lacking)} to say that there was no fault")
        return Diagnosis("", Verdict.NO_FAULT, FaultType.NONE)
    if stage and (lacking := stage.lacking(features)):
        note = f"The classic method needs {', '.join(lacking)} to locate this fault."
        return Diagnosis("", Verdict.UNLOCATED, TYPES[kind], notes=(note,))
    found = _by_rank(model, kind, list(classic.rank_sections(example, kind, by_network=by_network)[0]))
    if found.section not in model.neighbours:
        return found
    area = (_candidate(model, name, None, None) for name in model.neighbours[found.section])
    return replace(found, candidates=(found.candidates[0], *area))


def _by_rank(model: Model, kind: int, ranked: list[int]) -> Diagnosis:
    if not ranked:
        note = "The model has learnt no section for such a fault."
        return Diagnosis("", Verdict.UNLOCATED, TYPES[kind], notes=(note,))
    shares = [*model.rank_shares, *[None] * len(ranked)]
    pairs = zip(ranked[: model.candidate_count], shares, strict=False)
    candidates = tuple(_candidate(model, model.sections[at], share, None) for at, share in pairs)
    return Diagnosis("", Verdict.LOCATED, TYPES[kind], candidates)


def _candidate(model: Model, section: str, probability: float | None, position: float | None) -> Candidate:
    if model.tree is None or section not in model.tree.branches:
        return Candidate(section, probability, position)
    return Candidate(
        section, probability, position, model.tree.place(section, 0.5 if position is None else position)
    )
