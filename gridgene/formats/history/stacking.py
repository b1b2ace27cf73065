"""Tables whose rows hold several times, restacked to a row for each time.

A historian's export may give each tag a time column of its own. A meter export may have a row for each day,
and a column for each interval.
"""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from gridgene.formats import limits
from gridgene.formats.history.headings import KEYS
from gridgene.formats.history.quality import quality_subject
from gridgene.formats.history.units import MEASURES
from gridgene.formats.names import folded, quoted, squeezed
from gridgene.formats.options import Column, Role
from gridgene.formats.tables.clock import DATE_AND_TIME
from gridgene.formats.tables.rows import HEAD_ROWS, Rows, Sheet, frame_of, head_of
from gridgene.formats.tables.table import Table

_INTERVAL = re.compile(r"(?:1899-12-31 |1900-01-01 )?(\d{1,2}):(\d\d)(?::00)?")
_OTHER_TIME = re.compile(r"max|min|peak|end|updat|creat|receiv|modif|insert|install|export|utc|local", re.I)
_MIN_INTERVALS = 24


@dataclass(frozen=True)
class _Stack:
    names: tuple[str, ...]
    layers: list[list[pl.Expr]]  # for each time in a row, the cells of its own row


def restacked(table: Table, columns: Sequence[Column], chosen: Sequence[str]) -> Table:
    """The table itself, if each of its rows has one time.

    Args:
        table: The table as it stands in the file.
        columns: What each of its columns seems to hold.
        chosen: The folded names of those whose roles the user gave.
    """
    stack = _by_own_times(table, columns, chosen) or _by_intervals(table, columns, chosen)
    if stack is None:
        return table
    first = Rows.counted(frame_of(table.head, len(table.columns)), 1)
    head = head_of(_stacked(first, stack).cells)[:HEAD_ROWS]
    storage = table.storage
    sheet = Sheet(
        storage.format,
        head,
        partial(_body, table, stack),
        storage.sheet,
        table.expected_rows,
        storage.encoding,
        storage.separator,
    )
    return Table(table.file, sheet, replace(table.header, names=stack.names, rows=0))


def _cell(index: int) -> pl.Expr:
    return pl.nth(index).cast(pl.String)


def _by_own_times(table: Table, columns: Sequence[Column], chosen: Sequence[str]) -> _Stack | None:
    """Each value takes the time to its left, or to its right where the first value has none to its left."""
    counts = Counter(table.columns)
    times = [
        index
        for index, column in enumerate(columns)
        if column.role == Role.TIME
        or (column.role != Role.DATE and folded(column.name) not in chosen and _is_time(table, index, counts))
    ]
    measures = {index for index, column in enumerate(columns) if column.role in MEASURES or _is_value(column)}
    values = sorted(measures.difference(times))
    is_after = bool(times and values) and values[0] < times[0]
    owners = {index: _beside(times, index, is_after=is_after) for index in values}
    if len(set(owners.values()) - {None}) < 2:
        return None
    if None in owners.values() or any(column.role in (Role.DATE, Role.METER) for column in columns):
        cause = f"{quoted(table.columns[times[1]])}, column {times[1] + 1}, is a second time; ignore one"
        raise table.error(cause, field="columns")
    tags = [
        index for index, column in enumerate(columns) if (KEYS.match(column.name) or ("",))[0] == Role.TAG
    ]
    layers = []
    for index, time in owners.items():
        assert time is not None
        own_tag = _beside(tags, index) if _is_value(columns[index]) else None
        tag = pl.lit(table.columns[index]) if own_tag is None else _cell(own_tag)
        has_quality = index + 1 < len(columns) and quality_subject(table.columns[index + 1]) is not None
        layers.append([_cell(time), tag, _cell(index + 1) if has_quality else pl.lit(""), _cell(index)])
    return _Stack((_time_heading(table.columns[times[0]]), "tag", "quality", "value"), layers)


def _time_heading(name: str) -> str:
    """One that is known for a time, and names the same zone."""
    return name if KEYS.recognises(name) else f"time ({name})"


def _is_value(column: Column) -> bool:
    return squeezed(column.name) == Role.VALUE


def _is_time(table: Table, index: int, counts: Counter[str]) -> bool:
    """By a heading that repeats, or by its cells. The time of a peak or of an update is not a reading's."""
    name = table.columns[index]
    if counts[name] > 1 and (match := KEYS.match(name)) and match[0] == Role.TIME:
        return True
    return table.holds(index, DATE_AND_TIME) and not _OTHER_TIME.search(name)


def _beside(indices: list[int], index: int, *, is_after: bool = False) -> int | None:
    """The nearest of the rising `indices` before `index`, or after it."""
    position = bisect(indices, index) - (0 if is_after else 1)
    return indices[position] if 0 <= position < len(indices) else None


def _by_intervals(table: Table, columns: Sequence[Column], chosen: Sequence[str]) -> _Stack | None:
    """Headings from `00:00` give the start of each interval; those up to `24:00` give its end."""
    clocks = {index: _INTERVAL.fullmatch(name) for index, name in enumerate(table.columns)}
    minutes = {index: int(clock[1]) * 60 + int(clock[2]) for index, clock in clocks.items() if clock}
    if len(minutes) < _MIN_INTERVALS:
        return None
    if Role.VALUE not in chosen and not any(column.role in (Role.TAG, Role.UNIT) for column in columns):
        cause = "each interval has a column; say what they hold, as in value=energy,kWh"
        raise table.error(cause, field="columns")
    first = next(iter(minutes.values()))
    starts = {index: (minute - first) % (24 * 60) for index, minute in minutes.items()}
    labels = [
        at for at, one in enumerate(columns) if at not in starts and one.role not in (*MEASURES, Role.VALUE)
    ]
    layers = [
        [*map(_cell, labels), pl.lit(f"{start // 60:02}:{start % 60:02}"), _cell(index)]
        for index, start in starts.items()
    ]
    return _Stack((*(table.columns[index] for index in labels), "time", "value"), layers)


def _stacked(rows: Rows, stack: _Stack) -> Rows:
    """In the order of the file, and without the cells that have no value."""
    numbered = rows.cells.with_columns(row=rows.numbers)
    layers = (
        numbered.select(*(cell.alias(f"cell {index}") for index, cell in enumerate(layer)), "row")
        for layer in stack.layers
    )
    has_value = pl.nth(len(stack.names) - 1).str.strip_chars() != ""
    cells = pl.concat(layers).filter(has_value).sort("row", maintain_order=True)
    return Rows(cells.drop("row"), np.asarray(cells["row"]))


def _body(table: Table, stack: _Stack, skip: int, width: int) -> Iterator[Rows]:
    return (_stacked(rows, stack) for rows in table.batches(limits.HISTORY_ROWS, limits.HISTORY_CELLS))
