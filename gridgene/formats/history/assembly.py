"""Gathered series as readings: repeats merged, volts made per unit, and phases combined."""

from collections.abc import Iterator

import numpy as np

from gridgene.formats.history.gathering import Channel, Gatherer, Target
from gridgene.formats.history.headings import MEASURES, V
from gridgene.formats.history.merging import count_repeats, merged
from gridgene.formats.history.meters import fits
from gridgene.formats.history.spool import Part
from gridgene.formats.names import quoted
from gridgene.readings import TIME, Readings

_ENOUGH_READINGS = 10  # Fewer could all lie in one sag, and 0.58 pu between phases is 1 pu to earth.


class Assembly:
    """It works a part at a time. What depends on all of a meter's rows is learnt in a pass beforehand."""

    def __init__(self, gathered: Gatherer) -> None:
        self._gathered, self._names = gathered, tuple(gathered.meters.numbers)
        if gathered.clock.is_unsettled:
            gathered.clock.settle(gathered.spool.times.mapped(), gathered.spool.series.mapped())
        targets = list(gathered.series)
        self._channels = list(dict.fromkeys(target.channel for row in targets for target in row if target))
        self._meters, self._places = _layout(targets, self._channels)
        row_meters = [meter for row in targets for meter in _meters_of(row)]
        self._meters_span_series = len(set(row_meters)) < len(row_meters)
        self.rows_merged = 0
        self.nominal_volts: dict[str, float] = {}
        self._has_channel = np.zeros((len(self._names), len(self._channels)), bool)
        self._bases = np.ones(self._has_channel.shape, np.float32)  # what is 1 pu
        self._only = list(self._tables()) if gathered.spool.part_count == 1 else []
        if any(channel.in_volts or channel.phase for channel in self._channels):
            self._survey()

    def parts(self) -> Iterator[Readings]:
        """Once only. Each is later than the last."""
        for times, meter_index, values in self._only or self._tables():
            if self.nominal_volts:
                values /= self._bases[meter_index]
            values = _combined(self._gathered, self._has_channel, meter_index, values, self._channels)
            readings = Readings(times.view(TIME), meter_index, values, self._names)
            if np.isnan(values[:, 0]).any():
                readings = readings[~np.isnan(values).all(axis=1)]
            if len(readings):
                yield readings

    def _tables(self) -> Iterator[Part]:
        """A row for each meter and time, and a column per channel."""
        self.rows_merged = 0
        for part in self._gathered.spool.parts():
            self.rows_merged += (repeats := count_repeats(part.times, part.series))
            table = _by_meter(part, self._meters, self._places, len(self._channels))
            yield Part(*merged(*table)) if repeats or self._meters_span_series else table

    def _survey(self) -> None:
        """Each meter's phases, and its nominal voltage between phases and to earth."""
        wirings = {
            between: [
                at
                for at, one in enumerate(self._channels)
                if one.in_volts and (len(one.phase) == 2) == between
            ]
            for between in (True, False)
        }
        samples: dict[bool, list[tuple[np.ndarray, np.ndarray]]] = {True: [], False: []}
        for _, meter_index, values in self._only or self._tables():
            for place, column in enumerate(values.T):
                self._has_channel[meter_index[~np.isnan(column)], place] = True
            for between, places in wirings.items():
                samples[between].append(
                    _sample(meter_index, values[:, places], self._gathered.spool.part_count)
                )
        volts = {between: _split(sample, len(self._names)) for between, sample in samples.items()}
        for number, name in enumerate(self._names):
            for between, places in wirings.items():
                if (live := volts[between][number]).size:
                    phased = any(self._channels[place].phase for place in places)
                    nominal = _nominal(self._gathered, name, live, between if phased else None)
                    self.nominal_volts[name] = self._bases[number, places] = nominal


def _sample(meter_index: np.ndarray, volts: np.ndarray, stride: int) -> tuple[np.ndarray, np.ndarray]:
    """The meter and value of every `stride`th live voltage of each meter, and of its first few."""
    rows, columns = np.nonzero(volts > 0)
    order = np.argsort(meter_index[rows], kind="stable")
    meters = meter_index[rows[order]]
    counts = np.bincount(meters)
    ranks = np.arange(len(meters)) - (np.cumsum(counts) - counts)[meters]
    kept = order[(ranks % stride == 0) | (ranks < _ENOUGH_READINGS)]
    return meter_index[rows[kept]], volts[rows[kept], columns[kept]]


