"""From readings to samples: one set of units, at the grid's instants.

A reading at the grid's own rate goes to the nearest instant. A faster meter's readings are averaged over the
interval that starts at the instant, as a smart meter's are. A slower meter's reading stands for every instant
of its interval.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise

import numpy as np

from gridgene.conversion import OTHER_RATE, advances, by_precedence, converted, scales
from gridgene.energy_intervals import restated
from gridgene.readings import MICROSECOND, QUANTITIES, REGISTERS, TIME, Channel, Measurand, Readings
from gridgene.samples import Catalogue, Samples

WINDOW_READINGS = 1_000_000  # A long history is resampled about this many at a time, to bound the memory.
_MARK_STRIDE = 997  # Windows are cut by the time of one reading in this many.


@dataclass(frozen=True, eq=False)
class _Series:
    """The readings of one measurand, from any meters."""

    stamps: np.ndarray  # int64 microseconds
    meters: np.ndarray  # indices into the catalogue's meters
    values: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> "_Series":
        return _Series(self.stamps[rows], self.meters[rows], self.values[rows])

    def in_order(self) -> "_Series":
        """By meter and time, with only the last to arrive for each."""
        ordered = self[np.lexsort((self.stamps, self.meters))]
        is_last = np.ones(len(ordered.stamps), bool)
        is_last[:-1] = (np.diff(ordered.stamps) != 0) | (np.diff(ordered.meters) != 0)
        return ordered[is_last]


def reading_span(catalogue: Catalogue, first: datetime, last: datetime) -> tuple[datetime, datetime]:
    """The times of all readings that bear on the instants from `first` to `last`."""
    reach = _reach_us(catalogue) * MICROSECOND
    return first - reach, last + reach


def resample(parts: Sequence[Readings], catalogue: Catalogue) -> Samples:
    """Samples of the catalogue's channels, from `parts` in their order of arrival.

    A total that the readings give only phase by phase is made from those phases.
    """
    if sum(map(len, parts)) <= WINDOW_READINGS:
        return _resample_window(parts, catalogue)
    windows = list(_windows(parts, catalogue))
    times = np.concatenate([window.times for window in windows])
    values = np.empty((len(times), len(catalogue.channels)), np.float32)
    end = len(times)
    while windows:  # Each is let go once it is copied, so that the samples are never held twice.
        window = windows.pop()
        values[end - len(window) : end] = window.values
        end -= len(window)
    return Samples(times, values, catalogue)


def _reach_us(catalogue: Catalogue) -> int:
    """How far from an instant its readings may be, and the neighbours that show their intervals."""
    step = catalogue.sampling.interval // MICROSECOND
    changed = (change.interval // MICROSECOND for change in catalogue.interval_changes)
    longest = max(step, int(catalogue.intervals_us.max(initial=0)), *changed)
    return round((1 + OTHER_RATE) * longest) - step // 2


def _windows(parts: Sequence[Readings], catalogue: Catalogue) -> Iterator[Samples]:
    """Samples of stretches of time that follow each other."""
    spans = {index: (part.times.min(), part.times.max()) for index, part in enumerate(parts) if len(part)}
    marks = np.sort(np.concatenate([part.times[::_MARK_STRIDE].copy() for part in parts]))
    stride = max(1, WINDOW_READINGS // _MARK_STRIDE)
    reach = np.timedelta64(2 * _reach_us(catalogue), "us")
    first = min(first for first, _ in spans.values()) - reach
    last = max(last for _, last in spans.values()) + reach
    for start, end in pairwise([first, *np.unique(marks[stride::stride]), last]):
        near = [index for index, span in spans.items() if span[0] < end + reach and span[1] >= start - reach]
        samples = _resample_window(
            [_between(parts[index], start - reach, end + reach) for index in near], catalogue
        )
        yield samples[slice(*np.searchsorted(samples.times, [start, end]))]


def _between(part: Readings, start: np.datetime64, end: np.datetime64) -> Readings:
    return _kept(part, (part.times >= start) & (part.times < end))


def _kept(part: Readings, kept: np.ndarray) -> Readings:
    return part if kept.all() else part[np.flatnonzero(kept)]


def _resample_window(parts: Sequence[Readings], catalogue: Catalogue) -> Samples:
    parts = restated([catalogue.renumbered(part) for part in parts], catalogue)
    extended = _with_phases(catalogue, parts)
    is_aligned = _aligned_meters(parts, catalogue)
    marks = [is_aligned.take(part.meter_index) for part in parts]
    aligned = [_kept(part, mark) for part, mark in zip(parts, marks, strict=True)]
    others = [_kept(part, ~mark) for part, mark in zip(parts, marks, strict=True)]
    measurands = by_precedence(measurand for part in parts for measurand in part.measurands)
    moved = {measurand: _at_instants(others, measurand, catalogue) for measurand in measurands}
    stamps = [part.times.view(np.int64) for part in aligned] + [series.stamps for series in moved.values()]
    instants = np.unique(np.concatenate([np.empty(0, np.int64), *(_runs(one)[0] for one in stamps)]))
    values = np.full((len(instants), len(extended.channels)), np.nan, np.float32)
    aligned_rows = [_rows_of(instants, part.times.view(np.int64)) for part in aligned]
    own_meters = [part.meter_index.astype(np.intp) for part in aligned]  # Indexing is fastest by this type.
    for measurand in measurands:
        if (columns := extended.columns.get(converted(measurand))) is None:
            continue
        factors = scales(measurand, catalogue.meters, catalogue.intervals_us).astype(np.float32)
        for part, rows, meters in zip(aligned, aligned_rows, own_meters, strict=True):
            if measurand in part.measurands:
                reported = part.values[:, part.measurands.index(measurand)]
                _put(values, rows, meters, reported, columns, factors)
        series = moved[measurand]
        rows = _rows_of(instants, series.stamps)
        _put(values, rows, series.meters, series.values, columns, factors)
    if extended is not catalogue:
        values = _with_totals(values, extended, catalogue)
    samples = Samples(instants.view(TIME), values, catalogue)
    is_empty = np.isnan(values).all(axis=1)
    return samples[np.flatnonzero(~is_empty)] if is_empty.any() else samples


def _runs(stamps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The time of each run of equal stamps, and its length. In order of time, the runs are few."""
    starts = np.flatnonzero(np.concatenate([[True], stamps[1:] != stamps[:-1]])[: len(stamps)])
    return stamps[starts], np.diff(starts, append=len(stamps))


