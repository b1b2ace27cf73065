"""The sizes that a Parquet file states, checked against each other.

Polars neither shows them nor doubts them: it reserves what a damaged header asks for, and aborts.
"""

import io
from collections.abc import Iterator
from typing import Any, BinaryIO

from gridgene.formats import limits

_FOOTER_BYTES = 64 * limits.MEGABYTE
# Field numbers in parquet.thrift.
_ROWS, _ROW_GROUPS = 3, 4  # FileMetaData; a RowGroup has its rows at 3 too.
_COLUMNS, _META_DATA = 1, 3  # RowGroup, ColumnChunk
_VALUES, _CHUNK_BYTES, _DATA_OFFSET, _DICTIONARY_OFFSET = 5, 7, 9, 11  # ColumnMetaData
_UNPACKED_BYTES, _PACKED_BYTES, _DATA, _DICTIONARY, _DATA_V2 = 2, 3, 5, 7, 8  # PageHeader
_PAGE_VALUES = 1
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _SET, _MAP, _STRUCT = range(1, 13)


def stated_sizes(file: BinaryIO) -> tuple[int, int]:
    """The number of cells and of unpacked bytes. A damaged file raises one of Python's own errors."""
    end = file.seek(-8, io.SEEK_END)
    length = int.from_bytes(file.read(4), "little")
    _require(file.read() == b"PAR1" and length <= min(_FOOTER_BYTES, end))
    file.seek(end - length)
    footer = _thrift(iter(file.read(length)), _STRUCT)
    _require(footer[_ROWS] == sum(group[_ROWS] for group in footer[_ROW_GROUPS]))
    cells = unpacked = packed = 0
    for group in footer[_ROW_GROUPS]:
        _require(bool(group[_COLUMNS]))
        for column in group[_COLUMNS]:
            chunk = column[_META_DATA]
            packed += chunk[_CHUNK_BYTES]
            _require(0 <= group[_ROWS] <= chunk[_VALUES] and chunk[_CHUNK_BYTES] >= 0 and packed <= end)
            cells += chunk[_VALUES]
            unpacked += _unpacked_bytes(file, chunk)
    return cells, unpacked


def _unpacked_bytes(file: BinaryIO, chunk: dict[int, Any]) -> int:
    end = file.seek(chunk.get(_DICTIONARY_OFFSET) or chunk[_DATA_OFFSET]) + chunk[_CHUNK_BYTES]
    values = unpacked = 0
    while file.tell() < end:
        page = _thrift((byte[0] for byte in iter(lambda: file.read(1), b"")), _STRUCT)
        kinds = [kind for kind in (_DATA, _DICTIONARY, _DATA_V2) if kind in page]
        _require(len(kinds) == 1)
        count = page[kinds[0]][_PAGE_VALUES]
        _require(min(count, page[_UNPACKED_BYTES], page[_PACKED_BYTES]) >= 0)
        if _DICTIONARY in page:
            _require(count <= 8 * page[_UNPACKED_BYTES])
        else:
            values += count
        unpacked += page[_UNPACKED_BYTES]
        file.seek(page[_PACKED_BYTES], io.SEEK_CUR)
    _require(values == chunk[_VALUES])
    return unpacked


def _require(consistent: bool) -> None:
    if not consistent:
        raise ValueError("the stated sizes disagree")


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
