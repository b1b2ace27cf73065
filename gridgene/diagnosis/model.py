"""A trained diagnosis model, and the diagnosis of one event with it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, lru_cache

import numpy as np
from threadpoolctl import ThreadpoolController

from gridgene.diagnosis.classic.method import Classic, amplitudes, differences
from gridgene.diagnosis.detection import Detector
from gridgene.diagnosis.examples import Examples, align
from gridgene.diagnosis.fit import clues as by_clues
from gridgene.diagnosis.fit.flashover import FlashoverLocator
from gridgene.diagnosis.fit.location import Location
from gridgene.diagnosis.fit.locator import Locator
from gridgene.diagnosis.fit.verdict import judge
from gridgene.diagnosis.metering import with_relay_lines
from gridgene.diagnosis.recordings.fault_rules import brief_fault_type
from gridgene.diagnosis.report import Report
from gridgene.diagnosis.results import COVERAGE, Candidate, Clues, Diagnosis, Verdict, self_clearing
from gridgene.diagnosis.settings import Settings
from gridgene.diagnosis.superimposed import Changes, location_features
from gridgene.diagnosis.svm import Machine
from gridgene.errors import InputError
from gridgene.formats.names import Names
from gridgene.network.model import Device, Network
from gridgene.network.topology import Tree
from gridgene.phasors import BALANCED, TO_SEQUENCES, FaultType, Measurements
from gridgene.readings import Meter
from gridgene.simulation.disturbances import Feeder
from gridgene.simulation.faults import TYPES

NO_CLUES = Clues()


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
    def tree_with(self) -> Callable[[tuple[Device, ...]], Tree] | None:
        """Gives the tree with a utility's device list, which is the same from one event to the next."""
        return lru_cache(maxsize=1)(self.tree.with_devices) if self.tree else None

    @cached_property
    def length_km(self) -> float | None:
        """Of all its sections, if the network gives every one's."""
        branches = self.tree.branches if self.tree else {}
        lengths = [branches[name].length_km if name in branches else None for name in self.sections]
        return sum(filter(None, lengths)) if lengths and all(lengths) else None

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
        feeder = Feeder(self.network, with_relay_lines(self.network, self.meters))
        return Locator(feeder, self.among_ends, self.settings.most_resistance_ohm)

    @cached_property
    def flashover_locator(self) -> FlashoverLocator | None:
        return FlashoverLocator(self.locator) if self.locator else None


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_thread() -> AbstractContextManager:
    """On matrices this small, BLAS's threads only wait for each other."""
    return _thread_pools().limit(limits=1, user_api="blas")


def diagnose(model: Model, measurements: Measurements, clues: Clues = NO_CLUES) -> Diagnosis:
    """Any of the model's meters may be missing. Raises `InputError` if none of them can be used.

    Args:
        model: From `train`.
        measurements: One event's phasors.
        clues: They narrow the place, where it comes from a fit to the network.
    """
    example, notes = align(measurements, model.meter_names)
    with one_thread():
        found = _by_waveforms(model, measurements, clues) or diagnose_example(model, example, clues)
    if clues.devices and model.tree_with:
        found = _behind_listed(found, model.tree_with(clues.devices))
    return replace(found, event=measurements.name, meters=_used(model, example), notes=(*found.notes, *notes))


def _behind_listed(found: Diagnosis, tree: Tree) -> Diagnosis:
    """With each candidate's protective device as `tree` has it."""
    candidates = (
        replace(one, place=replace(one.place, device=tree.device_of(one.section))) if one.place else one
        for one in found.candidates
    )
    return replace(found, candidates=tuple(candidates))


def diagnose_example(
    model: Model, example: Examples, clues: Clues = NO_CLUES, *, by_network: bool = False
) -> Diagnosis:
    """`by_network` asks the classic method's BP networks instead of its SVMs."""
    has_voltage = np.isfinite(example.ratios).any()
    if not (has_voltage or model.locator):
        raise InputError("currents alone need the fitted method, and a three-phase model of the feeder")
    if model.classic:
        found = _classic(model, model.classic, example, by_network)
    else:
        kinds = model.detector.types(Changes(example)) if model.detector and has_voltage else None
        found = (
            _by_fit(model, model.locator, example, kinds, clues)
            if model.locator
            else _learnt(model, example, kinds)
        )
    amps = np.nan_to_num(abs(example.currents[0, :, 1])).max()
    is_ours = found.verdict not in (Verdict.NO_FAULT, Verdict.UPSTREAM)
    return replace(found, meters=_used(model, example), fault_amps=float(amps) if amps and is_ours else None)


def _used(model: Model, example: Examples) -> tuple[str, ...]:
    reported = np.isfinite(example.ratios[0]).any(axis=1) | np.isfinite(example.currents[0, :, 1]).any(axis=1)
    return tuple(meter.name for meter, used in zip(model.meters, reported, strict=True) if used)


