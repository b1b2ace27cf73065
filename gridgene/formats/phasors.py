"""Phasor tables: a row for each event and meter, with each phase's voltage before and during the event."""

from collections.abc import Iterable, Iterator

import numpy as np

from gridgene.errors import InputError
from gridgene.formats.export import csv_lines
from gridgene.formats.fields import Fields, read_fields
from gridgene.formats.names import folded, quoted
from gridgene.formats.options import DEFAULTS, ReadOptions
from gridgene.formats.source import Source
from gridgene.phasors import Measurements

_PHASORS = tuple(f"{window}v{phase}" for window in ("pre_", "") for phase in "abc")
COLUMNS = ("event", "bus", *(f"{phasor}_{part}" for phasor in _PHASORS for part in ("mag", "ang")))
_WINDOWS = {"pre_": ("pre", "before", "prefault"), "": ("", "during", "fault")}
_PARTS = {"mag": ("mag", "magnitude", "pu", "rms", ""), "ang": ("ang", "angle", "deg", "phase")}
_ALIASES = {"event": "event id, id, case", "bus": "meter, station, node, bus name"} | {
    f"{window}v{phase}_{part}": ",".join(
        name
        for when in whens
        for symbol in "vu"
        for word in words
        for name in (f"{when} {symbol}{phase} {word}", f"{symbol}{phase} {word} {when}")
    )
    for window, whens in _WINDOWS.items()
    for phase in "abc"
    for part, words in _PARTS.items()
}
_VOLTS = {"v": 1, "kv": 1000}
_RADIANS = ("rad", "radian", "radians")


def read_phasors(source: Source, *, options: ReadOptions = DEFAULTS) -> list[Measurements]:
    """The events in the order of their first rows. Magnitudes may be in per unit, volts or kilovolts."""
    fields = read_fields(source, _ALIASES, required=("event", "bus"), options=options)
    if not len(fields):
        raise fields.table.error("the table has no events")
    events, meters = fields.text("event", required=True), fields.text("bus", required=True)
    phasors = _phasors(fields)
    rows: dict[str, dict[str, int]] = {}
    for row, (event, meter) in enumerate(zip(events, meters, strict=True)):
        first = rows.setdefault(event, {}).setdefault(folded(meter), row)
        if first != row and not np.array_equal(phasors[first], phasors[row], equal_nan=True):
            cause = (
                f"event {quoted(event)} has other values for this meter in row {fields.rows.numbers[first]}"
            )
            raise fields.error(row, "bus", cause)
    places = {event: list(by_meter.values()) for event, by_meter in rows.items()}
    return [
        Measurements(tuple(meters[row] for row in at), phasors[at, :3], phasors[at, 3:], name=event)
        for event, at in places.items()
    ]


def _phasors(fields: Fields) -> np.ndarray:
    """(rows, 6). A table may leave out all four columns of a phase."""
    for phase in "abc":
        columns = [column for column in COLUMNS if f"v{phase}_" in column]
        lacking = [column for column in columns if column not in fields]
        if 0 < len(lacking) < len(columns):
            raise fields.table.lacks(", ".join(lacking))
    if not any(column in fields for column in COLUMNS[2:]):
        raise fields.table.lacks(", ".join(COLUMNS[2:]))
    magnitudes, angles = (
        np.column_stack([fields.numbers(f"{phasor}_{part}") for phasor in _PHASORS])
        for part in ("mag", "ang")
    )
    for place, phasor in enumerate(_PHASORS):
        magnitude, angle = magnitudes[:, place], angles[:, place]
        fields.check(f"{phasor}_mag", ~(magnitude < 0), "a magnitude cannot be negative")
        fields.check(f"{phasor}_ang", ~np.isnan(angle) | ~(magnitude > 0), "this magnitude has no angle")
        magnitude *= _VOLTS.get(fields.unit(f"{phasor}_mag"), 1)
        if fields.unit(f"{phasor}_ang") not in _RADIANS:
            angle *= np.pi / 180
    _check_degrees(angles, fields)
    return magnitudes * np.exp(1j * np.nan_to_num(angles))


def _check_degrees(angles: np.ndarray, fields: Fields) -> None:
    """Healthy phases stand a third of a turn apart. Radians read as degrees would stand 2° apart."""
    steps = (angles[:, :3] - np.roll(angles[:, :3], 1, axis=1)).ravel()
    steps = steps[np.isfinite(steps)]
    if len(steps) and np.median(np.cos(steps)) > 0.9 and np.median(abs(steps)) > np.radians(1):
        cause = "the phases are not 120° apart before the events; for radians, end each heading with (rad)"
        raise InputError(cause, file=fields.table.file, field=fields.heading("pre_va_ang"))


def phasor_lines(events: Iterable[Measurements]) -> Iterator[str]:
    """The table as CSV, a line at a time."""
    return csv_lines(COLUMNS, (row for event in events for row in _rows(event)))


def _rows(event: Measurements) -> Iterator[tuple[object, ...]]:
    phasors = np.hstack([event.before, event.during])
    values = np.stack([abs(phasors).round(6), np.angle(phasors, deg=True).round(4)], axis=-1)
    for meter, row in zip(event.meters, values.reshape(len(phasors), -1).tolist(), strict=True):
        yield event.name, meter, *row
