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
_LOOKALIKE_MARGIN = 0.3  # Either margin is at least this share of the gene's z², which is never quite true.
# A bad contact in the last line of a lateral also moves one voltage. It grows, and follows the load; under a
# step, the quickest view stays within this many spreads, plus this share, of what the slowest implies.
_STEADY_SPREADS, _STEADY_SHARE = 3.0, 0.15


@dataclass(frozen=True, eq=False)
class Signs:
    """An entry per usable instant."""

    residuals: np.ndarray  # (rows, channels)
    dependents: float  # their number, and so the usual misfit
    misfits: list[float]  # the dependents' squared residuals
    doubts: list[bool]  # a step in one voltage explains the views better than any gene
    sizes: list[float]  # that voltage's |z| where it does so by far, and 0 elsewhere
    steady: list[bool]  # one voltage is off, by as much as it has been for a while
    channels: np.ndarray  # the voltage of the last two


def read_signs(baseline: Baseline, whitened: np.ndarray, evidence: Evidence, judges_meters: bool) -> Signs:
    mismatch, (rows, scales, channels) = baseline.to_mismatch.of(whitened), evidence.views.shape
    (doubts, steady), sizes, voltages = np.zeros((2, rows), bool), np.zeros(rows), np.zeros(rows, np.intp)
    if judges_meters:
        to_steps, spreads = baseline.voltage_steps
        steps = to_steps.of(evidence.views.reshape(-1, channels)).reshape(rows, scales, spreads.shape[1])
        healthy = spreads, baseline.channel_spreads, baseline.steady_gains, baseline.channels.drivers
        _judge_voltages(steps, evidence.views, evidence.z, *healthy, doubts, sizes, steady, voltages)
    misfits = (mismatch * mismatch).sum(axis=1).tolist()
    flags = doubts.tolist(), sizes.tolist(), steady.tolist()
    return Signs(whitened, float(mismatch.shape[1]), misfits, *flags, voltages)


@finite_kernel
def _judge_voltages(
    steps: np.ndarray,
    views: np.ndarray,
    z: np.ndarray,
    spreads: np.ndarray,
    channel_spreads: np.ndarray,
    gains: np.ndarray,
    drivers: int,
    doubts: np.ndarray,
    sizes: np.ndarray,
    steady: np.ndarray,
    channels: np.ndarray,
) -> None:
    """Fill the last four from `steps` (rows, scales, voltages). The voltages are the last channels."""
    rows, scales, voltages = steps.shape
    for row in range(rows):
        for scale in range(scales):
            outliers = 0
            for voltage in range(voltages):
                outliers += abs(steps[row, scale, voltage]) > _DOUBTED_SPREADS * spreads[scale, voltage]
            if not outliers:
                continue
            height, size, largest, best, excess = 0.0, 0.0, 0, 0.0, 0.0
            for voltage in range(voltages):
                height = max(height, abs(steps[row, scale, voltage]) / spreads[scale, voltage])
                if abs(steps[row, scale, voltage]) > size:
                    size, largest = abs(steps[row, scale, voltage]), voltage
            for pattern in range(z.shape[2]):
                best = max(best, z[row, scale, pattern])
            for channel in range(drivers, views.shape[2]):
                excess += views[row, scale, channel] ** 2 - channel_spreads[scale, channel] ** 2
            # A fault that no gene knows moves many dependents, and one voltage then explains little of that.
            if size**2 <= _ONE_VOLTAGE_SHARE * excess:
                continue
            margin = size**2 - best**2 if size**2 > (1 + _LOOKALIKE_MARGIN) * best**2 else 0
            doubts[row] |= margin > _DOUBTED_MARGIN
            if scale == scales - 1 and height > _VOLTAGE_SPREADS:
                channels[row], sizes[row] = (
                    views.shape[2] - voltages + largest,
                    size * (margin > _VOLTAGE_MARGIN),
                )
                implied = steps[row, scale, largest] * gains[0] / gains[scale]
                slack = _STEADY_SPREADS * spreads[0, largest] + _STEADY_SHARE * abs(implied)
                steady[row] = abs(steps[row, 0, largest] - implied) < slack
