"""Which meters the fault's current passed through, and which of their CTs are reversed or saturated."""

from dataclasses import dataclass, replace

import numpy as np

from gridgene.diagnosis.examples import Examples
from gridgene.diagnosis.fit.locator import Locator
from gridgene.diagnosis.fit.observation import referenced
from gridgene.diagnosis.fit.uncertainty import SATURATED
from gridgene.diagnosis.recordings.overcurrent import FAULTED_SHARE
from gridgene.formats.names import quoted
from gridgene.phasors import BALANCED, PHASES
from gridgene.simulation.probes import ABSENT

# Loads answer a sag with less than this many times their share of it. A fault draws far more.
_STIFF = 2.5
_MIN_CHANGE = 0.04  # of the rated load
_INFEED = 6.0  # Rotating machines feed a fault with up to this many times their rated current.
_FORWARD = np.exp(-0.25j * np.pi)  # A fault's current lags the voltage before it by 0° to 90°.


@dataclass(frozen=True, eq=False)
class Flows:
    """Arrays have a row for each meter."""

    example: Examples  # with reversed CTs put right
    measured: np.ndarray  # whether it gave currents, with the voltages to judge their direction by
    forward: np.ndarray  # whether something beyond it began to draw current
    fault_amps: np.ndarray  # (meters, 3) that current's phasors, without what the loads did
    rated_amps: np.ndarray  # of the load that it feeds
    notes: tuple[str, ...]


def rated_amps(locator: Locator) -> tuple[np.ndarray, np.ndarray]:
    """(meters,) twice: the current of all the load, and of all the generators, that each meter feeds."""
    effects = locator.operating.usual.effects
    probes = locator.feeder.probes.current
    load, generation = (
        np.where(probes == ABSENT, 0, abs(effects[name]).sum(axis=1)[probes]).max(axis=1)
        for name in ("load level", "generators")
    )
    return load, generation


def judge_flows(locator: Locator, example: Examples) -> Flows:
    """Of the first of `example`, by the superimposed currents against the voltages before."""
    known = referenced(example, locator.feeder.probes)
    before, during = (
        np.where(known, example.currents[0].transpose(1, 0, 2), 0) * locator.routes.onward[:, None]
    )
    ratios = np.where(known, example.ratios[0], 1)
    fault = during - before * ratios
    sizes = abs(fault).max(axis=1)
    load, generation = rated_amps(locator)
    by_loads = _STIFF * abs(ratios - 1).max(axis=1) * np.maximum(abs(before).max(axis=1), 0.3 * load)
    is_drawn = sizes > np.maximum(by_loads, _MIN_CHANGE * load + 1)
    faulted = is_drawn[:, None] & (abs(fault) >= FAULTED_SHARE * sizes[:, None])

    # Load and fault both seem to flow to the source, or more flows back than anything there could supply.
    exports = before.real < 0
    backward = faulted & ((fault / _FORWARD).real < 0) & (abs(ratios - 1) > 0.02) & (abs(ratios) < 1)
    backward &= (sizes > _INFEED * generation)[:, None]
    reversed_ct = backward & (exports | (sizes > _INFEED * (load + generation))[:, None])
    others = before.sum(axis=1, keepdims=True) - before
    is_odd = (exports.sum(axis=1, keepdims=True) == 1) & (abs(before + others / 2) < 0.35 * abs(others))
    reversed_ct |= exports & ~faulted & (is_odd | reversed_ct.any(axis=1, keepdims=True))
    signs = np.where(reversed_ct, -1, 1)
    fault *= signs

    forward = is_drawn & ((fault * abs(fault) / _FORWARD).real.sum(axis=1) > 0)
    saturated = faulted & forward[:, None] & (example.distortion[0] > SATURATED)
    notes = [
        *_notes(locator, reversed_ct, "is reversed, and was turned round"),
        *_notes(locator, saturated, "seems to have saturated, which widens the answer"),
    ]
    example = replace(
        example, currents=example.currents * signs[:, None], distortion=example.distortion * saturated
    )
    return Flows(example, known.sum(axis=1) > 0, forward, fault * BALANCED, load, tuple(notes))


def _notes(locator: Locator, marked: np.ndarray, what: str) -> list[str]:
    return [
        f"The CT of phase {' and '.join(np.array([*PHASES])[phases])} at meter {quoted(meter.name)} {what}."
        for meter, phases in zip(locator.feeder.meters, marked, strict=True)
        if phases.any()
    ]
