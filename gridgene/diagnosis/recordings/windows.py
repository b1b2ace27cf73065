"""Where a disturbance starts, and which stretches to measure before and during it.

The deepest sag is no guide, since it is often the breaker opening. The window follows the onset instead,
and stops short of the next change.
"""

from dataclasses import dataclass, replace

import numpy as np

from gridgene.diagnosis.recordings.spectrum import Window
from gridgene.diagnosis.recordings.waveform import Waveform, cycle_phasors, superimposed

# Lengths are in cycles.
BEFORE_CYCLES = 4.0
GUARD_CYCLES = 0.3  # A change is seen late when it starts near a zero crossing.
SETTLE_CYCLES = 0.75  # Left to the transient, if the fault lasts long enough.
DURING_CYCLES = 2.0
MIN_CYCLES = 0.5
LOOK_BACK_CYCLES = 8  # On a resonant-earthed network a fault takes this long to build up.

NOISE_FACTOR = 2.5
SMALLEST_CHANGE = 0.001  # Of the peak voltage, so that a noiseless record's rounding is no onset.
FAINT_SHARE = 0.03
FAINT_STEP = 0.02  # Of the peak voltage. The currents time a fault that moves it less.
PLATEAU_TOLERANCE = 0.12  # Of the step at the onset.
PLATEAU_FLOOR = 0.004  # Of the peak voltage: the ripple of ringing and noise in a phasor.


@dataclass(frozen=True)
class Disturbance:
    """`step` is the largest change of a phasor, as a share of the voltage before."""

    onset_s: float
    steady_s: float
    step: float


@dataclass(frozen=True)
class Windows:
    """`onset_s` is None where nothing happened; the windows then lie either side of the trigger."""

    before: Window
    during: Window
    onset_s: float | None


def find_disturbance(waveform: Waveform, fault_s: float | None = None) -> Disturbance | None:
    """The first change that outlasts a spike and has a recorded cycle before it.

    Given roughly when a fault starts, changes long before it or faint beside it are passed over.
    """
    by_voltage = _disturbance_in(waveform.volts[:, waveform.present], waveform, fault_s)
    if (by_voltage and by_voltage.step > FAINT_STEP) or not waveform.current_phases.any():
        return by_voltage
    by_current = _disturbance_in(waveform.amps[:, waveform.current_phases], waveform, fault_s)
    return replace(by_current, step=FAINT_STEP) if by_current else by_voltage


def _disturbance_in(volts: np.ndarray, waveform: Waveform, fault_s: float | None) -> Disturbance | None:
    if not volts.size:
        return None
    per_cycle = waveform.per_cycle
    floor = SMALLEST_CHANGE * np.nanmax(np.abs(volts), initial=0)
    first = 0
    stop = len(volts)
    if fault_s is not None:
        fault = waveform.index(fault_s)
        first = max(fault - LOOK_BACK_CYCLES * per_cycle, 0)
        stop = fault + 3 * per_cycle
        around = _cycle_change(volts[max(fault - 2 * per_cycle, 0) : fault + per_cycle], per_cycle)
        floor = max(floor, FAINT_SHARE * np.nanmax(around, initial=0))
    onset = _find_onset(volts[first:stop], per_cycle, floor)
    if onset is None or np.isnan(volts[first + onset - per_cycle : first + onset + 1]).any():
        return None
    steady, step = _plateau(volts, first + onset, per_cycle)
    return Disturbance(
        float(waveform.times_s[first + onset]), steady / per_cycle / waveform.frequency_hz, step
    )


def _cycle_change(volts: np.ndarray, per_cycle: int) -> np.ndarray:
    """|x[n] − x[n − one cycle]| on the phase where it is largest, from the second cycle on."""
    return np.abs(volts[per_cycle:] - volts[:-per_cycle]).max(axis=1)


