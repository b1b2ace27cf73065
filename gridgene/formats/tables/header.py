"""Finding the column names among title rows, group rows and rows of units."""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass

from gridgene.formats.names import squeezed, unguarded
from gridgene.formats.tables.rows import Sheet

Recognises = Callable[[str], bool]
"""Whether a cell's text is a column name that the caller can use."""

_UNIT = re.compile(r"\[.*\]|\(.*\)|p\.?u\.?|[km]?(v|w|va|var|a)(rms)?|%|-|°|deg|hz|k?m|mi|ft|ohms?|utc", re.I)
_LETTER = re.compile(r"[^\W\d_]")
_TIME = re.compile(r"\d:\d\d|\d[-/.]\d\d?[-/.]\d")
_STAMP = re.compile(r"(?!1899|1900)\d+[-/.]\d\d?[-/.]\d+[T ]\d\d?:\d\d\S*")
_NUMBER = re.compile(r"[+-]?[\d.,]+")
_LABEL = re.compile(r"(units?|descriptions?|formats?|types?|einheit)\W*", re.I)
_FORMAT = re.compile(r"yy|hh|\b(iso|utc|local|clock|format)\b|^date\W*(and )?time$|^timestamp$", re.I)
_PHRASE = re.compile(r"\b(date|time|day|hour|when)\b", re.I)
_CELLS_TO_JUDGE = 60
_LONGEST_NAME = 300


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...]
    row: int  # From 1; 0 where the format states the names.
    rows: int  # Before the data.
    merit: tuple[int, int]


def find_header(sheet: Sheet, recognises: Recognises) -> Header | None:
    """The row with the most usable names; of equals, the one with most words, and then the first."""
    if sheet.names:
        return Header(tuple(map(_name, sheet.names)), 0, 0, (1, 1))
    merits = [_merit(row, recognises) for row in sheet.head]
    if not merits or max(merits) == (0, 0):
        return None
    index = merits.index(max(merits))
    names = [_name(cell) for cell in sheet.head[index]]
    if index:
        names = _under_groups(names, [_name(cell) for cell in sheet.head[index - 1]], recognises)
    rows = index + 1
    below = [_name(cell) for cell in sheet.head[rows]] if rows < len(sheet.head) else []
    if _are_units(below):
        units = below + [""] * len(names)
        names = [_with_unit(name, unit) for name, unit in zip(names, units, strict=False)]
        rows += 1
    while _describes(sheet.head[rows : rows + 1], sheet.head[rows + 1 :]):
        rows += 1
    return Header(tuple(names), index + 1, rows, merits[index])


def _name(cell: str) -> str:
    return unguarded(cell[:_LONGEST_NAME].lstrip("\ufeff"))


def _merit(row: list[str], recognises: Recognises) -> tuple[int, int]:
    words = [_name(cell) for cell in row[:_CELLS_TO_JUDGE] if _LETTER.search(cell)]
    holds_a_time = any(_STAMP.fullmatch(cell[:100].strip()) for cell in row[:_CELLS_TO_JUDGE])
    if holds_a_time or (_are_units(words) and not any(map(recognises, words))):
        return 0, 0
    return sum(map(recognises, words)), len(words)


def _are_units(row: list[str]) -> bool:
    cells = [unicodedata.normalize("NFKC", cell) for cell in row if cell]
    units = sum(bool(_UNIT.fullmatch(cell)) for cell in cells)
    return units > 0 and units >= len(cells) / 2 and not any(re.search(r"\d", cell) for cell in cells)


def _describes(rows: list[list[str]], below: list[list[str]]) -> bool:
    """Whether a row describes the columns: it has a phrase or a format where later rows have times."""
    if not rows or not below:
        return False
    dated = {
        index for row in below for index, cell in enumerate(row[:_CELLS_TO_JUDGE]) if _TIME.search(cell[:100])
    }
    cells = [cell[:_LONGEST_NAME].strip() for index, cell in enumerate(rows[0]) if index in dated]
    has_numbers = any(_NUMBER.fullmatch(cell.strip()) for cell in rows[0][:_CELLS_TO_JUDGE])
    is_labelled = bool(rows[0]) and _LABEL.fullmatch(rows[0][0].strip()) is not None
    is_described = (
        is_labelled or any(map(_FORMAT.search, cells)) or sum(map(bool, map(_PHRASE.search, cells))) > 1
    )
    return bool(cells) and is_described and not has_numbers and not any(map(_TIME.search, cells))


def _with_unit(name: str, unit: str) -> str:
    unit = unit.strip("[]()-")
    return f"{name} [{unit}]" if unit else name


def _under_groups(names: list[str], above: list[str], recognises: Recognises) -> list[str]:
    """Names that repeat take the group above them, as `V` and `P` do under `Bus 1` and `Bus 2`."""
    filled = [squeezed(name) for name in names if name]
    repeats = len(set(filled)) < len(filled) and sum(map(bool, above)) > 1
    joined = []
    group = ""
    for name, cell in zip(names, above + [""] * len(names), strict=False):
        group = cell or group
        if not name:
            joined.append(cell if cell and recognises(cell) else "")
        else:
            joined.append(f"{group} {name}".strip() if repeats and joined else name)
    return joined
