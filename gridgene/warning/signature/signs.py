"""What each row says about lasting steps. `steps` follows these signs from row to row."""

from dataclasses import dataclass

import numpy as np

from gridgene.compiling import finite_kernel
from gridgene.warning.signature.baseline import Baseline
from gridgene.warning.signature.evidence import Evidence

# A small step in one voltage is seen as it adds up: this many spreads, and this much more z² than any gene.
_VOLTAGE_SPREADS, _VOLTAGE_MARGIN = 6.0, 16.0
_ONE_VOLTAGE_SHARE = 0.6
_DOUBTED_SPREADS, _DOUBTED_MARGIN = 4.0, 4.0  # From these on, warnings wait.


@dataclass(frozen=True, eq=False)
class Signs:
    """An entry per usable instant."""

    residuals: np.ndarray  # (rows, channels)
    dependents: float  # their number, and so the usual misfit
    misfits: list[float]  # the dependents' squared residuals
    doubts: list[bool]  # a step in one voltage explains the views better than any gene
    channels: np.ndarray  # that voltage, where it does so by far
    sizes: list[float]  # its |z| there, and 0 elsewhere


def read_signs(baseline: Baseline, whitened: np.ndarray, evidence: Evidence, judges_meters: bool) -> Signs:
    mismatch, (rows, scales, channels) = baseline.to_mismatch.of(whitened), evidence.views.shape
    doubts, voltages, sizes = np.zeros(rows, bool), np.zeros(rows, np.intp), np.zeros(rows)
    to_steps, spreads = baseline.voltage_steps
    if judges_meters:
        steps = to_steps.of(evidence.views.reshape(-1, channels)).reshape(rows, scales, spreads.shape[1])
        dependents = baseline.channel_spreads[:, baseline.channels.drivers :].copy()
        _judge_voltages(steps, spreads, evidence.views, dependents, evidence.z, doubts, voltages, sizes)
    misfits = (mismatch * mismatch).sum(axis=1).tolist()
    return Signs(whitened, float(mismatch.shape[1]), misfits, doubts.tolist(), voltages, sizes.tolist())


@finite_kernel
def _judge_voltages(
    steps: np.ndarray,
    spreads: np.ndarray,
    views: np.ndarray,
    dependent_spreads: np.ndarray,
    z: np.ndarray,
    doubts: np.ndarray,
    channels: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """Fill the last three from `steps` (rows, scales, voltages). The voltages are the last channels."""
    rows, scales, voltages = steps.shape
    dependents, bars = dependent_spreads.shape[1], (_DOUBTED_SPREADS * spreads).astype(np.float32)
    for row in range(rows):
        for scale in range(scales):
            outliers = 0
            for voltage in range(voltages):
                outliers += abs(steps[row, scale, voltage]) > bars[scale, voltage]
            if not outliers:
                continue
            height, size, largest, best, excess = 0.0, 0.0, 0, np.float32(0), 0.0
            for voltage in range(voltages):
                step = abs(steps[row, scale, voltage])
                height = max(height, step / spreads[scale, voltage])
                if step > size:
                    size, largest = step, voltage
            for pattern in range(z.shape[2]):
                best = max(best, z[row, scale, pattern])
            for place in range(dependents):
                excess += views[row, scale, place - dependents] ** 2 - dependent_spreads[scale, place] ** 2
            # A fault that no gene knows moves many dependents, and one voltage then explains little of that.
            if size**2 > _ONE_VOLTAGE_SHARE * excess:
                margin = size**2 - best**2
                doubts[row] |= margin > _DOUBTED_MARGIN
                if scale == scales - 1 and height > _VOLTAGE_SPREADS and margin > _VOLTAGE_MARGIN:
                    channels[row], sizes[row] = views.shape[2] - voltages + largest, size
