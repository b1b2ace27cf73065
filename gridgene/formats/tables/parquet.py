"""Parquet files. PyArrow reads them, because polars ends the whole process on some damaged pages."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from gridgene.errors import InputError
from gridgene.formats import limits
from gridgene.formats.source import Source, check_size
from gridgene.formats.tables.rows import HEAD_ROWS, Rows, Sheet, batch_rows, check_width, head_of

_BUFFER_BYTES = 1 << 20  # Without a buffer, each column's whole chunk is read at once.


def parquet_sheet(source: Source) -> Sheet:
    with _reading(source), source.open() as file:
        parquet = pq.ParquetFile(file)
        _check_sizes(parquet.metadata, source)
        fields = [field for field in parquet.schema_arrow if _is_plain(field.type)]
        count = parquet.metadata.num_rows
    names = tuple(field.name for field in fields)
    if not names or len(set(names)) < len(names):
        raise InputError("each column needs a name of its own, and plain values", file=source.name)
    texts = [field.name for field in fields if _is_text(field.type)]
    head = next((head_of(rows.cells) for rows in _batches(source, names, texts, HEAD_ROWS)), [])
    body = partial(_body, source, names, texts)
    return Sheet("parquet", head, body, expected_rows=count, names=names)


def _is_text(kind: pa.DataType) -> bool:
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def _is_plain(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return _is_plain(kind.value_type)
    is_number = pa.types.is_primitive(kind) or pa.types.is_decimal(kind) or pa.types.is_null(kind)
    return _is_text(kind) or (is_number and not pa.types.is_duration(kind))


def _check_sizes(metadata: pq.FileMetaData, source: Source) -> None:
    check_width(metadata.num_columns, source.name)
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    unpacked = sum(group.total_byte_size for group in groups)
    check_size(unpacked, limits.PARQUET_UNPACKED_BYTES, "it unpacks to", source.name)
    if (cells := sum(group.num_rows for group in groups) * metadata.num_columns) > limits.HISTORY_CELLS:
        cause = f"there are {cells:,} cells, and the limit is {limits.HISTORY_CELLS:,}; split the file"
        raise InputError(cause, file=source.name)


@contextmanager
def _reading(source: Source) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (
        pa.ArrowException,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        OSError,
        ValueError,
    ) as error:
        raise InputError("the Parquet file is damaged or cut short", file=source.name) from error


def _body(source: Source, names: tuple[str, ...], texts: list[str], skip: int, width: int) -> Iterator[Rows]:
    return _batches(source, names, texts, batch_rows(width))


def _batches(source: Source, names: tuple[str, ...], texts: list[str], size: int) -> Iterator[Rows]:
    first = 1
    with _reading(source), source.open() as file:
        # As a dictionary, a text takes its room once however often it repeats.
        parquet = pq.ParquetFile(file, read_dictionary=texts, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        for batch in parquet.iter_batches(size, columns=list(names), use_threads=False):
            batch.validate(full=True)
            columns = (_series(column).alias(str(index)) for index, column in enumerate(batch.columns))
            yield Rows.counted(pl.DataFrame(list(columns)), first)
            first += batch.num_rows
        if first - 1 != parquet.metadata.num_rows:
            raise ValueError("rows are missing")


def _series(column: pa.Array) -> pl.Series:
    if pa.types.is_dictionary(column.type):
        return pl.Series(column.dictionary).gather(pl.Series(column.indices))
    return pl.Series(column)
