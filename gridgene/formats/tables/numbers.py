"""Numbers as people and historians write them."""

import re
from collections import Counter

import numpy as np
import polars as pl

from gridgene.errors import InputError
from gridgene.formats.names import folded, quoted, squeezed
from gridgene.formats.options import ReadOptions
from gridgene.formats.tables.rows import Rows, distinct
from gridgene.formats.tables.table import Table

EMPTY = "(empty)"
# What spreadsheets, databases and historians put where they have no value, without spaces or signs.
_MARKERS = re.compile(
    r"|na|nan|nat|null|none|nil|missing|invalid|unknown|error|err|nodata|novalue|noresult|nosample|offline"
    r"|value|div0|ref|num|name|nv|bad(input|data|total|quality|value)?|(io)?timeout|comm(fail|failure|error)"
    r"|calc(failed|off)|scan(off|timeout)|shutdown|intfshut|ptcreated|configure|notconnect(ed)?|arcoffline"
    r"|(over|under)range|outofserv(ice)?|failed|unitdown|\d*nogooddataforcalculation"
)
_GROUPED = {mark: rf"[+-]?[1-9]\d{{0,2}}(\{other}\d{{3}})+(\{mark}\d*)?" for mark, other in (".,", ",.")}
_UNSURE = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_FLAGS = {
    **dict.fromkeys(("1", "true", "t", "yes", "y", "x", "on", "closed", "close"), True),
    **dict.fromkeys(("0", "false", "f", "no", "n", "off", "open", "opened"), False),
}


def find_flag(text: str) -> bool | None:
    """Yes or closed, no or open, or neither."""
    return _FLAGS.get(re.sub(r"[.,]0*$", "", folded(text)))


def is_marker(text: str) -> bool:
    return bool(_MARKERS.fullmatch(squeezed(text)))


class Numbers:
    """Reads the numbers of one table, and counts the markers that stand in for them."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.table = table
        self.decimal = options.decimal or _decimal_mark(table)
        self.missing: Counter[str] = Counter()
        self._own_markers = {folded(marker) for marker in options.missing}
        self._sentinels = (
            pl.Series(options.missing, dtype=pl.String).cast(pl.Float64, strict=False).to_numpy()
        )

    def read(
        self, rows: Rows, column_index: int, unit: str = "", *, states: np.ndarray | bool = False
    ) -> np.ndarray:
        """float64, NaN where missing. A cell may repeat the column's `unit`.

        `states` marks the rows, or all, in which `closed` and `open` are 1 and 0.
        """
        column = rows.column(column_index)
        if np.any(states) and not column.dtype.is_numeric():
            column = column.cast(pl.String)
            flags = column.str.strip_chars().str.to_lowercase().replace_strict(_FLAGS, default=None)
            is_state = flags.is_not_null() & pl.Series(np.broadcast_to(states, len(rows)))
            column = flags.cast(pl.Int8).cast(pl.String).zip_with(is_state, column)
        if self.table.storage.separator == ";" and not self.decimal:
            # Where semicolons separate, a point may well group thousands.
            for index in column.str.contains(rf"^\s*{_UNSURE.pattern}\s*$").arg_true().head(1):
                raise self._which_mark(column[index], rows.numbers[index], column_index)
        if self.table.storage.format == "text":
            values = self._plain(column).to_numpy(writable=True)
        else:  # Numbers stored as numbers have a point, whatever those stored as text have.
            column = column if column.dtype.is_numeric() else column.cast(pl.String)
            values = column.cast(pl.Float64, strict=False).to_numpy(writable=True)
        odd = ~np.isfinite(values)
        if column.has_nulls():
            self.missing[EMPTY] += column.null_count()
            is_only_empty = np.count_nonzero(odd) == column.null_count()
            odd &= False if is_only_empty else column.is_not_null().to_numpy()
        if len(self._sentinels):
            odd |= np.isin(values, self._sentinels)
        if odd.any():
            values[odd] = self._read_odd(column.filter(odd), rows.numbers[odd], column_index, unit)
        return values

    def _plain(self, text: pl.Series) -> pl.Series:
        if self.decimal == ",":
            text = text.str.replace_many([",", "."], [".", "?"])
        return text.cast(pl.Float64, strict=False)

    def _read_odd(self, cells: pl.Series, row_numbers: np.ndarray, index: int, unit: str) -> np.ndarray:
        texts, codes = distinct(cells)
        values = self._plain(self._tidied(texts, unit)).to_numpy(writable=True)
        values[np.isin(values, self._sentinels)] = np.nan
        counts = np.bincount(codes)
        for code in np.flatnonzero(~np.isfinite(values)):
            text = texts[int(code)].strip()
            if np.isinf(values[code]) or not self._is_missing(text):
                row = row_numbers[np.argmax(codes == code)]
                name = self.table.columns[index]
                if not self.decimal and re.fullmatch(r"[+-]?\d+,\d+", text):
                    raise self._which_mark(text, row, index)
                raise self.table.error(f"{quoted(text)} is not a number", row=row, field=name)
            self.missing[text[:40] or EMPTY] += int(counts[code])
        return values[codes]

    def _which_mark(self, text: str, row: np.integer, index: int) -> InputError:
        cause = (
            f"{quoted(text)} under {quoted(self.table.columns[index])} reads two ways; give the decimal mark"
        )
        return self.table.error(cause, row=row, field="decimal")

    def _is_missing(self, text: str) -> bool:
        sentinel = self._plain(pl.Series([text])).to_numpy()[0] in self._sentinels
        return sentinel or folded(text) in self._own_markers or is_marker(text)

    def _tidied(self, texts: pl.Series, unit: str) -> pl.Series:
        cell = pl.first().str.normalize("NFKC").str.strip_chars().str.replace("−", "-", literal=True)
        if unit:
            cell = cell.str.replace(rf"(?i)(\d)\s*{pl.escape_regex(unit)}$", "${1}")
        cell = cell.str.replace(r"^\(([\d., ]+)\)$|^([\d., ]+)-$", "-${1}${2}")
        spaced = cell.str.contains(r"^[+-]?\d{1,3}([ '’]\d{3})+([.,]\d*)?$")
        cell = pl.when(spaced).then(cell.str.replace_all("[ '’]", "")).otherwise(cell)
        if self.decimal:
            grouped = cell.str.contains(f"^{_GROUPED[self.decimal]}$")
            bare = cell.str.replace_all("," if self.decimal == "." else ".", "", literal=True)
            cell = pl.when(grouped).then(bare).otherwise(cell)
        return texts.to_frame().select(cell).to_series()


def _decimal_mark(table: Table) -> str:
    """By the first rows. `1,234` and `1.234` prove nothing; empty if there is nothing else."""
    cells = [re.sub(r"\s", "", cell) for row in table.head for cell in row[:200] if len(cell) < 40]
    if table.storage.format != "text":
        cells = [cell for cell in cells if "," in cell]
    sure = [cell for cell in cells if not _UNSURE.fullmatch(cell)]
    votes = {
        mark: sum(bool(re.fullmatch(rf"[+-]?\d*\{mark}\d+([eE][+-]?\d+)?|{grouped}", cell)) for cell in sure)
        for mark, grouped in _GROUPED.items()
    }
    if votes["."] != votes[","]:
        return max(votes, key=votes.__getitem__)
    # Spreadsheets separate with semicolons where the comma is the decimal mark.
    marks = {cell[-4] for cell in cells if _UNSURE.fullmatch(cell)}
    return "," if table.storage.separator == ";" and marks == {","} else ""