def _by_waveforms(model: Model, measurements: Measurements, clues: Clues) -> Diagnosis | None:
    """What phasors cannot describe."""
    if measurements.inrush:
        return Diagnosis("", Verdict.NO_FAULT, FaultType.NONE, notes=("It was the inrush of a transformer.",))
    if (flashover := measurements.flashover) is None:
        return None
    found = self_clearing(flashover)
    if not (model.locator and model.flashover_locator):
        return found
    names = list(model.meter_names.known)
    for transient in measurements.transients:
        name = model.meter_names.find(transient.meter)
        if name and model.flashover_locator.can_use(names.index(name), transient):
            support = by_clues.support(model.locator.routes, model.locator.feeder.network, clues)
            location, flashover = model.flashover_locator.locate(names.index(name), transient, support)
            return _placed(model, model.locator, self_clearing(flashover), location)
    note = "Locating it needs three voltages to earth and three currents, from a meter with a line."
    return replace(found, notes=(note,))


def _learnt(model: Model, example: Examples, kinds: list[int] | None) -> Diagnosis:
    if not kinds:
        return Diagnosis("", Verdict.NO_FAULT, FaultType.NONE)
    machine = model.section_machine
    return _by_rank(
        model, kinds[0], list(machine.rank(location_features(Changes(example)))[0]) if machine else []
    )


def _by_fit(
    model: Model, locator: Locator, example: Examples, kinds: list[int] | None, clues: Clues
) -> Diagnosis:
    found = judge(locator, example, kinds, by_clues.support(locator.routes, locator.feeder.network, clues))
    diagnosis = Diagnosis(
        "",
        found.verdict,
        found.fault_type,
        resistance_ohm=found.resistance_ohm,
        misfit=found.misfit,
        notes=found.notes,
        takagi_km=found.takagi_km,
    )
    if found.location is None:
        return diagnosis
    if len(found.fault_type.phases) == 1 and found.misfit is not None:
        ends_ohm = locator.routes.ends_ohm[..., found.fault_type.phases[0]]
        diagnosis = replace(diagnosis, reactance_ohm=found.location.mean(ends_ohm))
    return _placed(model, locator, diagnosis, found.location)


def _placed(model: Model, locator: Locator, diagnosis: Diagnosis, location: Location) -> Diagnosis:
    chosen = location.candidates(locator.routes)
    ranked = zip(
        location.sections[chosen],
        location.probabilities[chosen].tolist(),
        location.positions[chosen].tolist(),
        strict=True,
    )
    candidates = tuple(_candidate(model, model.sections[at], chance, x) for at, chance, x in ranked)
    return replace(diagnosis, candidates=candidates, distance=location.distance(locator.routes))


def _covering(probabilities: np.ndarray) -> int:
    return int(np.searchsorted(np.cumsum(probabilities), COVERAGE)) + 1


def _classic(model: Model, classic: Classic, example: Examples, by_network: bool) -> Diagnosis:
    features = amplitudes(example, classic.meters)
    kind = int(classic.types(example, by_network=by_network)[0])
    stage = classic.sections.get(kind)
    lacking = classic.state.lacking(features)
    if kind and not lacking:
        lacking = classic.kind.lacking(differences(example, classic.meters))
    if lacking:
        return _without_features(example, lacking)
    if not kind:
        return Diagnosis("", Verdict.NO_FAULT, FaultType.NONE)
    if stage and (lacking := stage.lacking(features)):
        note = f"The classic method needs {', '.join(lacking)} to locate this fault."
        return Diagnosis("", Verdict.UNLOCATED, TYPES[kind], notes=(note,))
    found = _by_rank(model, kind, list(classic.rank_sections(example, kind, by_network=by_network)[0]))
    if found.section not in model.neighbours:
        return found
    area = (_candidate(model, name, None, None) for name in model.neighbours[found.section])
    return replace(found, candidates=(found.candidates[0], *area))


def _without_features(example: Examples, lacking: list[str]) -> Diagnosis:
    """An SVM's answer means nothing without them, so only a fault that one meter shows plainly is named."""
    needs = f"classic method needs {', '.join(lacking)}"
    whole = example.ratios[0][np.isfinite(example.ratios[0]).all(axis=1)]
    for ratios in sorted(whole, key=lambda ratios: -abs(ratios - 1).max()):
        aligned = ratios * BALANCED * np.exp(-1j * np.angle(ratios.sum()))
        if fault_type := brief_fault_type(*(aligned @ TO_SEQUENCES).tolist()):
            return Diagnosis("", Verdict.UNLOCATED, fault_type, notes=(f"The {needs} to locate this fault.",))
    raise InputError(f"the {needs} to say whether there was a fault")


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
    place = model.tree.place(section, 0.5 if position is None else position)
    return Candidate(section, probability, position, place, model.tree.branches[section].length_km)
