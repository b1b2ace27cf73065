"""What symmetrical components at one place say about a fault, whatever the network's earthing.

Voltages are in per unit of the healthy ones, with the healthy phase A at angle zero.
"""

import cmath
import math

from gridgene.phasors import FaultType

UNBALANCE_PU = 0.02  # Supply standards allow 2% of negative sequence; a sudden 2% more is not load.
BRIEF_UNBALANCE_PU = 0.05
RESIDUAL_PU = 0.15  # The usual setting of an earth-fault alarm.
DIP_PU = 0.9  # The standard threshold of a voltage dip.
MOTOR_START_PU = 0.8  # Motors are sized and supplied so as to start above this.
LAGGING_JUMP_RAD = math.radians(-2)

# By the angle of ΔV2 / ΔV1, in steps of 60°. Both changes are the fault's sequence currents times nearly
# equal impedances, so the angle depends on neither the fault's resistance nor its distance.
_SECTORS = (FaultType.AG, FaultType.AB, FaultType.BG, FaultType.BC, FaultType.CG, FaultType.CA)
_PHASE_TURNS = tuple(cmath.exp(-2j * math.pi / 3 * phase) for phase in range(3))
_EARTH_FAULTS = (FaultType.AG, FaultType.BG, FaultType.CG)


def is_neutral_shift(zero: complex, positive: complex, negative: complex) -> bool:
    """An earth fault on an isolated or resonant-earthed network moves the neutral and little else.

    Errors of ratio show up to a fifth of V0 as V2. A distant fault of two phases to earth may have as
    little, but its V0 points along the sound phase.
    """
    if abs(zero) <= RESIDUAL_PU or abs(positive) <= 0.7:
        return False
    off_nearest_phase = min(abs(cmath.phase(zero / (positive * turn))) for turn in _PHASE_TURNS)
    along_a_phase = off_nearest_phase < math.radians(20)
    return abs(negative) < (0.1 if along_a_phase else 0.2) * abs(zero)


def is_unbalanced(positive: complex, negative: complex, highest_phase: float, drift: float) -> bool:
    """A fault of one or two phases leaves one standing, and its V2 is at least a third of V1's fall.

    `drift` is V1's change in half a cycle. A transform shows about a sixth of it as a V2 that is not there.
    """
    least = max(UNBALANCE_PU, 0.25 * (1 - abs(positive))) + 0.25 * drift
    return abs(negative) > least and highest_phase > 0.6


def unbalanced_type(zero: complex, positive: complex, negative: complex) -> FaultType:
    angle = cmath.phase(negative) - cmath.phase(positive - 1)
    sector = _SECTORS[round(angle / (math.pi / 3)) % 6]
    touches_earth = abs(zero) > max(0.1 * abs(negative), 0.005)
    return FaultType(f"{sector}G") if touches_earth and not sector.grounded else sector


def neutral_shift_type(zero: complex, positive: complex) -> FaultType:
    """The faulted phase, from V0 = −E / (1 + R·Y), where Y is the network's admittance to earth.

    On an isolated network Y is capacitive, so −E / V0 is 1 + jRωC for the faulted phase, which at high
    resistance is not the lowest. Otherwise the faulted phase is taken to be the one that V0 opposes.
    """
    ratios = [-positive * turn / zero for turn in _PHASE_TURNS]
    isolated = [phase for phase, ratio in enumerate(ratios) if ratio.imag > 0 and 0.85 < ratio.real < 1.25]
    return _EARTH_FAULTS[isolated[0] if isolated else max(range(3), key=lambda phase: ratios[phase].real)]


def brief_fault_type(zero: complex, positive: complex, negative: complex) -> FaultType | None:
    """For a change of about a cycle or less, from the cycle that shows most of it."""
    if is_neutral_shift(zero, positive, negative):
        return neutral_shift_type(zero, positive)
    if abs(negative) > max(BRIEF_UNBALANCE_PU, 0.4 * abs(positive - 1)):
        return unbalanced_type(zero, positive, negative)
    return FaultType.ABC if abs(positive) < MOTOR_START_PU else None


def is_three_phase_fault(positive: complex, cleared: bool) -> bool:
    """Whether a sudden, steady, balanced sag is a fault and not a motor starting.

    A motor's sag is moderate, fades as it runs up, and hardly turns the voltage, since its current is
    reactive. A fault's is `cleared` in one step, or is deeper, or lags by the fault's resistance.
    """
    lagging_dip = abs(positive) < DIP_PU and cmath.phase(positive) < LAGGING_JUMP_RAD
    return cleared or lagging_dip or abs(positive) < MOTOR_START_PU
