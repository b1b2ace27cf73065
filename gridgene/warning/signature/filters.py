"""Matched filters: how strongly the innovations speak for each hypothesis, sample by sample.

For innovations e and a whitened shape g of unit length, u = g·e is standard normal in health. With the driver
d, each filter holds exponentially weighted sums of d·u and d², from which come a z-score and a size. A defect
that comes and goes also has a cumulative sum (CUSUM) of log-likelihood ratios. Where a hypothesis cannot be
observed its driver is 0, and its evidence stands still.
"""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
from scipy.special import logsumexp

from gridgene.compiling import finite_kernel, finite_subroutine
from gridgene.warning.signature.timing import Timing

SCALES = 4
_SHORTEST_SAMPLES = 2.5
_LONGEST = timedelta(hours=27)
_CUSUM_WEIGHT = 2.0
_MAX_CUSUM = 36.0  # so that a defect which has stopped is forgotten within days
_WINSOR = 2.5**2  # Variances describe the core of the healthy noise.
_ON_CHANCE = 0.4
_FREEDOM = 10  # of Student's t, as the healthy z
_TABLE_Z = np.arange(-4, 28, 1 / 8)


def _spell_ratios() -> np.ndarray:
    """For each z, the log-likelihood ratio of a defect that is on at times, each time with a new size."""
    sizes = np.geomspace(1, 24, 40)
    healthy, *shifted = -(_FREEDOM + 1) / 2 * np.log1p((_TABLE_Z - np.r_[0, sizes][:, None]) ** 2 / _FREEDOM)
    on = logsumexp(shifted, axis=0, b=(1 / sizes / (1 / sizes).sum())[:, None])
    return np.logaddexp(np.log(1 - _ON_CHANCE), np.log(_ON_CHANCE) + on - healthy).astype(np.float32)


_RATIOS = _spell_ratios()


def decays(timing: Timing) -> np.ndarray:
    longest = max(timing.samples(_LONGEST), 2 * _SHORTEST_SAMPLES)
    return np.exp(-1 / np.geomspace(_SHORTEST_SAMPLES, longest, SCALES)).astype(np.float32)


@dataclass
class Filters:
    sums: np.ndarray  # (3, scales, hypotheses): of λⁿ·d·u, of λ²ⁿ·d², and of λⁿ·d²
    cusums: np.ndarray  # (hypotheses,)
    variances: np.ndarray  # (scales, hypotheses) of z in health
    marks: np.ndarray  # (2, scales, hypotheses) the variances as they stood at the last two marks
    # (2, scales, hypotheses) the z², and the size in standard deviations, that call for attention
    limits: np.ndarray

    @classmethod
    def start(cls, variances: np.ndarray) -> "Filters":
        count = variances.shape[1]
        return cls(
            np.zeros((3, *variances.shape), np.float32),
            np.zeros(count, np.float32),
            variances.astype(np.float32, order="C"),
            np.array([variances, variances], np.float32),
            np.full((2, *variances.shape), 1e30, np.float32),
        )

    def advance(self, u: np.ndarray, drivers: np.ndarray, bank: "Bank", rates: np.ndarray) -> int:
        """Take (rows, hypotheses) until a limit is passed. Returns that row's number plus 1, or else 0.

        `rates` (hypotheses,) is how fast each one's variances learn. Without any, no limit is checked.
        """
        return int(
            _advance(
                u,
                drivers,
                bank.decays,
                bank.sides,
                np.flatnonzero(bank.is_erratic),
                rates,
                self.sums,
                self.cusums,
                self.variances,
                self.limits,
                np.empty(u.shape[1], np.float32),
                *np.empty((2, u.shape[1]), bool),
            )
        )

    def restart(self, columns: np.ndarray, u: np.ndarray, drivers: np.ndarray, bank: "Bank") -> None:
        """Take these hypotheses' evidence anew, from (rows, columns)."""
        fresh = Filters.start(self.variances[:, columns])
        fresh.sums[1] = 1 / (1 - bank.decays[:, None] ** 2)  # As if a long healthy run had gone before.
        fresh.sums[2] = 1 / (1 - bank.decays[:, None])
        narrowed = Bank(bank.decays, bank.sides[columns], bank.is_erratic[columns])
        fresh.advance(u, drivers, narrowed, np.empty(0, np.float32))
        self.sums[:, :, columns] = fresh.sums
        self.cusums[columns] = fresh.cusums

    def mark(self) -> None:
        self.marks[:] = self.marks[1], self.variances

    def roll_back(self) -> None:
        """Unlearn the variances of the rows since the last mark but one."""
        self.variances[:] = self.marks[1] = self.marks[0]

    def z(self, columns: int | slice = slice(None)) -> np.ndarray:
        """(scales, hypotheses) in healthy standard deviations."""
        matched, noise, _ = self.sums[:, :, columns]
        return matched / np.sqrt(noise * self.variances[:, columns] + np.float32(1e-30))

    def sizes(self) -> np.ndarray:
        """(scales, hypotheses) in standard deviations of one sample."""
        return self.sums[0] / (self.sums[2] + np.float32(1e-30))


