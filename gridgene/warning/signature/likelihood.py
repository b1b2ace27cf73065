"""How well each of some rival hypotheses explains the last few days, by generalised likelihood ratios.

Each is tried as a step, as a ramp and, if it can be erratic, as spells of their own sizes, from every onset.
The noise is white, plus an offset that lasts the whole window: that is how slow drift looks from within it.
"""

from dataclasses import dataclass

import numpy as np

from gridgene.compiling import finite_kernel, finite_subroutine

_RARE_NATS = 6.0  # the cost of a size outside the plausible range
_ONSET_SPACING = 1.12
_ON_CHANCE = 0.5
_SPELL_SAMPLES = 4


@dataclass(frozen=True, eq=False)
class Fits:
    """An entry for each hypothesis."""

    log_ratios: np.ndarray
    sizes: np.ndarray  # at the last row, in standard deviations of one sample
    ages: np.ndarray  # rows since the onset


def fit(
    u: np.ndarray,
    drivers: np.ndarray,
    sizes: np.ndarray,
    is_abrupt: np.ndarray,
    is_erratic: np.ndarray,
    drift: float,
) -> Fits:
    """Fit each hypothesis by itself.

    Args:
        u: (hypotheses, rows) innovations along each one's shape, with a variance of 1 in health.
        drivers: The same shape; 0 where a hypothesis could not be observed.
        sizes: (hypotheses, 3) the typical size, and the lowest and highest plausible, in the unit of `u`.
        is_abrupt: (hypotheses,) those that never come as a ramp.
        is_erratic: (hypotheses,) those that may come and go.
        drift: The variance of the lasting offset.
    """
    found = np.zeros((3, len(u)))
    z, roots = np.empty((2, u.shape[1] // _SPELL_SAMPLES))
    _fit(u, drivers, sizes, is_abrupt, is_erratic, drift, z, roots, found)
    return Fits(found[0], found[1], found[2].astype(int))


@finite_kernel
def _fit(
    u: np.ndarray,
    drivers: np.ndarray,
    sizes: np.ndarray,
    is_abrupt: np.ndarray,
    is_erratic: np.ndarray,
    drift: float,
    z: np.ndarray,
    roots: np.ndarray,
    found: np.ndarray,
) -> None:
    """Fill in `found`. `z` and `roots` are room to work in, with an entry for each spell."""
    rows = u.shape[1]
    for index in range(len(u)):
        values = u[index]
        driver = drivers[index]
        typical = max(sizes[index, 0], 1e-9)
        low = sizes[index, 1]
        high = sizes[index, 2]
        total = count = oldest = oldest_count = 0.0
        for row in range(rows):
            if driver[row] != 0:
                total += values[row]
                count += 1
            if row == rows // 3:
                oldest = total
                oldest_count = count
        shrink = drift / (1 + drift * count)
        best = -1e30
        # Sums since the onset: of d·u, d and d², and of the same times the rows from there to the last.
        du = du_age = d = d_age = dd = dd_age = dd_age2 = 0.0
        next_age = 1.0
        for age in range(rows):
            value = driver[rows - 1 - age]
            product = value * values[rows - 1 - age]
            du += product
            du_age += product * age
            d += value
            d_age += value * age
            dd += value * value
            dd_age += value * value * age
            dd_age2 += value * value * age * age
            if age + 1 < next_age and age + 1 < rows:
                continue
            next_age = (age + 1) * _ONSET_SPACING
            for slope in (0.0, 1 / (age + 1)):
                if slope and is_abrupt[index]:
                    continue
                weight = d - slope * d_age
                matched = du - slope * du_age - shrink * weight * total
                energy = max(
                    dd - 2 * slope * dd_age + slope * slope * dd_age2 - shrink * weight * weight, 1e-30
                )
                size = matched / energy
                if low >= 0:
                    size = max(size, 0.0)
                plausible = min(max(size, low), high)
                ratio = max(plausible * (matched - plausible * energy / 2), size * matched / 2 - _RARE_NATS)
                ratio -= np.log1p(energy * typical * typical) / 2 + np.log1p((size / typical) ** 2)
                if ratio > best:
                    best = ratio
                    found[1, index] = size
                    found[2, index] = age + 1
        if is_erratic[index]:
            for offset in (0.0, oldest * drift / (1 + drift * oldest_count)):
                ratio, size, since = _fit_spells(values, driver, offset, low, high, z, roots)
                ratio -= np.log1p((size / typical) ** 2)
                ratio += offset * total - offset * offset / (2 * shrink) - shrink * total * total / 2
                if ratio > best:
                    best = ratio
                    found[1, index] = size
                    found[2, index] = since
        found[0, index] = best


@finite_subroutine
def _fit_spells(
    values: np.ndarray,
    driver: np.ndarray,
    offset: float,
    low: float,
    high: float,
    z: np.ndarray,
    roots: np.ndarray,
) -> tuple[float, float, int]:
    """The log-likelihood ratio from the best onset, the size while it is on, and the rows since then."""
    rows = len(values)
    spells = len(z)
    strength = weights = 1e-9
    for spell in range(spells):
        matched = 0.0
        energy = 1e-30
        for row in range(rows - (spell + 1) * _SPELL_SAMPLES, rows - spell * _SPELL_SAMPLES):
            matched += driver[row] * (values[row] - offset)
            energy += driver[row] * driver[row]
        roots[spell] = np.sqrt(energy)
        z[spell] = abs(matched) / roots[spell] if low < 0 else matched / roots[spell]
        if z[spell] > 2:
            strength += z[spell] / roots[spell] * energy
            weights += energy
    size = min(max(strength / weights, low), high)
    best = -1e30
    total = 0.0
    since = 0
    for spell in range(spells):
        mean = max(size * roots[spell], 1.0)  # of an exponential prior on the spell's size
        fitted = min(max(z[spell] - 1 / mean, 0.0), high * roots[spell])
        on = (
            fitted * (z[spell] - fitted / 2)
            - fitted / mean
            + np.log(_ON_CHANCE * 2.5 / (mean + 1.5 + max(-z[spell], 0.0) * mean))
        )
        if roots[spell] > 1e-9:
            total += np.logaddexp(np.log(1 - _ON_CHANCE), on)
        if total > best:
            best = total
            since = (spell + 1) * _SPELL_SAMPLES
    return best, size, since
