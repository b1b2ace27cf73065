"""The paper's method: amplitudes, chosen by SFS and SBS, into an SVM each for state, type and section.

Amplitudes are per unit of each phase's own voltage before the event, which is all that a recording gives.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gridgene.backpropagation import BPNetwork
from gridgene.diagnosis.classic.selection import Selection, select_features
from gridgene.diagnosis.examples import NO_SECTION, Examples
from gridgene.diagnosis.svm import Machine
from gridgene.errors import InputError
from gridgene.phasors import BALANCED, HARMONIC_ORDERS, PHASES
from gridgene.progress import Progress, silent
from gridgene.simulation.faults import TYPES

PENALTY = 1000.0
_MAX_VALIDATED = 1500  # rows, beyond which validating a set of features only takes longer
_MIN_KNOWN = 0.8  # share of the examples that must have a feature for it to be offered
_BP_HIDDEN, _BP_STEPS = 24, 300_000

Features = tuple[list[str], np.ndarray]


def amplitudes(examples: Examples, meters: Sequence[str], phases: Sequence[int] = (0, 1, 2)) -> Features:
    """The fundamental of each phase at each meter, and from recordings its 2nd to 7th harmonics."""
    orders = (1, *HARMONIC_ORDERS[: examples.harmonics.shape[-1]])
    values = np.concatenate([abs(examples.ratios)[..., None], examples.harmonics], axis=-1)[
        :, :, list(phases)
    ]
    names = [
        f"{meter} U{PHASES[phase].lower()}" + (f" harmonic {order}" if order > 1 else "")
        for meter in meters
        for phase in phases
        for order in orders
    ]
    return names, values.reshape(len(examples), -1)


def differences(examples: Examples, meters: Sequence[str]) -> Features:
    """Ua − Ub, Ub − Uc, Uc − Ua and the zero-sequence voltage at each meter."""
    phasors = examples.ratios * BALANCED
    between = abs(phasors - np.roll(phasors, -1, axis=2)) / 3**0.5
    values = np.dstack([between, np.where(examples.line_to_line, np.nan, abs(phasors.mean(axis=2)))])
    names = [f"{meter} {part}" for meter in meters for part in ("Ua−Ub", "Ub−Uc", "Uc−Ua", "U0")]
    return names, values.reshape(len(examples), -1)


@dataclass(frozen=True, eq=False)
class Stage:
    """One question's chosen features, its SVM and, for comparison, a BP network on all the features."""

    selection: Selection
    machine: Machine
    offered: tuple[str, ...] = ()
    network: BPNetwork | None = None

    @classmethod
    def fit(cls, name: str, features: Features, labels: np.ndarray, *, compare: bool = False) -> "Stage":
        names, values = features
        known = np.isfinite(values).mean(axis=0)
        if not known.any():
            raise InputError(f"the classic method has no feature for {name}; it needs a three-phase meter")
        (columns,) = np.nonzero(known >= _MIN_KNOWN * known.max())
        names = [names[column] for column in columns]
        values = values[:, columns]
        values = np.where(np.isfinite(values), values, np.nanmean(values, axis=0))
        chosen, selection = select_features(
            name, names, values, labels, lambda columns: cross_validate(values[:, columns], labels)
        )
        machine = Machine.fit(values[:, chosen], labels, penalty=PENALTY)
        if not compare:
            return cls(selection, machine)
        targets = labels[:, None] == machine.classes
        epochs = min(-(-_BP_STEPS // len(labels)), 2000)
        return cls(selection, machine, tuple(names), BPNetwork.fit(values, targets, _BP_HIDDEN, epochs))

    def rank(self, features: Features, *, by_network: bool = False) -> np.ndarray:
        """(events, classes), the likeliest first."""
        if by_network and self.network:
            values = _columns(features, self.offered)
            outputs = self.network.predict(np.where(np.isfinite(values), values, self.network.centre))
            return self.machine.classes[np.argsort(-outputs, axis=1)]
        return self.machine.rank(_columns(features, self.selection.used))

    def lacking(self, features: Features) -> list[str]:
        """The chosen features that the first event does not have."""
        used = self.selection.used
        return [
            name for name, value in zip(used, _columns(features, used)[0], strict=True) if np.isnan(value)
        ]


def _columns(features: Features, wanted: Sequence[str]) -> np.ndarray:
    names, values = features
    places = {name: place for place, name in enumerate(names)}
    return np.column_stack([values, np.full(len(values), np.nan)])[
        :, [places.get(name, -1) for name in wanted]
    ]


def cross_validate(values: np.ndarray, labels: np.ndarray) -> float:
    """Two folds, each with every other example of a class."""
    order = np.argsort(labels[:_MAX_VALIDATED], kind="stable")
    if len(order) < 2:
        return 0.0
    folds = (order[::2], order[1::2])
    right = 0
    for learn, test in (folds, folds[::-1]):
        machine = Machine.fit(values[learn], labels[learn], penalty=PENALTY)
        right += (machine.predict(values[test]) == labels[test]).sum()
    return float(right / len(order))


@dataclass(frozen=True, eq=False)
class Classic:
    """`sections` has a stage for each type that was seen on a section, by its index into `TYPES`."""

    meters: tuple[str, ...]
    state: Stage
    kind: Stage
    sections: dict[int, Stage]

    @classmethod
    def fit(
        cls,
        meters: tuple[str, ...],
        examples: Examples,
        located: Examples | None = None,
        *,
        compare: bool = False,
        progress: Progress = silent,
    ) -> "Classic":
        """State and type learn from `examples`; sections from `located`, or else from the same."""
        located = located or examples
        faults = examples[examples.types > 0]
        progress(0, "Choosing features for state and type")
        state = Stage.fit("state", amplitudes(examples, meters), examples.types > 0, compare=compare)
        kind = Stage.fit("type", differences(faults, meters), faults.types, compare=compare)
        sections = {}
        located = located[located.sections != NO_SECTION]
        for index in np.unique(located.types).tolist():
            progress(index / len(TYPES), f"Choosing features for the sections of {TYPES[index]} faults")
            own = located[located.types == index]
            features = amplitudes(own, meters, TYPES[index].phases)
            if np.isfinite(features[1]).any():
                sections[index] = Stage.fit(
                    f"section, {TYPES[index]}", features, own.sections, compare=compare
                )
        return cls(meters, state, kind, sections)

    @property
    def selections(self) -> tuple[Selection, ...]:
        return tuple(stage.selection for stage in (self.state, self.kind, *self.sections.values()))

    def types(self, examples: Examples, *, by_network: bool = False) -> np.ndarray:
        faulted = self.state.rank(amplitudes(examples, self.meters), by_network=by_network)[:, 0]
        return faulted * self.kind.rank(differences(examples, self.meters), by_network=by_network)[:, 0]

    def rank_sections(self, examples: Examples, kind: int, *, by_network: bool = False) -> np.ndarray:
        """(events, sections) for faults of one type: no sections if none of that type was learnt."""
        if kind not in self.sections:
            return np.zeros((len(examples), 0), int)
        return self.sections[kind].rank(amplitudes(examples, self.meters), by_network=by_network)