def _split(samples: list[tuple[np.ndarray, np.ndarray]], meter_count: int) -> list[np.ndarray]:
    """Each meter's values."""
    meters, volts = map(np.concatenate, zip(*samples, strict=True))
    ends = np.cumsum(np.bincount(meters, minlength=meter_count))
    return np.split(volts[np.argsort(meters, kind="stable")], ends[:-1])


def _meters_of(row: tuple[Target | None, ...]) -> list[int]:
    return list(dict.fromkeys(target.meter for target in row if target))


def _layout(
    targets: list[tuple[Target | None, ...]], channels: list[Channel]
) -> tuple[np.ndarray, np.ndarray]:
    """For each series, its meters, and where each of its cells goes among their channels."""
    width = max(len(_meters_of(row)) for row in targets)
    meters = np.zeros((len(targets), width), np.int32)
    places = np.zeros((len(targets), len(targets[0])), np.int32)
    for number, row in enumerate(targets):
        slots = {meter: slot for slot, meter in enumerate(_meters_of(row))}
        meters[number, : len(slots)] = list(slots)
        places[number] = [slots[t.meter] * len(channels) + channels.index(t.channel) if t else 0 for t in row]
    return meters, places


def _by_meter(part: Part, meters: np.ndarray, places: np.ndarray, channel_count: int) -> Part:
    """A row for each meter in each row of the table, and a column per channel."""
    (times, series, cells), width = part, meters.shape[1]
    if places.shape[1] == width * channel_count and (places == np.arange(places.shape[1])).all():
        values = cells
    else:
        values = np.full((len(times), width * channel_count), np.nan, np.float32)
        np.put_along_axis(values, places[series] if len(places) > 1 else places, cells, axis=1)
    times = np.repeat(times, width) if width > 1 else times
    return Part(times, meters[series].ravel(), values.reshape(-1, channel_count))


def _nominal(gathered: Gatherer, name: str, volts: np.ndarray, between_phases: bool | None) -> float:
    meters = gathered.meters
    if (stated := gathered.options.nominal_volts) is not None:
        if not 1 <= stated < np.inf:
            raise gathered.table.error("the nominal voltage must be 1 V or more", field="nominal_volts")
        meters.remember(name, between_phases, stated)
        return stated
    usual, is_brief = float(np.median(volts)), len(volts) < _ENOUGH_READINGS
    earlier = meters.earlier_volts(name, between_phases)
    if earlier and fits(usual, earlier, is_brief=is_brief):
        return earlier
    nominal, base = meters.nominal_volts(name, usual), meters.base_volts(name)
    if base and is_brief and usual < 1.3 * base:
        if between_phases is None:
            between_phases = len(meters.listed[name].phase) != 1
        return base if between_phases else base / 3**0.5
    if nominal is None or (earlier and not base):
        expected = f"its bus and ratio give {base:g} V; mend those, or" if base else "give the network, or"
        expected = f"its earlier readings took {earlier:g} V for 1 pu;" if earlier and not base else expected
        cause = f"meter {quoted(name)} reads about {usual:g} V; {expected} give the voltage that is 1 pu"
        raise gathered.table.error(cause, field="nominal_volts")
    if not earlier:
        meters.remember(name, between_phases, nominal)
    return nominal


def _combined(
    gathered: Gatherer,
    has_channel: np.ndarray,
    meter_index: np.ndarray,
    values: np.ndarray,
    channels: list[Channel],
) -> np.ndarray:
    """V, P and Q. A figure for the whole meter is preferred; else voltages are averaged and powers added."""
    if [(channel.role, channel.phase) for channel in channels] == [(role, "") for role in MEASURES]:
        return values
    result = np.full((len(values), len(MEASURES)), np.nan, np.float32)
    for quantity, role in enumerate(MEASURES):
        column = result[:, quantity]
        for place, channel in enumerate(channels):
            if channel.role == role and not channel.phase:
                np.copyto(column, values[:, place], where=np.isnan(column))
        if phases := [place for place, c in enumerate(channels) if c.role == role and c.phase]:
            present = ~np.isnan(values[:, phases])
            count = present.sum(axis=1)
            expected = has_channel[:, phases].sum(axis=1)[meter_index]
            wanted = np.isnan(column) & (count > 0)
            total = np.nansum(values[:, phases], axis=1) / (np.maximum(count, 1) if role == V else 1)
            # Two phases of three would pass for a drop in load.
            np.copyto(column, total, where=wanted & (count == expected), casting="same_kind")
            if lacking := int((wanted & (count < expected)).sum()):
                gathered.numbers.missing["(a phase is missing)"] += lacking
    return result
