"""Parquet files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import polars as pl

from gridgene.errors import InputError
from gridgene.formats import limits
from gridgene.formats.source import Source, check_size
from gridgene.formats.tables.rows import HEAD_ROWS, Rows, Sheet, batch_rows, check_width, head_of

_FOOTER_BYTES = 64 * limits.MEGABYTE
# Field numbers in parquet.thrift: FileMetaData, RowGroup, ColumnChunk and ColumnMetaData.
_ROW_GROUPS, _COLUMNS, _META_DATA, _NUM_VALUES, _UNCOMPRESSED_SIZE = 4, 1, 3, 5, 6


def parquet_sheet(source: Source) -> Sheet:
    with _reading(source):
        _check_footer(source)
        scan = pl.scan_parquet(source.content, glob=False, hive_partitioning=False)
        schema = scan.collect_schema()
        check_width(len(schema), source.name)
        names = tuple(name for name, kind in schema.items() if _is_plain(kind))
        scan = scan.select(pl.nth(place) for place, kind in enumerate(schema.dtypes()) if _is_plain(kind))
        head, rows = head_of(scan.head(HEAD_ROWS).collect()), scan.select(pl.len()).collect().item()
        return Sheet("parquet", head, partial(_body, source, scan), expected_rows=rows, names=names)


def _is_plain(kind: pl.DataType) -> bool:
    return not kind.is_nested() and kind not in (pl.Binary, pl.Duration, pl.Object)


@contextmanager
def _reading(source: Source) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise _damaged(source) from error


def _damaged(source: Source) -> InputError:
    return InputError("the Parquet file is damaged or cut short", file=source.name)


def _body(source: Source, scan: pl.LazyFrame, skip: int, width: int) -> Iterator[Rows]:
    first = 1
    with _reading(source):
        for cells in scan.collect_batches(chunk_size=batch_rows(width), lazy=True):
            yield Rows.counted(cells, first)
            first += cells.height


def _check_footer(source: Source) -> None:
    """Refuses by the sizes that the footer states, which Polars does not show."""
    with source.open() as file:
        file.seek(-8, io.SEEK_END)
        length = int.from_bytes(file.read(4), "little")
        if file.read() != b"PAR1" or length > min(_FOOTER_BYTES, source.size - 12):
            raise _damaged(source)
        file.seek(-8 - length, io.SEEK_END)
        footer = iter(file.read(length))
    try:
        groups = _thrift(footer, _STRUCT)[_ROW_GROUPS]
        chunks = [column[_META_DATA] for group in groups for column in group[_COLUMNS]]
        unpacked = sum(abs(chunk[_UNCOMPRESSED_SIZE]) for chunk in chunks)
        cells = sum(abs(chunk[_NUM_VALUES]) for chunk in chunks)
    except (StopIteration, LookupError, TypeError, ValueError, RecursionError) as error:
        raise _damaged(source) from error
    check_size(unpacked, limits.PARQUET_UNPACKED_BYTES, "it unpacks to", source.name)
    if cells > limits.HISTORY_CELLS:
        cause = f"there are {cells:,} cells, and the limit is {limits.HISTORY_CELLS:,}; split the file"
        raise InputError(cause, file=source.name)


_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT = range(1, 13)


def _thrift(data: Iterator[int], kind: int) -> Any:
    """One value in Thrift's compact protocol. Integers, lists and structs are kept, the rest passed over."""
    if kind in (_I16, _I32, _I64):
        zigzag = _varint(data)
        return (zigzag >> 1) ^ -(zigzag & 1)
    if kind in (_LIST, _SET):
        size, element = divmod(next(data), 16)
        return [_thrift(data, element) for _ in range(_varint(data) if size == 15 else size)]
    if kind == _STRUCT:
        fields, number = {}, 0
        while header := next(data):
            step, element = divmod(header, 16)
            number = number + step if step else _thrift(data, _I16)
            fields[number] = None if element in (_TRUE, _FALSE) else _thrift(data, element)
        return fields
    for _ in range(_varint(data) if kind == _BINARY else {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}[kind]):
        next(data)
    return None


def _varint(data: Iterator[int]) -> int:
    value = 0
    for shift in range(0, 70, 7):
        byte = next(data)
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
    raise ValueError("an integer of more than 64 bits")
