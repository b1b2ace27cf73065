"""Events side by side on one list of meters, as learners take them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gridgene.errors import InputError
from gridgene.formats.names import Names, quoted
from gridgene.phasors import BALANCED, FaultType, Measurements
from gridgene.simulation.disturbances import Cause, Events
from gridgene.simulation.faults import TYPES

NO_SECTION = -1
_DEAD = 0.1  # in per unit, kilovolts or volts alike, and as a share of the meter's highest phase


@dataclass(frozen=True)
class Labelled:
    """An event whose truth is known, as after a review. A fault may lack its section."""

    measurements: Measurements
    fault_type: FaultType
    section: str = ""


@dataclass(frozen=True, eq=False)
class Examples:
    ratios: np.ndarray  # (events, meters, 3) during / before, NaN where nothing was measured
    magnitudes: np.ndarray  # the same shape: before, in per unit, volts or kilovolts; NaN where unknown
    line_to_line: np.ndarray  # (events, meters)
    harmonics: np.ndarray  # (events, meters, 3, orders) per unit of the voltage before; or no orders at all
    types: np.ndarray  # index into `TYPES`
    sections: np.ndarray  # index into the model's sections, or `NO_SECTION`
    currents: np.ndarray  # (events, meters, 2, 3) amperes before and during, against each voltage before
    distortion: np.ndarray  # (events, meters, 3) of the currents during; zero where unknown

    def __len__(self) -> int:
        return len(self.types)

    def __getitem__(self, events: slice | np.ndarray) -> "Examples":
        return Examples(*(values[events] for values in vars(self).values()))

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        """Harmonics are kept if every part has them."""
        orders = min(part.harmonics.shape[-1] for part in parts)
        arrays = (vars(replace(part, harmonics=part.harmonics[..., :orders])).values() for part in parts)
        return cls(*map(np.concatenate, zip(*arrays, strict=True)))

    @classmethod
    def simulated(cls, events: Events, line_to_line: np.ndarray | None = None) -> "Examples":
        """The meters marked in `line_to_line`, (events, meters), lose the zero sequence."""
        blind = np.zeros(events.before.shape[:2], bool) if line_to_line is None else line_to_line
        blind = blind & np.isfinite(events.before).all(axis=2)
        before, during = (
            np.where(blind[..., None], phasors - phasors.mean(axis=2, keepdims=True), phasors)
            for phasors in (events.before, events.during)
        )
        sections = np.where(events.plan.cause == Cause.FAULT, events.plan.section, NO_SECTION)
        no_harmonics = np.zeros((*before.shape, 0))
        absent = np.full((*before.shape[:2], 2, 3), np.nan)
        currents = _against(before, absent if events.currents is None else events.currents)
        types = events.plan.types
        undistorted = np.zeros(before.shape)
        return cls(
            _ratios(before, during), abs(before), blind, no_harmonics, types, sections, currents, undistorted
        )

    def turned(self, radians: np.ndarray) -> "Examples":
        """With each meter's phasors during the event turned by its angle, (meters,)."""
        turns = np.exp(1j * radians)[:, None]
        windows = np.stack([np.ones_like(turns), turns], axis=1)
        return replace(self, ratios=self.ratios * turns, currents=self.currents * windows)


def _against(voltages: np.ndarray, currents: np.ndarray) -> np.ndarray:
    """Where a phase has no voltage, its place in a balanced set stands in for that."""
    angles = np.angle(np.where(abs(voltages) > 0, voltages, BALANCED))
    return currents * np.exp(-1j * angles)[..., None, :]


def _ratios(before: np.ndarray, during: np.ndarray) -> np.ndarray:
    size = np.nan_to_num(abs(before), posinf=0)
    live = (size > _DEAD * np.maximum(size.max(axis=-1, keepdims=True), 1)) & np.isfinite(during)
    return np.divide(during, before, out=np.full(before.shape, np.nan, complex), where=live)


def align(measurements: Measurements, meters: Names) -> tuple[Examples, list[str]]:
    """One event on the order of `meters`, as if no fault, with a note on each meter that is left out."""
    before = measurements.before
    ratios = _ratios(measurements.before, measurements.during)
    backward = abs(before @ BALANCED) > 2 * abs(before @ BALANCED.conj())
    currents = measurements.currents_or_nan()
    rows = dict.fromkeys(meters.known, -1)
    notes = []
    for row, given in enumerate(measurements.meters):
        if (name := meters.find(given)) is None:
            cause = "it is not one of this model's"
        elif backward[row]:
            cause = "its phases rotate A-C-B, and must be A-B-C"
        elif np.isnan(ratios[row]).all() and np.isnan(currents[row, 1]).all():
            cause = "it has no voltage before the event, or no reading during it"
        else:
            rows[name] = row
            continue
        notes.append(f"Meter {quoted(given)} was left out: {cause}.")
    if max(rows.values(), default=-1) < 0:
        raise InputError(f"no meter can be used. {' '.join(notes[:3])}".strip(), field=_event(measurements))

    def placed(values: np.ndarray, missing: float = np.nan) -> np.ndarray:
        return np.concatenate([values, np.full((1, *values.shape[1:]), missing)])[None, list(rows.values())]

    harmonics = np.zeros((*before.shape, 0)) if measurements.harmonics is None else measurements.harmonics
    example = Examples(
        placed(ratios),
        placed(np.where(np.isnan(ratios), np.nan, _magnitudes(measurements))),
        placed(np.isin(measurements.meters, measurements.line_to_line), False),
        placed(harmonics / np.maximum(abs(before), _DEAD)[..., None]),
        np.zeros(1, int),
        np.full(1, NO_SECTION),
        placed(_against(before, currents)),
        placed(
            np.zeros(before.shape)
            if measurements.distortion is None
            else np.nan_to_num(measurements.distortion),
            0,
        ),
    )
    return example, notes


def _magnitudes(measurements: Measurements) -> np.ndarray:
    """Those of a meter that is on a base of its own say nothing of the network."""
    sizes = abs(measurements.before)
    if measurements.base_volts is not None:
        return sizes * measurements.base_volts[:, None]
    own_base = abs(np.nansum(sizes - 1, axis=1, keepdims=True)) < 1e-5
    return np.where(own_base, np.nan, sizes)


def from_labelled(labelled: Sequence[Labelled], meters: Names, sections: Sequence[str]) -> list[Examples]:
    """An example for each event that one of `meters` saw. A section that is not known counts as none."""
    names = Names(sections, "section")
    places = {name: at for at, name in enumerate(sections)}
    examples = []
    for event in labelled:
        try:
            example, _ = align(event.measurements, meters)
        except InputError:
            continue
        if np.isnan(example.ratios).all():  # The learners take voltages.
            continue
        section = places.get(names.find(event.section) or "", NO_SECTION)
        kind = TYPES.index(event.fault_type)
        examples.append(
            replace(example, types=np.array([kind]), sections=np.array([section if kind else NO_SECTION]))
        )
    return examples


def _event(measurements: Measurements) -> str:
    return f"event {measurements.name}" if measurements.name else ""