def _find_onset(volts: np.ndarray, per_cycle: int, floor: float) -> int | None:
    """Where the change from cycle to cycle rises above its level over the two cycles before, and stays."""
    quarter = per_cycle // 4
    count = (len(volts) - per_cycle) // quarter
    if count < 4:
        return None
    change = _cycle_change(volts, per_cycle)[: count * quarter]
    levels = change.reshape(count, quarter).mean(axis=1)
    earlier = np.lib.stride_tricks.sliding_window_view(np.pad(levels, (9, 0), "edge"), 8)[:count]
    limits = NOISE_FACTOR * np.median(earlier, axis=1) + floor
    ahead = np.lib.stride_tricks.sliding_window_view(np.pad(levels, (0, 3)), 4)
    lasting = (levels > limits) & ((ahead > limits[:, None]).sum(axis=1) >= 3)
    if not lasting.any():
        return None
    block = int(lasting.argmax())
    start = max(block - 1, 0) * quarter
    nearby = change[start : (block + 1) * quarter]
    return per_cycle + start + int(np.argmax(nearby >= min(1.5 * limits[block], np.nanmax(nearby))))


def _plateau(volts: np.ndarray, onset: int, per_cycle: int) -> tuple[int, float]:
    """For how many samples from the onset the new state holds, and the size of the step to it."""
    length = int((SETTLE_CYCLES + DURING_CYCLES + 2 * GUARD_CYCLES) * per_cycle)
    added = superimposed(volts, onset, length, per_cycle)
    added = added[: np.append(np.isnan(added).any(axis=1), True).argmax()]
    peak = np.nanmax(np.abs(volts[onset - per_cycle : onset])) or np.inf
    if brief := _brief_length(added, per_cycle):
        return brief, float(np.abs(added).max() / peak)
    steps = cycle_phasors(added, per_cycle, 1)
    if not len(steps):
        return len(added), float(np.abs(added).max(initial=0) / peak)
    settled = _most_sinusoidal(added, steps, per_cycle)
    step = np.abs(steps[settled]).max()
    tolerance = max(PLATEAU_TOLERANCE * step, PLATEAU_FLOOR * peak)
    strays = np.abs(steps[settled:] - steps[settled]).max(axis=1) > tolerance
    return settled + int(np.append(strays, True).argmax()) + per_cycle - 1, float(step / peak)


def _brief_length(added: np.ndarray, per_cycle: int) -> int:
    """The length of a change that a fuse ends within a cycle and a half, or zero.

    A capacitor's ringing is as brief, but is not at the power frequency.
    """
    size = np.abs(added).max(axis=1)
    length = int(np.flatnonzero(size >= 0.2 * size.max(initial=0)).max(initial=-1)) + 1
    if not 0.35 * per_cycle < length < 1.5 * per_cycle:
        return 0
    angles = 2 * np.pi * np.arange(length) / per_cycle
    unexplained = np.linalg.lstsq(np.column_stack([np.cos(angles), np.sin(angles)]), added[:length])[1].sum()
    return length if unexplained < 0.2 * np.square(added[:length]).sum() else 0


def _most_sinusoidal(added: np.ndarray, steps: np.ndarray, per_cycle: int) -> int:
    """Of the cycles that start soon after the onset, the one least touched by the transient or the end."""
    count = min(len(steps), int(SETTLE_CYCLES * per_cycle) + 1)
    cycles = np.lib.stride_tricks.sliding_window_view(added, per_cycle, axis=0)[:count]
    return int((cycles.var(axis=2) - np.abs(steps[:count]) ** 2 / 2).sum(axis=1).argmin())


def place_windows(waveform: Waveform, onset_s: float, steady_s: float) -> tuple[Window, Window]:
    """The windows before and during. A short fault gives up settling time first, and then length."""
    cycle_s = 1 / waveform.frequency_hz
    steady = steady_s / cycle_s
    end = min(max(steady - GUARD_CYCLES, min(steady, 1.0), MIN_CYCLES), SETTLE_CYCLES + DURING_CYCLES)
    start = float(np.clip(end - 1, 0, SETTLE_CYCLES))
    end_s = onset_s - GUARD_CYCLES * cycle_s
    first = waveform.index(end_s - BEFORE_CYCLES * cycle_s)
    gaps = np.flatnonzero(
        np.isnan(waveform.volts[first : waveform.index(end_s), waveform.present]).any(axis=1)
    )
    first = min(first + (gaps[-1] + 1 if gaps.size else 0), len(waveform.times_s) - 1)
    return (
        Window(float(waveform.times_s[first]), end_s),
        Window(onset_s + start * cycle_s, onset_s + end * cycle_s),
    )
