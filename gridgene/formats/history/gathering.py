"""A history's cells, gathered batch by batch into series of numbers. Every layout goes the same way."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from gridgene.formats import limits
from gridgene.formats.history.headings import (
    MEASURES,
    UNITS,
    P,
    Q,
    V,
    find_phase,
    find_unit,
    is_canonical,
    read_heading,
)
from gridgene.formats.history.mapping import Mapping, chosen_columns
from gridgene.formats.history.meters import Meters
from gridgene.formats.history.spool import Part, Spool
from gridgene.formats.names import folded, quoted, unguarded
from gridgene.formats.options import Column, Layout, ReadOptions, Role
from gridgene.formats.tables.clock import Clock
from gridgene.formats.tables.numbers import Numbers, is_marker
from gridgene.formats.tables.rows import Rows, distinct
from gridgene.formats.tables.table import Table
from gridgene.readings import to_instant

HIGHEST_PU = 3.0  # No grid holds this for a whole reading, so a higher figure is in another unit.
HIGHEST_POWER = 1e6  # MW or Mvar.
_HIGHEST_VOLTS = 2e6
_BAD_QUALITY = re.compile(r"bad|invalid|questionable|uncertain|suspect|fail|error")
_LABELS = Role.METER, Role.TAG, Role.PHASE, Role.UNIT


@dataclass(frozen=True)
class Channel:
    """Values are in pu, MW and Mvar, except voltages `in_volts`."""

    role: str
    phase: str
    in_volts: bool


@dataclass(frozen=True)
class Target:
    """Where a cell goes."""

    meter: int
    channel: Channel
    scale: float
    unit: str


class Gatherer:
    """A label is what a row says of itself: its meter, tag, phase and unit. A wide table has one, empty."""

    def __init__(
        self, table: Table, mapping: Mapping, meters: Meters, options: ReadOptions, stem: str
    ) -> None:
        self.table, self.mapping, self.meters, self.options = table, mapping, meters, options
        self.clock = Clock(table, mapping.places(Role.DATE, Role.TIME), options)
        self.numbers = Numbers(table, options)
        self.places = mapping.places(Role.VALUE, *MEASURES)
        self.tags: dict[str, Column] = {}
        self.refused: dict[str, int] = defaultdict(int)
        self.series: dict[tuple[Target | None, ...], int] = {}  # The targets of a row's value columns.
        self.spool = Spool(len(self.places))  # Whoever made the gatherer closes it.
        self._chosen = chosen_columns(options)
        self._file_meter = options.meter or meters.named_by_file(stem)
        self._labels: dict[tuple[str, ...], int] = {}

    def add(self, rows: Rows, not_after: datetime | None) -> None:
        series = self._read_series(rows)
        targets = list(self.series)
        wanted = np.array([any(row) for row in targets])[series]
        rows, series = self._keep(rows, series, wanted, "not voltage or power")
        if not len(rows):
            return
        values = np.empty((len(rows), len(self.places)), np.float32)
        for column in range(len(self.places)):
            values[:, column] = self._read_values(rows, series, column, [row[column] for row in targets])
        self._blank_bad_quality(rows, values)
        if np.isnan(values[:, 0]).any():
            present = np.asarray(~np.isnan(values).all(axis=1))
            rows, series = self._keep(rows, series, present, "no values")
            values = values[present]
        if len(rows):
            self.spool.add(Part(self._read_times(rows, not_after), series, values))

    def _keep(self, rows: Rows, series: np.ndarray, kept: np.ndarray, reason: str) -> tuple[Rows, np.ndarray]:
        if not kept.all():
            self.refused[reason] += int((~kept).sum())
        return rows[kept], series[kept]

    def _read_times(self, rows: Rows, not_after: datetime | None) -> np.ndarray:
        times = self.clock.read(rows)
        if not_after and (late := times > to_instant(not_after).astype(np.int64)).any():
            cause = "this time is in the future; check the meter's clock and the time zone"
            raise self.table.error(cause, row=rows.numbers[np.argmax(late)], field=self.clock.name)
        return times

    def _read_series(self, rows: Rows) -> np.ndarray:
        texts: list[tuple[str, ...]] = [()]
        codes = np.zeros(len(rows), np.int32)
        for role in _LABELS:
            if not (places := self.mapping.places(role)):
                texts = [(*label, "") for label in texts]
                continue
            values, own = distinct(rows.column(places[0]))
            words = [unguarded(value) for value in values]
            pairs = np.arange(len(words))
            if len(texts) > 1:
                pairs, own = np.unique(codes.astype(np.int64) * len(words) + own, return_inverse=True)
            texts, codes = [(*texts[pair // len(words)], words[pair % len(words)]) for pair in pairs], own
        first_rows = np.empty(len(texts), np.int32)
        if any(label not in self._labels for label in texts):
            first_rows.fill(rows.numbers[-1])
            np.minimum.at(first_rows, codes, rows.numbers)
        for label, row in zip(texts, first_rows.tolist(), strict=True):
            if label not in self._labels:
                if len(self._labels) == limits.TAGS:
                    raise self.table.error(f"a history may have at most {limits.TAGS:,} tags", row=row)
                targets = tuple(self._target(place, row, *label) for place in self.places)
                self._labels[label] = self.series.setdefault(targets, len(self.series))
        return np.array([self._labels[label] for label in texts], np.int32)[codes]

    def _target(self, place: int, row: int, meter: str, tag: str, phase: str, unit: str) -> Target | None:
        column = self.mapping.columns[place]
        if self.mapping.layout == Layout.TAGS:
            column = self._read_tag(tag, meter, unit or column.unit)
            meter = meter if self.mapping.places(Role.TAG) or not column.meter else ""
        if column.role not in MEASURES:
            return None
        if phase and folded(phase) not in ("abc", "total", "all"):
            column = replace(column, phase=phase)
        found_phase = find_phase(column.phase) if column.phase else ""
        if found_phase is None:
            raise self.table.error(f"{quoted(column.phase)} is not a phase such as A, L1 or AB", row=row)
        unit = self._unit(column)
        sign = -1 if self.options.loads_positive and column.role != V else 1
        channel = Channel(column.role, found_phase, unit in ("V", "kV"))
        return Target(self._meter(column, meter, row), channel, sign * UNITS[unit or "pu"][1], unit)

    def _read_tag(self, tag: str, meter: str, unit: str) -> Column:
        name = tag or meter
        column = self._chosen.get(folded(name)) or read_heading(name[:300])
        if unit and folded(name) not in self._chosen:
            named = read_heading(f"{name[:300]} [{unit}]") if column.role == Role.IGNORED else column
            column = replace(named, name=name, unit=unit) if find_unit(unit) else replace(column, unit=unit)
        if tag and (phase := find_phase(column.meter)) and (meter or not self._names_meter(column)):
            column = replace(column, meter="", phase=phase)
        self.tags.setdefault(f"{name} {unit}", column)
        return column

    def _names_meter(self, tag: Column) -> bool:
        """Whether the `L1` of `L1 Voltage`, or the `1` of `P1`, is a meter rather than a phase."""
        if self.options.meter:
            return False
        known = self.meters.known and self.meters.known.find(tag.meter)
        return (
            bool(known) or tag.meter.isdigit() or is_canonical(tag.name) or folded(tag.name) in self._chosen
        )

    def _meter(self, column: Column, meter: str, row: int) -> int:
        places = self.mapping.places(Role.METER)
        try:
            if places and (meter or not column.meter):
                return self.meters.number(meter)
            return self.meters.number(column.meter or self._file_meter)
        except LookupError as error:
            cause = error.args[0]
        if places:
            raise self.table.error(cause, row=row, field=self.table.columns[places[0]])
        if not column.meter:
            raise self.table.error(f"say which meter this file is from: {cause}", field="meter")
        in_header = self.mapping.layout == Layout.WIDE
        raise self.table.error(
            cause, row=self.table.header.row or None if in_header else row, field=column.name
        )

    def _unit(self, column: Column) -> str:
        """Empty for a voltage that names none, which then has to look like per unit."""
        option = "voltage_unit" if column.role == V else "power_unit"
        stated = column.unit or getattr(self.options, option)
        if not stated and column.role == V:
            return ""
        unit = find_unit(stated) or ""
        if column.role == Q and not column.unit:
            unit = unit.replace("W", "var")
        if unit in UNITS and UNITS[unit][0] == column.role:
            return unit
        choices = ", ".join(name for name, (role, _) in UNITS.items() if role == column.role)
        problem = f"cannot be in {quoted(stated)}" if stated else "names no unit"
        cause = f"{quoted(column.name)} {problem}; give one of {choices}"
        raise self.table.error(cause, field="columns" if column.unit else option)

    def _read_values(
        self, rows: Rows, series: np.ndarray, column: int, targets: list[Target | None]
    ) -> np.ndarray:
        place = self.places[column]
        values = self.numbers.read(rows, place, self.mapping.columns[place].unit)
        bounds = np.array([_bounds(target) for target in targets])
        scale, lowest, highest = bounds[0] if (bounds == bounds[0]).all() else bounds[series].T
        with np.errstate(over="ignore"):
            scaled = values * scale
        if (wrong := (scaled < lowest) | (scaled > highest)).any():
            index = int(np.argmax(wrong))
            target, name, value = targets[series[index]], self.table.columns[place], values[index]
            assert target
            if not target.unit and value > 0:
                cause = f"{value:g} under {quoted(name)} is not in per unit; give the unit: V, kV or %"
                raise self.table.error(cause, row=rows.numbers[index], field="voltage_unit")
            cause = f"{value:g} {target.unit or 'pu'} is out of range; mend it, or list it as a missing value"
            raise self.table.error(cause, row=rows.numbers[index], field=name)
        return scaled

    def _blank_bad_quality(self, rows: Rows, values: np.ndarray) -> None:
        for place in self.mapping.places(Role.QUALITY):
            words, codes = distinct(rows.column(place))
            bad = np.array([_is_bad(word) for word in words])[codes]
            if count := int((~np.isnan(values[bad])).sum()):
                self.numbers.missing["(bad quality)"] += count
            values[bad] = np.nan


def _is_bad(quality: str) -> bool:
    word = folded(quality)
    return bool(_BAD_QUALITY.match(word)) or (len(word) > 4 and is_marker(word))


def _bounds(target: Target | None) -> tuple[float, float, float]:
    """The scale, and the least and the most that a scaled value can be."""
    if target is None or target.channel.role in (P, Q):
        return target.scale if target else 1, -HIGHEST_POWER, HIGHEST_POWER
    return target.scale, 0, _HIGHEST_VOLTS if target.channel.in_volts else HIGHEST_PU