def _rows_of(instants: np.ndarray, stamps: np.ndarray) -> np.ndarray:
    times, lengths = _runs(stamps)
    return np.repeat(np.searchsorted(instants, times), lengths)


def _put(
    values: np.ndarray,
    rows: np.ndarray,
    meters: np.ndarray,
    reported: np.ndarray,
    columns: np.ndarray,
    factors: np.ndarray,
) -> None:
    """Write readings of one measurand. A later value replaces an earlier one, and a blank erases nothing.

    Args:
        values: (instants, channels), which is written to.
        rows: (readings,) into the instants.
        meters: (readings,) into the catalogue's meters.
        reported: (readings,) in the unit reported.
        columns: (meters,) into the channels, or −1.
        factors: (meters,) to the unit sampled.
    """
    kept = ~np.isnan(reported) & ((columns >= 0) & ~np.isnan(factors)).take(meters)
    if not kept.all():
        indices = np.flatnonzero(kept)
        rows = rows[indices]
        meters = meters[indices]
        reported = reported[indices]
    cells = columns.take(meters)
    cells += rows * values.shape[1]
    values.ravel()[cells] = reported * factors.take(meters)


def _rates(catalogue: Catalogue) -> np.ndarray:
    """(meters,) each one's interval, in those of the grid."""
    return catalogue.intervals_us / (catalogue.sampling.interval // MICROSECOND)


def _aligned_meters(parts: Sequence[Readings], catalogue: Catalogue) -> np.ndarray:
    """(meters,) whether the readings are samples as they stand: at the grid's instants, with no register."""
    rates = _rates(catalogue)
    is_aligned = (rates >= 1 / OTHER_RATE) & (rates <= OTHER_RATE)
    for part in parts:
        times, lengths = _runs(part.times)
        is_odd = np.repeat(catalogue.sampling.snap(times) != times, lengths)
        for column, measurand in enumerate(part.measurands):
            if measurand.quantity in REGISTERS:
                is_odd |= ~np.isnan(part.values[:, column])
        is_aligned[part.meter_index[is_odd]] = False
    return is_aligned


def _gather(parts: Sequence[Readings], measurand: Measurand) -> _Series:
    pieces = []
    for part in parts:
        if measurand in part.measurands:
            values = part.values[:, part.measurands.index(measurand)]
            kept = ~np.isnan(values)
            pieces.append((part.times.view(np.int64)[kept], part.meter_index[kept], values[kept]))
    return _Series(*(np.concatenate(arrays) for arrays in zip(*pieces, strict=True)))


def _at_instants(parts: Sequence[Readings], measurand: Measurand, catalogue: Catalogue) -> _Series:
    """At most one value for each meter and instant, still in the unit reported. A register's are advances."""
    series = _gather(parts, measurand)
    if not len(series.stamps):
        return series
    series = series.in_order()
    if measurand.quantity in REGISTERS:
        energies = advances(series.stamps, series.meters, series.values, catalogue.intervals_us)
        series = replace(series, values=energies)[~np.isnan(energies)]
    step = catalogue.sampling.interval // MICROSECOND
    rates = _rates(catalogue)
    copies = np.where(rates > OTHER_RATE, rates.round(), 1).astype(np.intp)[series.meters]
    series = series[np.repeat(np.arange(len(copies)), copies)]
    later = np.arange(copies.sum()) - np.repeat(np.cumsum(copies) - copies, copies)
    is_fast = (rates < 1 / OTHER_RATE)[series.meters]
    early = is_fast * (step - catalogue.intervals_us[series.meters]) // 2
    stamps = catalogue.sampling.snap(series.stamps + later * step - early).view(np.int64)
    is_first = np.ones(len(stamps), bool)
    is_first[1:] = (np.diff(stamps) != 0) | (np.diff(series.meters) != 0)
    groups = np.cumsum(is_first) - 1
    # At the grid's own rate the earliest counts: it is the one that live matching has when it is due.
    counted = is_first | is_fast
    means = np.bincount(groups, series.values * counted) / np.bincount(groups, counted)
    return _Series(stamps[is_first], series.meters[is_first], means.astype(np.float32))


def _with_phases(catalogue: Catalogue, parts: Sequence[Readings]) -> Catalogue:
    """The catalogue, with any phases that the readings give of its totals."""
    needed: dict[Channel, None] = {}
    for part in parts:
        for column, measurand in enumerate(map(converted, part.measurands)):
            totals = catalogue.columns.get(Measurand(measurand.quantity))
            if measurand.phase and measurand.quantity in QUANTITIES and totals is not None:
                meters = np.unique(part.meter_index[~np.isnan(part.values[:, column])])
                for meter in meters[totals[meters] >= 0]:
                    needed[Channel(catalogue.names[meter], measurand.quantity, measurand.phase)] = None
    if not needed:
        return catalogue
    return replace(catalogue, channels=tuple(dict.fromkeys([*catalogue.channels, *needed])))


def _with_totals(values: np.ndarray, extended: Catalogue, catalogue: Catalogue) -> np.ndarray:
    totals = extended.totals(values)
    for column, channel in enumerate(catalogue.channels):
        if not channel.phase and channel.quantity in QUANTITIES:
            values[:, column] = totals[:, catalogue.meter_index[column], QUANTITIES.index(channel.quantity)]
    return np.ascontiguousarray(values[:, : len(catalogue.channels)])
