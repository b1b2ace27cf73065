"""From readings to samples: one set of units, at the grid's instants.

A reading at the grid's own rate goes to the nearest instant. A faster meter's readings are averaged over the
interval that starts at the instant, as a smart meter's are. A slower meter's reading stands for every instant
of its interval.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import numpy as np

from gridgene.readings import (
    MICROSECOND,
    QUANTITIES,
    REGISTERS,
    TIME,
    Channel,
    Measurand,
    Quantity,
    Readings,
)
from gridgene.samples import Catalogue, Samples

SAMPLED_AS = {
    Quantity.KWH_REGISTER: Quantity.P_MW,
    Quantity.KVARH_REGISTER: Quantity.Q_MVAR,
    Quantity.KWH: Quantity.P_MW,
    Quantity.KVARH: Quantity.Q_MVAR,
    Quantity.KW: Quantity.P_MW,
    Quantity.KVAR: Quantity.Q_MVAR,
    Quantity.VOLTS: Quantity.V_PU,
}
"""Where a meter reports one thing in several ways, the later entry counts, and last of all the value."""
_OTHER_RATE = 1.5  # A meter's interval differs from the grid's if it is this many times longer or shorter.
_HOUR_US = timedelta(hours=1) // MICROSECOND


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
    reach = _OTHER_RATE * max(catalogue.sampling.interval, *catalogue.intervals)
    return first - reach, last + reach


def resample(parts: Sequence[Readings], catalogue: Catalogue) -> Samples:
    """Samples of the catalogue's channels, from `parts` in their order of arrival.

    A total that the readings give only phase by phase is made from those phases.
    """
    order = [*SAMPLED_AS, *Quantity]
    measurands = sorted(
        {measurand for part in parts for measurand in part.measurands},
        key=lambda measurand: (order.index(measurand.quantity), measurand.phase),
    )
    placed = {
        measurand: _at_instants(
            _converted(_gather(parts, measurand, catalogue), measurand, catalogue), catalogue
        )
        for measurand in measurands
    }
    stamps = np.unique(
        np.concatenate([np.empty(0, np.int64), *(np.unique(one.stamps) for one in placed.values())])
    )
    extended = _with_phases(catalogue, placed)
    values = np.full((len(stamps), len(extended.channels)), np.nan, np.float32)
    for measurand, series in placed.items():
        channels = (_channel(name, measurand) for name in catalogue.names)
        columns = np.array([extended.channel_index.get(one, -1) for one in channels], np.int32)[series.meters]
        wanted = columns >= 0
        values[np.searchsorted(stamps, series.stamps[wanted]), columns[wanted]] = series.values[wanted]
    if extended is not catalogue:
        values = _with_totals(values, extended, catalogue)
    return Samples(stamps.view(TIME), values, catalogue)


def _channel(meter: str, measurand: Measurand) -> Channel:
    return Channel(meter, SAMPLED_AS.get(measurand.quantity, measurand.quantity), measurand.phase)


def _gather(parts: Sequence[Readings], measurand: Measurand, catalogue: Catalogue) -> _Series:
    pieces = []
    for part in parts:
        if measurand in part.measurands:
            values = part.values[:, part.measurands.index(measurand)]
            meters = part.columns_in(catalogue.names)
            kept = (meters >= 0) & ~np.isnan(values)
            pieces.append((part.times.view(np.int64)[kept], meters[kept], values[kept]))
    return _Series(*(np.concatenate(arrays) for arrays in zip(*pieces, strict=True)))


def _intervals_us(catalogue: Catalogue) -> np.ndarray:
    return np.array([interval // MICROSECOND for interval in catalogue.intervals], np.int64)


def _converted(series: _Series, measurand: Measurand, catalogue: Catalogue) -> _Series:
    """In per unit, MW or Mvar, where the measurand is sampled as one of those."""
    quantity = measurand.quantity
    if quantity not in SAMPLED_AS:
        return series
    if quantity is Quantity.VOLTS:
        bases = np.array([meter.nominal_volts or np.nan for meter in catalogue.meters])
        scales = 1 / (bases * 3**0.5 if len(measurand.phase) == 2 else bases)
    elif quantity in (Quantity.KW, Quantity.KVAR):
        scales = np.full(len(catalogue.meters), 1e-3)
    else:
        signs = np.array([1 if meter.line else -1 for meter in catalogue.meters])
        scales = signs * 1e-3 * _HOUR_US / _intervals_us(catalogue)
    if quantity in REGISTERS:
        series = _advances(series.in_order(), _intervals_us(catalogue))
    return replace(series, values=series.values * scales.astype(np.float32)[series.meters])


def _advances(registers: _Series, intervals_us: np.ndarray) -> _Series:
    """The energy of each interval that has a register reading at both ends."""
    elapsed = np.diff(registers.stamps) / intervals_us[registers.meters[:-1]]
    advances = np.diff(registers.values)
    was_reset = -advances > abs(registers.values[:-1]) / 2  # It rolled over, or the meter was exchanged.
    rows = np.flatnonzero((np.diff(registers.meters) == 0) & (elapsed < _OTHER_RATE) & ~was_reset)
    return replace(registers[rows], values=advances[rows] / elapsed[rows])


def _at_instants(series: _Series, catalogue: Catalogue) -> _Series:
    """With at most one value for each meter and instant."""
    sampling = catalogue.sampling
    step = sampling.interval // MICROSECOND
    rates = _intervals_us(catalogue) / step
    is_fast = rates < 1 / _OTHER_RATE
    if _is_regular(series, rates, step):
        return replace(series, stamps=sampling.snap(series.stamps).view(np.int64))
    series = series.in_order()
    copies = np.where(rates > _OTHER_RATE, rates.round(), 1).astype(np.intp)[series.meters]
    series = series[np.repeat(np.arange(len(copies)), copies)]
    later = np.arange(copies.sum()) - np.repeat(np.cumsum(copies) - copies, copies)
    early = is_fast[series.meters] * (step - _intervals_us(catalogue)[series.meters]) // 2
    stamps = sampling.snap(series.stamps + later * step - early).view(np.int64)
    is_first = np.ones(len(stamps), bool)
    is_first[1:] = (np.diff(stamps) != 0) | (np.diff(series.meters) != 0)
    groups = np.cumsum(is_first) - 1
    # At the grid's own rate the earliest counts: it is the one that live matching has when it is due.
    counted = is_first | is_fast[series.meters]
    means = np.bincount(groups, series.values * counted) / np.bincount(groups, counted)
    return _Series(stamps[is_first], series.meters[is_first], means)


def _is_regular(series: _Series, rates: np.ndarray, step: int) -> bool:
    """Whether every meter reports at the grid's rate, in order and once an interval, as most exports do."""
    if ((rates < 1 / _OTHER_RATE) | (rates > _OTHER_RATE))[series.meters].any():
        return False
    order = np.argsort(series.meters, kind="stable")
    return bool(((np.diff(series.stamps[order]) >= step) | (np.diff(series.meters[order]) != 0)).all())


def _with_phases(catalogue: Catalogue, placed: dict[Measurand, _Series]) -> Catalogue:
    """The catalogue, with any phases that the readings give of its totals."""
    phases = [
        _channel(catalogue.names[meter], measurand)
        for measurand, series in placed.items()
        if measurand.phase
        for meter in np.flatnonzero(np.bincount(series.meters))
    ]
    known = catalogue.channel_index
    needed = tuple(dict.fromkeys(one for one in phases if replace(one, phase="") in known))
    if not needed:
        return catalogue
    return replace(catalogue, channels=tuple(dict.fromkeys([*catalogue.channels, *needed])))


def _with_totals(values: np.ndarray, extended: Catalogue, catalogue: Catalogue) -> np.ndarray:
    totals = extended.totals(values)
    for column, channel in enumerate(catalogue.channels):
        if not channel.phase and channel.quantity in QUANTITIES:
            values[:, column] = totals[:, catalogue.meter_index[column], QUANTITIES.index(channel.quantity)]
    return np.ascontiguousarray(values[:, : len(catalogue.channels)])
