"""The misfit of a fault at many places at once, each with its own best resistance.

With the loads' currents held, the voltages are linear in the fault current, and that current is a ratio of
polynomials in the resistance R: I = (Z + R)⁻¹·V, over the one to three loops that the fault closes.
"""

from dataclasses import dataclass

import numpy as np

from gridgene.compiling import kernel

MIN_OHM = 0.01
# Few faults have less. Above it every decade of resistance is taken to be as likely as another.
ARC_OHM = 0.2
MAX_OHM = 2000.0
_STARTS = np.array([0.03, 0.2, 0.6, 1.5, 4, 20])  # times |Z|: χ² can have a second, false minimum in R
_STEPS = 3
_EDGES = np.linspace(-4, 4, 17)  # of the strips over which resistance is summed, in standard deviations
_MIDDLES = (_EDGES[1:] + _EDGES[:-1]) / 2


@dataclass(frozen=True, eq=False)
class Stretches:
    """Some sections as one fault's loops see them. An axis of 2·loops has one end's, then the other's."""

    voltages: np.ndarray  # (sections, 2·loops) without the fault
    among_ends: np.ndarray  # (sections, 2·loops, 2·loops)
    line_impedance: np.ndarray  # (sections, loops, loops)
    sags: np.ndarray  # (sections, 2·loops, size) whitened: the real part, times a current, is its sag


@dataclass(frozen=True, eq=False)
class Scan:
    """Arrays are (sections, positions)."""

    positions: np.ndarray
    misfit: np.ndarray  # χ²
    resistance_ohm: np.ndarray
    slope: np.ndarray  # half of dχ²/dR, which is not zero where R is at a limit
    curvature: np.ndarray  # half of d²χ²/dR²

    def best(self) -> tuple[int, int]:
        section, position = np.unravel_index(self.misfit.argmin(), self.misfit.shape)
        return int(section), int(position)

    def log_likelihood(self, temper: float, most_ohm: float) -> np.ndarray:
        """Summed over resistance, with χ² divided by `temper`. Resistances above `most_ohm` grow rare."""
        width = np.sqrt(temper / self.curvature)[..., None]
        edges = np.clip(self.resistance_ohm[..., None] + width * _EDGES, 0, MAX_OHM)
        prior = np.diff(np.log(edges + ARC_OHM) - np.log1p((edges / most_ohm) ** 3) / 3).clip(0)
        exponent = np.minimum(-(self.slope[..., None] * width / temper + _MIDDLES / 2) * _MIDDLES, 1)
        return np.log((prior * np.exp(exponent)).sum(axis=-1) + 1e-300) - self.misfit / (2 * temper)


def scan(stretches: Stretches, residual: np.ndarray, positions: np.ndarray) -> Scan:
    """`residual` is whitened, and is that of the network without the fault."""
    chi_squared = _ChiSquared(stretches, residual, positions)
    own = chi_squared.least_ohm + MIN_OHM
    misfits = np.array([chi_squared.at(own * start)[0] for start in _STARTS])
    resistance = own * _STARTS[misfits.argmin(axis=0)]
    misfit, slope, curvature = chi_squared.at(resistance)
    # The current is nearly linear in 1 / (R + |Z|), so Gauss-Newton steps are taken in that.
    # |Z| is the least of the loops': where nearly all of R is in the earth path, the other loop's is vast.
    for _ in range(_STEPS):
        inverse = 1 / (resistance + own)
        inverse = np.maximum(inverse * (1 + slope / curvature * inverse), 1 / (MAX_OHM + own))
        resistance = np.maximum(1 / inverse - own, 0)
        misfit, slope, curvature = chi_squared.at(resistance)
    found = residual @ residual + misfit, resistance, slope, curvature + 1e-30
    return Scan(positions, *(one.reshape(-1, len(positions)) for one in found))


