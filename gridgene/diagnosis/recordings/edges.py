"""When each fault began and ended, to the sample. Phasors smear a step over a whole cycle."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gridgene.diagnosis.recordings.stages import Condition, Stage
from gridgene.diagnosis.recordings.waveform import Waveform, superimposed

EDGE_SHARE = 0.2  # Of the step. A sinusoid stays below it for a thirtieth of a cycle after its zero.
MARGIN_CYCLES = 0.75  # A stage's rough edge is no further from the true one.


def sharpened(stages: Sequence[Stage], waveform: Waveform) -> tuple[Stage, ...]:
    """A fault begins where the wave leaves the cycle before it, and ends where it joins the one after."""
    values = _sharpest(waveform)
    result = list(stages)
    for at in range(1, len(result)):
        earlier = result[at - 1]
        later = result[at]
        begins = later.condition is Condition.FAULT
        if begins == (earlier.condition is Condition.FAULT):
            continue
        rough = min(waveform.index(later.start_s), len(values) - 1)
        if begins:
            edge = _departure(values, rough, waveform.per_cycle)
        else:
            edge = len(values) - 1 - _departure(values[::-1], len(values) - 1 - rough, waveform.per_cycle)
        if earlier.start_s < (edge_s := float(waveform.times_s[edge])) < later.end_s:
            result[at - 1] = replace(earlier, end_s=edge_s)
            result[at] = replace(later, start_s=edge_s)
    return tuple(result)


def _sharpest(waveform: Waveform) -> np.ndarray:
    """The currents if the fault's passed through them, since they ring less than the voltages."""
    amps = waveform.amps[:, waveform.current_phases]
    load = np.nanmax(abs(amps[: waveform.per_cycle]), initial=0)
    if np.nanmax(abs(amps), initial=0) > 2 * load or not waveform.has_voltage:
        return amps
    return waveform.volts[:, waveform.present]


def _departure(values: np.ndarray, rough: int, per_cycle: int) -> int:
    first = rough - round(MARGIN_CYCLES * per_cycle)
    if first < per_cycle:
        return rough
    change = abs(superimposed(values, first, round(2 * MARGIN_CYCLES * per_cycle), per_cycle)).max(axis=1)
    if np.isnan(change).any():
        return rough
    return first + int(np.argmax(change > EDGE_SHARE * change.max()))
