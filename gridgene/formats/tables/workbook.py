"""Excel workbooks."""

import re
from collections.abc import Iterator
from functools import partial

import fastexcel
import polars as pl

from gridgene.errors import InputError
from gridgene.formats import limits
from gridgene.formats.source import Source, checked_zip
from gridgene.formats.tables.rows import Rows, Sheet, batch_rows, head_of

_CELL_COLUMN = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]+)\d""")
_CELL_ROW = re.compile(rb"""\sr\s*=\s*["'][A-Za-z]*(\d{1,18})""")


def worksheets(source: Source) -> list[Sheet]:
    _check_extent(source)
    try:
        book = fastexcel.read_excel(source.read())
        loaded = [
            book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in book.sheet_names
        ]
        frames = {sheet.name: sheet.to_polars() for sheet in loaded if sheet.width}
    except fastexcel.FastExcelError as error:
        cause = f"the workbook is damaged ({str(error).splitlines()[0]})"
        raise InputError(cause, file=source.name) from error
    return [
        Sheet("workbook", head_of(cells), partial(_body, cells), name, cells.height)
        for name, cells in frames.items()
    ]


def _check_extent(source: Source) -> None:
    """The library makes room for every cell up to the furthest, so one stray cell could take gigabytes."""
    cells = 0
    with checked_zip(source, limits.WORKBOOK_UNPACKED_BYTES) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError("this is not a table; save it as CSV, XLSX or Parquet", file=source.name)
        for member in archive.infolist():
            height = width = 0
            with archive.open(member) as part:
                block = b""
                while cells + height * width <= limits.WORKBOOK_CELLS and (more := part.read(1 << 22)):
                    block = block[-100:] + more
                    height = max([height, *map(int, set(_CELL_ROW.findall(block)))])
                    width = max([width, *map(_column_number, set(_CELL_COLUMN.findall(block)))])
            cells += height * width
    if cells > limits.WORKBOOK_CELLS:
        cause = f"the sheets span more than {limits.WORKBOOK_CELLS:,} cells; save the table as CSV"
        raise InputError(cause, file=source.name)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(letters.upper()[:-9:-1]))


def _body(cells: pl.DataFrame, skip: int, width: int) -> Iterator[Rows]:
    for start in range(skip, cells.height, batch_rows(width)):
        yield Rows.counted(cells.slice(start, batch_rows(width)), start + 1)