class _ChiSquared:
    """χ² = r·r + 2·pull·i + i·gram·i, where i has each loop's real and imaginary current in turn.

    Every array has the places on its last axis, so that the loops along it are long.
    """

    def __init__(self, stretches: Stretches, residual: np.ndarray, positions: np.ndarray) -> None:
        sections, loops, _ = stretches.line_impedance.shape
        shares = np.array([1 - positions, positions])  # of the current, that each end of the section gives
        among_ends = stretches.among_ends.copy()
        among_ends[:, :loops, loops:] += stretches.line_impedance  # as in `solver.thevenin`
        impedance = _between_pairs_of_ends(among_ends, shares)
        self.least_ohm = abs(np.einsum("iip->ip", impedance)).min(axis=0)
        self._polynomials = _current_polynomials(impedance, _between_ends(stretches.voltages, shares))
        sags = np.stack([stretches.sags.real, -stretches.sags.imag], axis=2).reshape(sections, 4 * loops, -1)
        self._gram = _between_pairs_of_ends(sags @ sags.transpose(0, 2, 1), shares)
        self._pull = _between_ends(sags @ residual, shares)
        self._parts = np.empty((2, 2 * loops + 2, len(self.least_ohm)))

    def at(self, resistance: np.ndarray) -> np.ndarray:
        """(3, places): χ² less r·r, and half of its first and second derivatives by the resistance."""
        sums = np.zeros((3, len(resistance)))
        _evaluate(self._polynomials, self._gram, self._pull, resistance, self._parts[0], self._parts[1], sums)
        return sums


def _between_ends(at_ends: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """From vectors, (sections, 2·width), to (width, places)."""
    by_end = at_ends.reshape(len(at_ends), 2, -1).transpose(2, 0, 1)
    return (by_end.reshape(-1, 2) @ shares).reshape(len(by_end), -1)


def _between_pairs_of_ends(among_ends: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """From matrices, (sections, 2·width, 2·width), to (width, width, places)."""
    width = among_ends.shape[1] // 2
    by_pair = among_ends.reshape(-1, 2, width, 2, width).transpose(2, 4, 0, 1, 3)
    return (by_pair.reshape(-1, 4) @ (shares[:, None] * shares).reshape(4, -1)).reshape(width, width, -1)


def _current_polynomials(impedance: np.ndarray, voltages: np.ndarray) -> np.ndarray:
    """(Z + R)⁻¹·V as adjugate over determinant, by the Faddeev-LeVerrier recurrence.

    Gives (powers of R from the highest, 2·loops + 2, places): the real and imaginary parts of each loop's
    numerator in turn, and then those of the determinant.
    """
    loops, places = voltages.shape
    powers = np.zeros((loops + 1, loops + 1, places), complex)
    powers[0, -1] = 1
    powers[1, :-1] = voltages
    term = -impedance
    for order in range(1, loops + 1):
        coefficient = powers[order, -1] = term.trace() * (-1 / order)
        if order < loops:
            powers[order + 1, :-1] = coefficient * voltages - (impedance * powers[order, :-1]).sum(axis=1)
            term = -(impedance[:, :, None] * term).sum(axis=1) - coefficient * impedance
    return np.stack([powers.real, powers.imag], axis=2).reshape(loops + 1, -1, places)


@kernel
def _evaluate(
    polynomials: np.ndarray,
    gram: np.ndarray,
    pull: np.ndarray,
    ohm: np.ndarray,
    value: np.ndarray,
    change: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Adds to `sums`. `value` and `change` are room for the polynomials and their derivatives."""
    width, places = pull.shape
    for row in range(width + 2):  # Horner's scheme
        for at in range(places):
            change[row, at] = polynomials[0, row, at]
            value[row, at] = polynomials[0, row, at] * ohm[at] + polynomials[1, row, at]
        for power in range(2, len(polynomials)):
            for at in range(places):
                change[row, at] = change[row, at] * ohm[at] + value[row, at]
                value[row, at] = value[row, at] * ohm[at] + polynomials[power, row, at]
    for row in range(0, width, 2):  # The quotient rule leaves the current in place of its numerator.
        for at in range(places):
            size = value[width, at] ** 2 + value[width + 1, at] ** 2
            inverse = complex(value[width, at], -value[width + 1, at]) * (1 / size)
            current = complex(value[row, at], value[row + 1, at]) * inverse
            by_determinant = current * complex(change[width, at], change[width + 1, at])
            derivative = (complex(change[row, at], change[row + 1, at]) - by_determinant) * inverse
            value[row, at] = current.real
            value[row + 1, at] = current.imag
            change[row, at] = derivative.real
            change[row + 1, at] = derivative.imag
    for row in range(width):
        for at in range(places):
            sums[0, at] += 2 * pull[row, at] * value[row, at]
            sums[1, at] += pull[row, at] * change[row, at]
        for column in range(width):
            for at in range(places):
                weighted = gram[row, column, at] * value[column, at]
                sums[0, at] += weighted * value[row, at]
                sums[1, at] += weighted * change[row, at]
                sums[2, at] += gram[row, column, at] * change[column, at] * change[row, at]
