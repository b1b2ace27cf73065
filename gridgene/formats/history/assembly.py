"""Gathered series as readings: repeats merged, volts made per unit, and phases combined."""

from dataclasses import dataclass

import numpy as np

from gridgene.formats.history.gathering import Channel, Gatherer, Target
from gridgene.formats.history.headings import MEASURES, V
from gridgene.formats.history.merging import count_repeats, merged
from gridgene.formats.history.meters import fits
from gridgene.formats.names import quoted
from gridgene.readings import TIME, Readings

_ENOUGH_READINGS = 10  # Fewer could all lie in one sag, and 0.58 pu between phases is 1 pu to earth.


@dataclass(frozen=True)
class Assembled:
    readings: Readings
    rows_kept: int
    rows_merged: int
    nominal_volts: dict[str, float]


def assemble(gathered: Gatherer) -> Assembled:
    times, series, cells = _joined(gathered.times), _joined(gathered.row_series), _joined(gathered.values)
    gathered.clock.settle(times, series)
    rows, repeats = len(times), count_repeats(times, series)
    targets = list(gathered.series)
    channels = list(dict.fromkeys(target.channel for row in targets for target in row if target))
    times, meter_index, values = _by_meter(times, series, cells, targets, channels)
    del cells, series
    row_meters = [meter for row in targets for meter in _meters_of(row)]
    if repeats or len(set(row_meters)) < len(row_meters):
        times, meter_index, values = merged(times, meter_index, values)
    nominal_volts = _to_per_unit(gathered, meter_index, values, channels)
    values = _combined(gathered, meter_index, values, channels)
    readings = Readings(times.view(TIME), meter_index, values, tuple(gathered.meters.numbers))
    if np.isnan(values[:, 0]).any():
        readings = readings[~np.isnan(values).all(axis=1)]
    return Assembled(readings, rows - repeats, repeats, nominal_volts)


def _joined(parts: list[np.ndarray]) -> np.ndarray:
    """Lets go of the parts, to keep the peak of memory low."""
    whole = np.concatenate(parts)
    parts.clear()
    return whole


def _meters_of(row: tuple[Target | None, ...]) -> list[int]:
    return list(dict.fromkeys(target.meter for target in row if target))


def _by_meter(
    times: np.ndarray,
    series: np.ndarray,
    cells: np.ndarray,
    targets: list[tuple[Target | None, ...]],
    channels: list[Channel],
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A row for each meter in each row of the table, and a column per channel."""
    width = max(len(_meters_of(row)) for row in targets)
    meters = np.zeros((len(targets), width), np.int32)
    places = np.zeros((len(targets), cells.shape[1]), np.int32)
    for number, row in enumerate(targets):
        slots = {meter: slot for slot, meter in enumerate(_meters_of(row))}
        meters[number, : len(slots)] = list(slots)
        places[number] = [slots[t.meter] * len(channels) + channels.index(t.channel) if t else 0 for t in row]
    if places.shape[1] == width * len(channels) and (places == np.arange(places.shape[1])).all():
        values = cells
    else:
        values = np.full((len(times), width * len(channels)), np.nan, np.float32)
        np.put_along_axis(values, places[series] if len(places) > 1 else places, cells, axis=1)
    times = np.repeat(times, width) if width > 1 else times
    return times, meters[series].ravel(), values.reshape(-1, len(channels))


def _to_per_unit(
    gathered: Gatherer, meter_index: np.ndarray, values: np.ndarray, channels: list[Channel]
) -> dict[str, float]:
    names = list(gathered.meters.numbers)
    found: dict[str, float] = {}
    in_volts = [place for place, channel in enumerate(channels) if channel.in_volts]
    if not in_volts:
        return found
    order = np.argsort(meter_index, kind="stable")
    ends = np.cumsum(np.bincount(meter_index, minlength=len(names)))
    for name, rows in zip(names, np.split(order, ends[:-1]), strict=True):
        for between_phases in (True, False):
            places = [place for place in in_volts if (len(channels[place].phase) == 2) == between_phases]
            volts = values[rows[:, None], places]
            if (live := volts[volts > 0]).size:
                phased = any(channels[place].phase for place in places)
                found[name] = _nominal(gathered, name, live, between_phases if phased else None)
                values[rows[:, None], places] = volts / found[name]
    return found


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
    gathered: Gatherer, meter_index: np.ndarray, values: np.ndarray, channels: list[Channel]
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
            has_phase = [np.bincount(meter_index, phase) > 0 for phase in present.T]
            expected = np.sum(has_phase, axis=0)[meter_index]
            wanted = np.isnan(column) & (count > 0)
            total = np.nansum(values[:, phases], axis=1) / (np.maximum(count, 1) if role == V else 1)
            # Two phases of three would pass for a drop in load.
            np.copyto(column, total, where=wanted & (count == expected), casting="same_kind")
            if lacking := int((wanted & (count < expected)).sum()):
                gathered.numbers.missing["(a phase is missing)"] += lacking
    return result
