"""Cells, and the numbers of the rows that they stand in."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
import polars as pl

from gridgene.errors import InputError
from gridgene.formats import limits

HEAD_ROWS = 60  # The header is looked for in these.
BATCH_CELLS = 2_000_000


@dataclass(frozen=True)
class Rows:
    """Columns go by their index. A cell is text or null, except that Parquet keeps its numbers and times."""

    cells: pl.DataFrame
    numbers: np.ndarray  # (rows,) as a spreadsheet counts them

    @classmethod
    def counted(cls, cells: pl.DataFrame, first: int) -> "Rows":
        return cls(cells, np.arange(first, first + cells.height, dtype=np.int32))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, kept: np.ndarray) -> "Rows":
        return self if kept.all() else Rows(self.cells.filter(kept), self.numbers[kept])

    def column(self, index: int) -> pl.Series:
        return self.cells.to_series(index)

    def text(self, index: int) -> pl.Series:
        """Trimmed, and empty where there is nothing."""
        return self.column(index).cast(pl.String).str.strip_chars().fill_null("")

    def without_blanks(self) -> "Rows":
        first = self.column(0)  # Most rows prove themselves by their first cell.
        if first.dtype == pl.String and not first.has_nulls() and ((first >= "!") & (first < "~")).all():
            return self
        blank = np.array(_blank(self.cells[:, :1]))
        if blank.any():
            blank[blank.copy()] = _blank(self.cells.filter(blank))
        return self[~blank]


def _blank(cells: pl.DataFrame) -> np.ndarray:
    texts = pl.col(pl.String)
    trimmed = cells.with_columns(texts.str.strip_chars().replace("", None))
    return trimmed.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()


@dataclass(frozen=True)
class Sheet:
    """One way to see a file as a grid of cells: a worksheet, or a text split at one separator."""

    format: str
    head: list[list[str]]
    body: Callable[[int, int], Iterator[Rows]]  # Takes the number of rows to skip, and the width.
    name: str = ""
    expected_rows: int = 1  # Roughly, for showing progress.
    encoding: str = ""
    separator: str = ""
    names: tuple[str, ...] = ()  # Of the columns, where the format states them.


def frame_of(records: Sequence[Sequence[str | None]], width: int) -> pl.DataFrame:
    columns = list(zip_longest(*records))[:width]
    columns += [(None,) * len(records)] * (width - len(columns))
    return pl.DataFrame([pl.Series(str(index), cells, pl.String) for index, cells in enumerate(columns)])


def head_of(cells: pl.DataFrame) -> list[list[str]]:
    return [list(row) for row in cells.head(HEAD_ROWS).select(pl.all().cast(pl.String).fill_null("")).rows()]


def batch_rows(width: int) -> int:
    return max(1, BATCH_CELLS // max(width, 8))


def distinct(column: pl.Series) -> tuple[pl.Series, np.ndarray]:
    """The different texts in order of appearance, and each cell's index among them."""
    text = column.cast(pl.String).fill_null("")
    # Exports are often sorted by meter or by time, and then few cells differ from the one above.
    starts = np.flatnonzero(text.ne_missing(text.shift()).to_numpy())
    heads = text if len(starts) == len(text) else text.gather(starts)
    values = heads.unique(maintain_order=True)
    codes = heads.cast(pl.Enum(values)).to_physical().to_numpy().astype(np.int32)
    return values, np.repeat(codes, np.diff(starts, append=len(text)))


def check_width(width: int, file: str) -> None:
    if width > limits.COLUMNS:
        raise InputError(f"there are {width:,} columns, and the limit is {limits.COLUMNS:,}", file=file)
