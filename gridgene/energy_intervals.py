"""The interval that each interval energy covers, judged by the catalogue and by the readings around it.

A meter may be given another interval after its catalogue was found. A shorter one shows at once, and is
converted. A longer one looks like gaps, so its energies count as missing.
"""

from collections.abc import Sequence

import numpy as np

from gridgene.conversion import OTHER_RATE, energy_columns, intervals_at, with_energies_scaled
from gridgene.readings import TIME, Readings
from gridgene.samples import Catalogue

_MAX_RATIO = 15  # between a meter's old and new intervals, as from 15 minutes to one
_RATIO_TOLERANCE = 0.05  # for jitter in the stamps


def restated(parts: Sequence[Readings], catalogue: Catalogue) -> list[Readings]:
    """With each interval energy as it would be over its meter's usual interval; NaN if that is in doubt.

    The parts must have the catalogue's meters.
    """
    factors = _factors(parts, catalogue)
    return [with_energies_scaled(part, own) for part, own in zip(parts, factors, strict=True)]


def revised_times(earlier: Sequence[Readings], later: Sequence[Readings], catalogue: Catalogue) -> np.ndarray:
    """The times of the `earlier` energies that are restated otherwise once the `later` have arrived."""
    earlier = [catalogue.renumbered(part) for part in earlier]
    before = _factors(earlier, catalogue)
    after = _factors([*earlier, *map(catalogue.renumbered, later)], catalogue)
    revised = [
        part.times[~np.isclose(old, new, equal_nan=True)]
        for part, old, new in zip(earlier, before, after, strict=False)
    ]
    return np.concatenate([np.empty(0, TIME), *revised])


def _factors(parts: Sequence[Readings], catalogue: Catalogue) -> list[np.ndarray]:
    """For each part, (readings,) what restates its energies."""
    if not any(map(energy_columns, parts)):
        return [np.ones(len(part), np.float32) for part in parts]
    times = np.concatenate([part.times for part in parts])
    meters = np.concatenate([part.meter_index for part in parts])
    meters = meters.astype(np.min_scalar_type(len(catalogue.meters)))  # sorts faster
    sizes = np.concatenate([_sizes(part) for part in parts])
    rows = np.flatnonzero(~np.isnan(sizes))
    rows = rows[np.argsort(times.view(np.int64)[rows], kind="stable")]
    rows = rows[np.argsort(meters[rows], kind="stable")]
    factors = np.ones(len(times), np.float32)
    if len(rows):
        factors[rows] = _factors_in_order(times[rows], meters[rows], sizes[rows], catalogue)
    return np.split(factors, np.cumsum([len(part) for part in parts[:-1]], dtype=int))


def _sizes(readings: Readings) -> np.ndarray:
    """(readings,) the largest of each one's energies, without its sign; NaN if it has none."""
    sizes = np.full(len(readings), np.nan, np.float32)
    for column in energy_columns(readings):
        np.fmax(sizes, abs(readings.values[:, column]), out=sizes)
    return sizes


def _factors_in_order(
    times: np.ndarray, meters: np.ndarray, sizes: np.ndarray, catalogue: Catalogue
) -> np.ndarray:
    """(readings,) for energies in order of meter and time. One may have been sent more than once."""
    steps_us = np.diff(times.view(np.int64)).astype(np.float32)
    steps_us[meters[1:] != meters[:-1]] = np.inf
    if not steps_us.all():
        firsts = np.flatnonzero(np.concatenate([[1], steps_us]))
        factors = _factors_in_order(
            times[firsts], meters[firsts], np.maximum.reduceat(sizes, firsts), catalogue
        )
        return np.repeat(factors, np.diff(firsts, append=len(times)))
    usual_us = catalogue.intervals_us.astype(np.float32)
    known_us = intervals_at(times, meters, catalogue.names, usual_us, catalogue.interval_changes)
    return usual_us[meters] / known_us * _splits(known_us[:-1] / steps_us, sizes)


def _splits(ratios: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(readings,) how many of each one's intervals make up the catalogue's; NaN if that is in doubt.

    Args:
        ratios: (readings − 1,) the catalogue's interval over the step to the meter's next reading, or 0.
        sizes: (readings,) of the energies, as reported.
    """
    whole = ratios.round()
    is_split = (whole > 1) & (whole <= _MAX_RATIO) & (abs(ratios - whole) <= _RATIO_TOLERANCE * whole)
    by_step = np.where(is_split, whole, 1)
    by_step[ratios * OTHER_RATE <= 1] = np.nan  # A gap shows nothing.
    by_step = np.pad(by_step, 1, constant_values=np.nan)
    before = by_step[:-1]
    after = by_step[1:]
    splits = np.fmax(before, after)
    splits[abs(before - after) > 0] = np.nan
    # Until a reading ends its interval, a jump in energy may be the first of another interval.
    unended = np.flatnonzero(np.isnan(after))
    pairs = np.stack([sizes[unended - 1], sizes[unended]])
    splits[unended[pairs.max(axis=0) > OTHER_RATE * pairs.min(axis=0)]] = np.nan
    splits[sizes == 0] = 1  # No energy is no power, over any interval.
    return splits
