"""What a record's currents show by themselves: faults, and the inrush of a transformer."""

from itertools import groupby

import numpy as np

from gridgene.diagnosis.recordings.stages import LONGEST_CLEARING_S, Condition, Stage
from gridgene.diagnosis.recordings.waveform import Waveform, cycle_phasors, superimposed
from gridgene.phasors import FaultType

PICKUP = 2.5  # Times the load before. Motors and cold load seldom raise a whole feeder's current so far.
IDLE_LOAD = 0.01  # Of the largest current: the load taken for a line that carried none.
OPEN_SHARE = 0.1  # Of the load before.
FAULTED_SHARE = 0.35  # Of the largest change. A sound phase's load changes less.
EARTH_SHARE = 0.06  # Of the largest change. Errors of ratio leave less than this as residual current.
SECOND_HARMONIC = 0.15  # Of the fundamental: the usual setting of a relay's inrush restraint.
INRUSH_RETAINED_PU = 0.75  # A current that saturates a CT, and so looks alike, pulls the voltage lower.


def type_by_currents(changes: np.ndarray) -> FaultType:
    """From the change of each phase's current phasor, (3,), with NaN for one that is not measured."""
    sizes = np.nan_to_num(abs(changes))
    phases = np.flatnonzero(sizes >= FAULTED_SHARE * sizes.max()).tolist()
    return FaultType.of(phases, abs(np.nansum(changes)) > EARTH_SHARE * sizes.max())


def overcurrent_faults(waveform: Waveform) -> list[Stage]:
    """Each stretch above the pickup that was cleared, or that is unbalanced and came on a loaded line."""
    hop = waveform.per_cycle // 2
    phasors = cycle_phasors(waveform.amps, waveform.per_cycle, hop)
    sizes = np.nan_to_num(abs(phasors)).max(axis=1)
    if len(sizes) < 4 or not sizes.any():
        return []
    load = max(sizes[0], IDLE_LOAD * sizes.max())
    times_s = waveform.times_s[hop::hop]
    faults = []
    for is_high, group in groupby(range(len(sizes)), lambda row: sizes[row] > PICKUP * load):
        rows = list(group)
        start_s = float(times_s[rows[0]])
        if not is_high or len(rows) < 2 or is_inrush(waveform, start_s):
            continue
        end_s = float(times_s[rows[-1] + 1] if rows[-1] + 1 < len(sizes) else waveform.times_s[-1])
        first_cycle = rows[:3]
        row = first_cycle[int(sizes[first_cycle].argmax())]
        fault_type = type_by_currents(phasors[row] - phasors[max(rows[0] - 2, 0)])
        # A motor's current fades as it runs up. A fault's is cut off.
        is_cut_off = rows[-1] + 2 < len(sizes) and sizes[rows[-3:]].max() > 0.6 * np.median(sizes[rows])
        is_cut_off = is_cut_off and sizes[rows[-1] + 2] < 0.6 * sizes[rows[-3:]].max()
        is_unbalanced = len(fault_type.phases) < waveform.current_phases.sum() and sizes[0] == load
        if (is_cut_off and end_s - start_s < LONGEST_CLEARING_S) or is_unbalanced:
            faults.append(Stage(start_s, end_s, Condition.FAULT, fault_type))
    return faults


def interruptions(waveform: Waveform, after_s: float) -> list[Stage]:
    """The stretches from `after_s` on in which the line carried nothing, though it was loaded before."""
    hop = waveform.per_cycle // 2
    sizes = abs(cycle_phasors(waveform.amps[:, waveform.current_phases], waveform.per_cycle, hop))
    sizes = sizes.max(axis=1, initial=0)
    times_s = np.append(waveform.times_s[hop::hop][: len(sizes)], waveform.times_s[-1])
    is_open = (sizes < OPEN_SHARE * sizes[:1]) & (times_s[:-1] > after_s)
    runs = np.flatnonzero(np.diff(is_open, prepend=False, append=False)).reshape(-1, 2)
    return [
        Stage(float(times_s[first]), float(times_s[stop]), Condition.OPEN)
        for first, stop in runs
        if stop - first > 3
    ]


def is_inrush(waveform: Waveform, start_s: float) -> bool:
    """Whether the current that begins about `start_s` is rich in the second harmonic, cycle after cycle."""
    per_cycle = waveform.per_cycle
    first = waveform.index(start_s) - per_cycle
    if first < per_cycle or first + 4 * per_cycle > len(waveform.times_s):
        return False
    added = superimposed(waveform.amps[:, waveform.current_phases], first, 4 * per_cycle, per_cycle)
    if not added.size or np.isnan(added).any():
        return False
    cycles = added[2 * per_cycle :].reshape(2, per_cycle, -1)
    spectra = abs(np.fft.rfft(cycles, axis=1))
    strongest = spectra[0, 1].argmax()
    lasts = np.ptp(cycles[1]) > 0.3 * np.ptp(added)
    # A fault that ends within a cycle has every harmonic, but then it does not come again alike.
    repeats = np.corrcoef(cycles[:, :, strongest] + 1e-9 * np.arange(per_cycle))[0, 1] > 0.8
    restrained = (spectra[:, 2, strongest] > SECOND_HARMONIC * spectra[:, 1, strongest]).all()
    volts = waveform.volts[first - per_cycle : first + 3 * per_cycle, waveform.present]
    levels = abs(cycle_phasors(volts, per_cycle, per_cycle))
    return bool(lasts and repeats and restrained and (levels[-1] > INRUSH_RETAINED_PU * levels[0]).all())
