"""Tables of named fields that are read whole: fault logs, network tables, registers and phasors."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from fnmatch import fnmatchcase
from itertools import chain

import numpy as np
import polars as pl

from gridgene.errors import InputError
from gridgene.formats import limits
from gridgene.formats.names import Names, folded, quoted, squeezed, unguarded, without_point
from gridgene.formats.options import DEFAULTS, Column, ReadOptions, Role
from gridgene.formats.phases import find_phase, is_all_three, lettered
from gridgene.formats.source import Source
from gridgene.formats.tables.clock import Clock
from gridgene.formats.tables.numbers import Numbers, find_flag, is_marker
from gridgene.formats.tables.rows import HEAD_ROWS, Rows, frame_of
from gridgene.formats.tables.stamps import UNREAD
from gridgene.formats.tables.table import Table, choose_table, sheets_of
from gridgene.readings import BETWEEN_PHASES, EPOCH, MICROSECOND

_BRACKETS = re.compile(r"[\[(]([^\[\]()]*)[\])]\s*$")
_ZONE_SUFFIX = re.compile(r"(?<=.)(utc|gmt|local)$")
_EXPONENT = re.compile(r"\d([.,]\d{1,15})?[eE]\+?0{0,2}\d")
_COUNT = re.compile(r"([1-9]\d{0,2}(?:[., ']\d{3}){1,2}|\d{1,9})(?:[.,]0+)?")


class Vocabulary:
    """Each field's other names, separated by commas, the better ones first. Case and punctuation are free.

    In a name, `*` stands for any letters.
    """

    def __init__(self, aliases: Mapping[str, str], options: ReadOptions = DEFAULTS) -> None:
        self._chosen = {folded(column.name): column.role for column in options.columns}
        self._fields = {
            squeezed(alias): (field, rank)
            for field, others in aliases.items()
            for rank, alias in enumerate([field, *others.split(",")])
            if alias.strip() and "*" not in alias
        }
        self._patterns = {
            alias.replace(" ", ""): (field, rank)
            for field, others in aliases.items()
            for rank, alias in enumerate(others.split(","), 1)
            if "*" in alias
        }
        for column in options.columns:
            if column.role not in (*aliases, Role.IGNORED):
                cause = f"{quoted(column.role)} is none of {', '.join(aliases)}"
                raise InputError(cause, field="columns")

    def match(self, name: str) -> tuple[str, int] | None:
        """The field that a column holds, and how far down its names this one comes."""
        if chosen := self._chosen.get(folded(name)):
            return None if chosen == Role.IGNORED else (chosen, -1)
        bare = squeezed(_BRACKETS.sub("", folded(name)))
        spellings = squeezed(name), bare, _ZONE_SUFFIX.sub("", bare)
        exact = (self._fields[spelling] for spelling in spellings if spelling in self._fields)
        loose = (match for pattern, match in self._patterns.items() if fnmatchcase(spellings[-1], pattern))
        return next(chain(exact, loose), None)

    def recognises(self, name: str) -> bool:
        return self.match(name) is not None

    def fields_in(self, names: Iterable[str]) -> set[str]:
        return {match[0] for name in names if (match := self.match(name))}

    def column_indices(self, table: Table) -> dict[str, int]:
        best: dict[str, tuple[int, int]] = {}
        for index, name in enumerate(table.columns):
            if match := self.match(name):
                field, rank = match
                if field in best and best[field][0] == rank:
                    cause = (
                        f"both {quoted(table.columns[best[field][1]])} and {quoted(name)} could be {field}"
                    )
                    raise table.error(cause, row=table.header.row or None, field="columns")
                best[field] = min(best.get(field, (rank, index)), (rank, index))
        return {field: index for field, (_, index) in best.items()}


class Fields:
    """A table's columns by field. A field that the table lacks reads as empty cells."""

    def __init__(self, table: Table, column_indices: dict[str, int], options: ReadOptions) -> None:
        self.table = table
        self.column_indices = column_indices
        self.options = options
        batches = list(table.batches(limits.LIST_ROWS, limits.LIST_CELLS))
        batches = batches or [Rows.counted(frame_of([], len(table.columns)), 1)]
        self.rows = Rows(pl.concat(b.cells for b in batches), np.concatenate([b.numbers for b in batches]))
        self._numbers = Numbers(table, options)

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, field: str) -> bool:
        return field in self.column_indices

    @property
    def columns(self) -> tuple[Column, ...]:
        fields = {index: field for field, index in self.column_indices.items()}
        return tuple(Column(name, fields.get(at, Role.IGNORED)) for at, name in enumerate(self.table.columns))

    def heading(self, field: str) -> str:
        return self.table.columns[self.column_indices[field]] if field in self else field

    def unit(self, field: str) -> str:
        """What the heading has in brackets, in lower case."""
        match = _BRACKETS.search(unicodedata.normalize("NFKC", self.heading(field)))
        return squeezed(match[1]) if match else ""

    def error(self, index: int, field: str, cause: str) -> InputError:
        return self.table.error(cause, row=self.rows.numbers[index], field=self.heading(field))

    def text(self, field: str, *, required: bool = False) -> list[str]:
        texts = (
            list(map(unguarded, self.rows.text(self.column_indices[field])))
            if field in self
            else [""] * len(self)
        )
        if required and "" in texts:
            raise self.error(texts.index(""), field, "this cell is empty")
        return texts

    def identifiers(self, field: str, *, required: bool = True) -> list[str]:
        """Texts that differ from row to row by more than letter case."""
        texts = self.text(field, required=required)
        if all(without_point(text) != text for text in texts):
            texts = list(map(without_point, texts))
        seen: dict[str, int] = {}
        for index, text in enumerate(texts):
            if text and (first := seen.setdefault(folded(text), index)) != index:
                raise self.error(index, field, f"{quoted(text)} is in row {self.rows.numbers[first]} as well")
        return texts

    def names(self, field: str, known: Names) -> list[str]:
        """Each cell as `known` spells it."""
        found = []
        for index, text in enumerate(self.text(field, required=True)):
            if (name := known.find(text)) is None:
                raise self.error(index, field, known.unknown(text))
            found.append(name)
        return found

    def numbers(self, field: str, *, required: bool = False) -> np.ndarray:
        """float64, NaN where missing."""
        values = np.full(len(self), np.nan)
        if field in self:
            unit = self.unit(field) or field.rpartition("_")[2]
            values = self._numbers.read(self.rows, self.column_indices[field], unit)
        if required:
            self.check(field, ~np.isnan(values), "a number is needed here")
        return values

    def counts(self, field: str) -> list[int | None]:
        """Whole numbers, in which a mark before three digits can only group thousands."""
        counts: list[int | None] = []
        for index, text in enumerate(self.text(field)):
            match = _COUNT.fullmatch(folded(text))
            if _EXPONENT.fullmatch(text) and (number := Decimal(text.replace(",", "."))) == int(number):
                match = _COUNT.fullmatch(str(int(number)))
            if not match and not is_marker(text):
                raise self.error(index, field, f"{quoted(text)} is not a whole number, zero or more")
            counts.append(int(re.sub(r"\D", "", match[1])) if match else None)
        return counts

    def check(self, field: str, good: np.ndarray, cause: str) -> None:
        if not good.all():
            raise self.error(int(np.argmin(good)), field, cause)

    def phases(self, field: str, *, strict: bool = False) -> list[str]:
        """`A`, `B`, `C` or a pair of them in that order; empty for all three, and for other text."""
        texts = self.text(field)
        named = ["" if is_all_three(text) or is_marker(text) else _listed_phase(text) for text in texts]
        if strict and None in named:
            index = named.index(None)
            raise self.error(index, field, f"{quoted(texts[index])} is not a phase such as A, L2, AB or ABC")
        letters = lettered(filter(None, named))
        return ["".join(sorted(letters[phase])) if phase else "" for phase in named]

    def flags(self, field: str, *, default: bool) -> list[bool]:
        flags = []
        for index, text in enumerate(self.text(field)):
            flag = find_flag(text)
            if text and flag is None:
                raise self.error(index, field, f"{quoted(text)} is neither yes (1) nor no (0)")
            flags.append(default if flag is None else flag)
        return flags

    def holds(self, field: str, pattern: re.Pattern[str]) -> bool:
        """Whether most of its cells that are not empty fit the pattern."""
        texts = [text[:100] for text in self.text(field) if text][:HEAD_ROWS]
        return sum(bool(pattern.fullmatch(text)) for text in texts) > len(texts) / 2

    def times(self, *fields: str, required: bool = False, dated: Sequence[str] = ()) -> list[datetime | None]:
        """From one field, or a date and a time of day. The `dated` fields show the order of day and month."""
        column_indices = [self.column_indices[field] for field in fields if field in self]
        if not column_indices or not len(self):
            return [None] * len(self)
        others = [self.column_indices[field] for field in dated if field in self]
        clock = Clock(self.table, column_indices, self.options, others)
        times = np.full(len(self), UNREAD)
        # A date alone, such as that of an outage which has not ended, is no time.
        is_given = np.array([required or not is_marker(text) for text in self.rows.text(column_indices[-1])])
        if is_given.any():
            given = clock.read(self.rows[is_given], required=required)
            clock.settle(given)
            times[is_given] = given
        return [None if time == UNREAD else EPOCH + time * MICROSECOND for time in times.tolist()]


def _listed_phase(text: str) -> str | None:
    """In a column of phases, `12` can only be L1 and L2, and `BCG` is B and C."""
    text = squeezed(without_point(text))
    phase = find_phase(f"l{text}" if text.isdigit() else text) or find_phase(text.rstrip("gn"))
    return None if phase == BETWEEN_PHASES else phase


def read_fields(
    source: Source,
    aliases: Mapping[str, str],
    *,
    required: Sequence[str] = (),
    options: ReadOptions = DEFAULTS,
) -> Fields:
    """See `Vocabulary` for `aliases`."""
    vocabulary = Vocabulary(aliases, options)
    table = choose_table(source.name, sheets_of(source, options), vocabulary.recognises)
    return fields_of(table, vocabulary, required, options)


def fields_of(table: Table, vocabulary: Vocabulary, required: Sequence[str], options: ReadOptions) -> Fields:
    column_indices = vocabulary.column_indices(table)
    if lacking := [field for field in required if field not in column_indices]:
        raise table.lacks(", ".join(lacking))
    return Fields(table, column_indices, options)
