"""A record's symmetrical components, half cycle by half cycle, against its own healthy voltages."""

from dataclasses import dataclass

import numpy as np

from gridgene.diagnosis.recordings.fault_rules import RESIDUAL_PU
from gridgene.diagnosis.recordings.spectrum import Window, fit_spectrum
from gridgene.diagnosis.recordings.waveform import Waveform, cycle_phasors
from gridgene.phasors import BALANCED, PHASES, TO_SEQUENCES

EQUAL_PHASES = 0.85  # The lowest phase over the highest, on a healthy network with true ratios.
LIVE = 0.55  # Of the record's highest level, which may be a swell: none passes √3.
DEAD_PHASE = 0.05
STEADY = 0.015  # The most that a phasor moves in a cycle.
STEADY_THROUGH_NOISE = 0.05


@dataclass(frozen=True, eq=False)
class Track:
    """One row per one-cycle window, NaN where the record has a gap.

    `phases` are in per unit of each phase's healthy voltage, which cancels errors of ratio, and are turned
    so that V1 is real, which cancels drift of the frequency. Since the row before, a phase moved by at
    most `changes` and V1 turned by `turns`. With `reversed_rotation`, B and C have been exchanged.
    """

    times_s: np.ndarray
    phases: np.ndarray
    changes: np.ndarray
    turns: np.ndarray
    reversed_rotation: bool
    notes: tuple[str, ...]


def track_voltages(waveform: Waveform) -> Track:
    times_s, phasors = _half_cycle_phasors(waveform)
    present = waveform.present
    phasors, polarity_notes = _with_true_polarity(phasors)
    _, forward, backward = np.nansum(np.abs(phasors @ TO_SEQUENCES), axis=0)
    reversed_rotation = bool(backward > 1.5 * forward)
    if reversed_rotation:
        phasors = phasors[:, [0, 2, 1]]
    healthy, notes = _healthy_phasors(phasors, present)
    usable = present & (np.abs(healthy) > DEAD_PHASE * np.nanmax(np.abs(healthy)))
    ratios = phasors[:, usable] / healthy[usable]
    angles = np.angle(ratios.sum(axis=1))
    phases = np.ones(phasors.shape, complex) + 0 * angles[:, None]  # A phase not measured is taken as sound.
    phases[:, usable] = ratios * np.exp(-1j * angles)[:, None]
    if not usable.all():
        phases[np.abs(ratios).max(axis=1) < DEAD_PHASE] = 0
        notes.append("Not all three phases were measured, so a fault may involve more than is stated.")
    if reversed_rotation:
        notes.append("The phases rotate A-C-B.")
    turns = np.angle(np.exp(1j * np.diff(angles, prepend=angles[0])))
    changes = np.abs(np.diff(phases, axis=0, prepend=phases[:1])).max(axis=1)
    return Track(times_s, phases * BALANCED, changes, turns, reversed_rotation, (*polarity_notes, *notes))


def _half_cycle_phasors(waveform: Waveform) -> tuple[np.ndarray, np.ndarray]:
    hop = waveform.per_cycle // 2
    phasors = cycle_phasors(waveform.volts, waveform.per_cycle, hop)
    if len(phasors):
        return waveform.times_s[hop::hop][: len(phasors)], phasors
    whole = Window(waveform.times_s[0], waveform.times_s[-1])
    return waveform.times_s[:1], fit_spectrum(waveform, whole, waveform.frequency_hz).fundamental[None]


def _with_true_polarity(phasors: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Equal phases 60° apart are no fault's doing: one voltage transformer is wired backwards."""
    sizes = np.abs(phasors).sum(axis=1)
    live = phasors[sizes > 0.5 * np.nanmax(sizes, initial=0)]
    for phase, signs in zip(PHASES, 1 - 2 * np.eye(3), strict=True):
        if len(live) and np.median(np.abs(live @ signs) / np.abs(live).min(axis=1).clip(1e-9)) < RESIDUAL_PU:
            equal = np.median(np.abs(live).min(axis=1) / np.abs(live).max(axis=1)) > EQUAL_PHASES
            if equal:
                return phasors * signs, [f"Phase {phase} has reversed polarity."]
    return phasors, []


def _healthy_phasors(phasors: np.ndarray, present: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """The first steady cycle whose phases stand 120° apart; a balanced set if the record has none.

    Angles decide, since sensors on overhead lines have ratios far apart but true angles.
    """
    aligned = np.nan_to_num((phasors / BALANCED)[:, present])
    sizes = np.abs(aligned)
    level = sizes.mean(axis=1)
    highest = sizes.max(axis=1)
    ahead = np.minimum(np.arange(len(sizes))[:, None] + np.arange(3), len(sizes) - 1)
    live = level > LIVE * level[ahead].min(axis=1).max()
    unsteadiness = np.abs(aligned[ahead] - aligned[:, None]).max(axis=(1, 2)) / level.clip(1e-9)
    errors = np.angle(aligned * aligned.sum(axis=1, keepdims=True).conj())
    errors[sizes < DEAD_PHASE * highest[:, None]] = 0
    true_angles = live & (np.ptp(errors, axis=1) < 1.7 * RESIDUAL_PU)  # V0 spreads them by up to √3·V0.
    equal = sizes.min(axis=1) > EQUAL_PHASES * highest
    steady = true_angles & (unsteadiness < STEADY)
    for candidates in (steady & equal, steady, true_angles & (unsteadiness < STEADY_THROUGH_NOISE)):
        if candidates.any():
            row = candidates.argmax()
            unequal = "The phases are unequal when healthy, at true angles: check the voltage sensors."
            return phasors[row], [] if equal[row] else [unequal]
    positive = np.abs(aligned.mean(axis=1)).max() or 1.0
    return positive * BALANCED, ["The record holds no healthy cycle to compare with."]
