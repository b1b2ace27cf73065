"""Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import polars as pl

from gridgene.errors import InputError
from gridgene.formats import limits
from gridgene.formats.source import Source, check_size
from gridgene.formats.tables.parquet_sizes import stated_sizes
from gridgene.formats.tables.rows import HEAD_ROWS, Rows, Sheet, batch_rows, check_width, head_of


def parquet_sheet(source: Source) -> Sheet:
    with _reading(source):
        _check_sizes(source)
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


def _check_sizes(source: Source) -> None:
    with source.open() as file:
        try:
            cells, unpacked = stated_sizes(file)
        except (StopIteration, LookupError, TypeError, ValueError, OverflowError, RecursionError) as error:
            raise _damaged(source) from error
    check_size(unpacked, limits.PARQUET_UNPACKED_BYTES, "it unpacks to", source.name)
    if cells > limits.HISTORY_CELLS:
        cause = f"there are {cells:,} cells, and the limit is {limits.HISTORY_CELLS:,}; split the file"
        raise InputError(cause, file=source.name)