@dataclass(frozen=True, eq=False)
class Bank:
    decays: np.ndarray  # (scales,)
    sides: np.ndarray  # (hypotheses,) −1 where a size may have either sign, and otherwise 0
    is_erratic: np.ndarray  # (hypotheses,) those that have a CUSUM


@finite_kernel
def _advance(
    u: np.ndarray,
    drivers: np.ndarray,
    decays: np.ndarray,
    sides: np.ndarray,
    erratic: np.ndarray,
    rates: np.ndarray,
    sums: np.ndarray,
    cusums: np.ndarray,
    variances: np.ndarray,
    limits: np.ndarray,
    squares: np.ndarray,
    significant: np.ndarray,
    material: np.ndarray,
) -> int:
    """The last three arrays are room to work in, with an entry for each hypothesis."""
    tiny = np.float32(1e-30)
    spell_weight = (1 - decays[0]) / (1 + decays[0])  # Successive z of one filter are far from independent.
    for row in range(len(u)):
        driving = drivers[row]
        significant[:] = material[:] = False
        for scale, decay in enumerate(decays):
            _add(sums[0, scale], decay, driving, u[row])
            _add(sums[1, scale], decay * decay, driving, driving)
            _add(sums[2, scale], decay, driving, driving)
            if len(rates):
                _square(squares, sums[0, scale], sums[1, scale], variances[scale])
                _mark_significant(significant, squares, sums[0, scale], sides, limits[0, scale])
                _mark_material(material, sums[0, scale], sums[2, scale], sides, limits[1, scale])
                _learn(variances[scale], squares, rates, driving)
        for column in erratic:
            if driving[column] != 0:
                z = sums[0, 0, column] / np.sqrt(sums[1, 0, column] * variances[0, column] + tiny)
                entry = int(min(max((z - _TABLE_Z[0]) * 8 + 0.5, 0), len(_RATIOS) - 1))
                cusums[column] = min(max(cusums[column] + spell_weight * _RATIOS[entry], 0), _MAX_CUSUM)
                significant[column] |= _CUSUM_WEIGHT * cusums[column] > limits[0, -1, column]
        passed = 0
        for column in range(len(material)):
            passed += significant[column] & material[column]
        if passed and len(rates):
            return row + 1
    return 0


# Each loop touches few arrays, so that it compiles to vector instructions.


@finite_subroutine
def _add(sums: np.ndarray, decay: np.float32, drivers: np.ndarray, values: np.ndarray) -> None:
    for column in range(len(sums)):
        kept = decay if drivers[column] != 0 else np.float32(1)
        sums[column] = kept * sums[column] + drivers[column] * values[column]


@finite_subroutine
def _square(squares: np.ndarray, matched: np.ndarray, noise: np.ndarray, variances: np.ndarray) -> None:
    for column in range(len(squares)):
        squares[column] = (
            matched[column] * matched[column] / (noise[column] * variances[column] + np.float32(1e-30))
        )


@finite_subroutine
def _mark_significant(
    marks: np.ndarray, squares: np.ndarray, matched: np.ndarray, sides: np.ndarray, limits: np.ndarray
) -> None:
    for column in range(len(marks)):
        marks[column] |= (squares[column] > limits[column]) & (
            matched[column] + sides[column] * np.float32(-1e30) > 0
        )


@finite_subroutine
def _mark_material(
    marks: np.ndarray, matched: np.ndarray, energy: np.ndarray, sides: np.ndarray, limits: np.ndarray
) -> None:
    for column in range(len(marks)):
        marks[column] |= (
            max(matched[column], sides[column] * matched[column]) > limits[column] * energy[column]
        )


@finite_subroutine
def _learn(variances: np.ndarray, squares: np.ndarray, rates: np.ndarray, drivers: np.ndarray) -> None:
    for column in range(len(squares)):
        rate = rates[column] * np.float32(drivers[column] != 0)
        factor = np.float32(1) + rate * (min(squares[column], np.float32(_WINSOR)) - np.float32(1))
        variances[column] = max(variances[column] * factor, np.float32(0.6))
