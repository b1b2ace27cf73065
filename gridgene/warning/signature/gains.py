"""A meter's new gain, as after an exchange: whether it is real, and how large."""

import math

from gridgene.warning.signature.channels import Channels
from gridgene.warning.signature.pursuit import Pursuit, Suspect

_BORNE_OUT = 7.0  # standard deviations
_REVERSED = 2.0  # the error of a current transformer that is wired the wrong way round


def find_error(pursuit: Pursuit, suspect: Suspect, rows: int, *, is_expected: bool = False) -> float:
    """The error over the last `rows`: in per unit for a voltage, and as a share of the reading for a power.

    A load that changes looks like an error in its meter. So unless one `is_expected`, it counts only if the
    other meters show that the power did not flow; otherwise the result is 0.
    """
    evidence = pursuit.evidence
    recent = slice(max(evidence.window.count - rows, 0), evidence.window.count)
    error = pursuit.course(suspect, recent).size
    if not evidence.is_injection[pursuit.library.hypotheses[suspect.column].erring]:
        return error / 100
    measured = evidence.measured_course(suspect.column, recent)
    if abs(measured.z) > _BORNE_OUT and measured.size * error > error**2 / 2:
        is_reversed = abs(measured.size / 100 - _REVERSED) < 0.2
        return _REVERSED if is_reversed else measured.size / 100
    return error / 100 if is_expected else 0.0


def gain_of(channels: Channels, channel: int, error: float) -> float:
    """How many times the truth a channel with this error reads."""
    if channels.is_voltage[channel]:
        return float(1 + error / channels.means[channel])
    return 1 / math.copysign(max(abs(1 - error), 0.01), 1 - error)
