"""Text with separators, read a block at a time."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain, islice
from typing import TextIO

import numpy as np
import polars as pl

from gridgene.errors import InputError
from gridgene.formats import limits
from gridgene.formats.source import Source
from gridgene.formats.tables.rows import BATCH_CELLS, HEAD_ROWS, Rows, Sheet, frame_of
from gridgene.formats.text import detect_encoding, opened

SEPARATORS = ",;\t|"
_BLOCK_CHARACTERS = 1 << 23


def text_sheets(source: Source, encoding: str) -> list[Sheet]:
    with source.open() as file:
        encoding = encoding or detect_encoding(file, source.name)
    with _opened(source, encoding) as text:
        lines = _block(text, limits.LINE_CHARACTERS, source).split("\n", 10 * HEAD_ROWS)[: 10 * HEAD_ROWS]
    if any("\0" in line for line in lines):
        raise InputError("this is not a table; save it as CSV, XLSX or Parquet", file=source.name)
    sheets = []
    rows = source.size * len(lines) // sum(len(line) + 1 for line in lines)
    for separator in SEPARATORS:
        head: list[list[str]] = []
        with suppress(csv.Error):  # The wrong separator; or bad quotes, which reading the body reports.
            head.extend(islice(_records((line + "\n" for line in lines), separator, strict=False), HEAD_ROWS))
        body = partial(_body, source, encoding, separator)
        sheets.append(Sheet("text", head, body, expected_rows=rows, encoding=encoding, separator=separator))
    return sheets


@contextmanager
def _opened(source: Source, encoding: str) -> Iterator[TextIO]:
    with source.open() as file, opened(file, encoding, source.name) as text:
        yield text


def _line(text: TextIO, source: Source) -> str:
    line = text.readline(limits.LINE_CHARACTERS)
    if len(line) == limits.LINE_CHARACTERS:
        raise InputError(f"a line may have at most {limits.LINE_CHARACTERS:,} characters", file=source.name)
    return line


def _block(text: TextIO, size: int, source: Source) -> str:
    return text.read(size) + _line(text, source)


def _records(lines: Iterator[str], separator: str, *, strict: bool) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _body(source: Source, encoding: str, separator: str, skip: int, width: int) -> Iterator[Rows]:
    with _opened(source, encoding) as text:
        lines = iter(lambda: _line(text, source), "")
        done = sum(1 for _ in islice(_records(lines, separator, strict=False), skip))
        while block := _block(text, _BLOCK_CHARACTERS, source):
            if (cells := _split_plain(block, separator, width)) is not None:
                rows = Rows.counted(cells, done + 1)
                count = cells.height
            else:
                rows, count = _split(block, lines, separator, width, done, source)
            done += count
            yield rows


def _split_plain(block: str, separator: str, width: int) -> pl.DataFrame | None:
    """The quick way, for a tidy block with a row to each line. Polars names no row when it fails."""
    lines = block.count("\n") + (not block.endswith("\n"))
    if lines * width > 2 * len(block) or ('"' in block and (' "' in block or block.count('"') % 2)):
        return None
    header = separator.join(map(str, range(width + 1)))  # One more, for a separator that ends each row.
    try:
        cells = pl.read_csv(f"{header}\n{block}".encode(), separator=separator, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None
    return cells.drop(str(width)) if cells[str(width)].null_count() == cells.height == lines else None


def _split(
    block: str, following: Iterator[str], separator: str, width: int, done: int, source: Source
) -> tuple[Rows, int]:
    """The rows that are not empty, and the count of all. Reads on if the block ends inside quotes."""
    lines = io.StringIO(block)
    records = _records(chain(lines, following), separator, strict=True)
    kept = []
    numbers = []
    row = done
    while lines.tell() < len(block):
        row += 1
        try:
            record = next(records)
        except csv.Error as error:
            cause = f"a quotation mark is unpaired or misplaced, or a cell is too long ({error})"
            raise InputError(cause, file=source.name, row=row) from error
        if len(record) > width and "".join(record[width:]).strip():
            cause = f"there are {len(record)} cells under {width} columns; quote any that holds {separator!r}"
            raise InputError(cause, file=source.name, row=row)
        if any(record):
            kept.append(record[:width])
            numbers.append(row)
            if len(kept) * width > 2 * _BLOCK_CHARACTERS + BATCH_CELLS:  # More than the text could hold.
                cause = f"the rows have far fewer cells than the {width:,} columns"
                raise InputError(cause, file=source.name, row=row)
    return Rows(frame_of(kept, width), np.array(numbers, np.int32)), row - done
