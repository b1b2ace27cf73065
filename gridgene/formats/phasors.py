"""Phasor tables: a row for each event and meter, with its voltages and currents before and during."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from gridgene.errors import InputError
from gridgene.formats.export import csv_lines
from gridgene.formats.fields import Fields, read_fields
from gridgene.formats.names import folded, quoted
from gridgene.formats.options import DEFAULTS, ReadOptions
from gridgene.formats.source import Source
from gridgene.phasors import Measurements

_PHASORS = tuple(f"{window}{symbol}{phase}" for symbol in "vi" for window in ("pre_", "") for phase in "abc")
COLUMNS = ("event", "bus", *(f"{phasor}_{part}" for phasor in _PHASORS for part in ("mag", "ang")))
VOLTAGE_COLUMNS = COLUMNS[:14]
_SYMBOLS = {"v": "vu", "i": "i"}
_WINDOWS = {"pre_": ("pre", "before", "prefault"), "": ("", "during", "fault")}
_PARTS = {"mag": ("mag", "magnitude", "pu", "rms", "amps", ""), "ang": ("ang", "angle", "deg", "phase")}
_ALIASES = {"event": "event id, id, case", "bus": "meter, station, node, bus name"} | {
    f"{window}{quantity}{phase}_{part}": ",".join(
        name
        for when in whens
        for symbol in symbols
        for word in words
        for name in (f"{when} {symbol}{phase} {word}", f"{symbol}{phase} {word} {when}")
    )
    for quantity, symbols in _SYMBOLS.items()
    for window, whens in _WINDOWS.items()
    for phase in "abc"
    for part, words in _PARTS.items()
}
_MULTIPLES = {"kv": 1000, "ka": 1000}
_RADIANS = ("rad", "radian", "radians")


def read_phasors(source: Source, *, options: ReadOptions = DEFAULTS) -> list[Measurements]:
    """The events in the order of their first rows.

    Voltages may be in per unit, volts or kilovolts. Currents are in amperes, unless the heading ends in (kA).
    """
    fields = read_fields(source, _ALIASES, required=("event", "bus"), options=options)
    if not len(fields):
        raise fields.table.error("the table has no events")
    events = fields.text("event", required=True)
    meters = fields.text("bus", required=True)
    phasors = _phasors(fields)
    rows: dict[str, dict[str, int]] = {}
    for row, (event, meter) in enumerate(zip(events, meters, strict=True)):
        first = rows.setdefault(event, {}).setdefault(folded(meter), row)
        if first != row and not np.array_equal(phasors[first], phasors[row], equal_nan=True):
            cause = (
                f"event {quoted(event)} has other values for this meter in row {fields.rows.numbers[first]}"
            )
            raise fields.error(row, "bus", cause)
    event_rows = {event: list(by_meter.values()) for event, by_meter in rows.items()}
    return [
        from_columns(tuple(meters[row] for row in at), phasors[at], event) for event, at in event_rows.items()
    ]


def from_columns(meters: tuple[str, ...], phasors: np.ndarray, name: str) -> Measurements:
    """The reverse of `to_columns`."""
    currents = None if np.isnan(phasors[:, 6:]).all() else phasors[:, 6:].reshape(-1, 2, 3)
    return Measurements(meters, phasors[:, :3], phasors[:, 3:6], name=name, currents=currents)


def to_columns(event: Measurements) -> np.ndarray:
    """(meters, 12) phasors, in the order of a table's columns."""
    return np.hstack([event.before, event.during, event.currents_or_nan().reshape(-1, 6)])


def _phasors(fields: Fields) -> np.ndarray:
    """(rows, 12). A table may leave out all four columns of a phase's voltage, and any of the currents'."""
    for phase in "abc":
        columns = [column for column in COLUMNS if f"v{phase}_" in column]
        lacking = [column for column in columns if column not in fields]
        if 0 < len(lacking) < len(columns):
            raise fields.table.lacks(", ".join(lacking))
    if not any(column in fields for column in COLUMNS[2:]):
        raise fields.table.lacks(", ".join(VOLTAGE_COLUMNS[2:]))
    magnitudes, angles = (
        np.column_stack([fields.numbers(f"{phasor}_{part}") for phasor in _PHASORS])
        for part in ("mag", "ang")
    )
    for index, phasor in enumerate(_PHASORS):
        magnitude = magnitudes[:, index]
        angle = angles[:, index]
        fields.check(f"{phasor}_mag", ~(magnitude < 0), "a magnitude cannot be negative")
        if f"{phasor}_ang" in VOLTAGE_COLUMNS:
            fields.check(f"{phasor}_ang", ~np.isnan(angle) | ~(magnitude > 0), "this magnitude has no angle")
        magnitude *= _MULTIPLES.get(fields.unit(f"{phasor}_mag"), 1)
        if fields.unit(f"{phasor}_ang") not in _RADIANS:
            angle *= np.pi / 180
    _check_degrees(angles, fields)
    # Without every angle the change of a current is unknown, and only its size during the event is kept.
    lacks_angle = (np.isnan(angles[:, 6:]) & (magnitudes[:, 6:] > 0)).any(axis=1)
    magnitudes[lacks_angle, 6:9] = np.nan
    return magnitudes * np.exp(1j * np.nan_to_num(angles))


def _check_degrees(angles: np.ndarray, fields: Fields) -> None:
    """Healthy phases stand a third of a turn apart. Radians read as degrees would stand 2° apart."""
    steps = (angles[:, :3] - np.roll(angles[:, :3], 1, axis=1)).ravel()
    steps = steps[np.isfinite(steps)]
    if len(steps) and np.median(np.cos(steps)) > 0.9 and np.median(abs(steps)) > np.radians(1):
        cause = "the phases are not 120° apart before the events; for radians, end each heading with (rad)"
        raise InputError(cause, file=fields.table.file, field=fields.heading("pre_va_ang"))


def phasor_lines(events: Iterable[Measurements]) -> Iterator[str]:
    """The table as CSV, a line at a time. It has columns for currents if the first event has any."""
    events = iter(events)
    first = list(islice(events, 1))
    with_currents = any(event.currents is not None for event in first)
    columns = COLUMNS if with_currents else VOLTAGE_COLUMNS
    return csv_lines(columns, (row[: len(columns)] for event in chain(first, events) for row in _rows(event)))


def _rows(event: Measurements) -> Iterator[tuple[object, ...]]:
    phasors = to_columns(event)
    values = np.stack([abs(phasors).round(6), np.angle(phasors, deg=True).round(4)], axis=-1)
    for meter, row in zip(event.meters, values.reshape(len(phasors), -1).tolist(), strict=True):
        yield event.name, meter, *row
