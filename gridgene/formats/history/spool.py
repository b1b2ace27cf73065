"""Rows that may be more than memory should hold. They wait in temporary files, and come back by time."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import pairwise
from tempfile import SpooledTemporaryFile
from typing import NamedTuple

import numpy as np

PART_CELLS = 2_000_000
_BYTES_IN_MEMORY = 1 << 24  # of a column
_MARKS = 64  # times noted of each run, by which parts are made about equal


class Part(NamedTuple):
    times: np.ndarray  # (rows,) int64
    series: np.ndarray  # (rows,) int32
    cells: np.ndarray  # (rows, width)


class Column:
    def __init__(self, file: "SpooledTemporaryFile[bytes]", row: np.dtype) -> None:
        self._file = file
        self._row = row

    def write(self, first: int, values: np.ndarray) -> None:
        self._file.seek(first * self._row.itemsize)
        self._file.write(np.ascontiguousarray(values, self._row.base).data)

    def read(self, spans: list[tuple[int, int]]) -> np.ndarray:
        values = np.empty(sum(last - first for first, last in spans), self._row)
        done = 0
        for first, last in spans:
            if first < last:
                self._file.seek(first * self._row.itemsize)
                self._file.readinto(values[done : done + last - first].data)
                done += last - first
        return values

    def mapped(self) -> np.ndarray:
        """All of it, to read or change in a few places."""
        return np.memmap(self._file, self._row.base, "r+")


class Spool(ExitStack):
    """Add every row before asking for `parts`."""

    def __init__(self, width: int, dtype: np.dtype) -> None:
        super().__init__()
        self.dtype = dtype
        rows: list[np.dtype] = [np.dtype(np.int64), np.dtype(np.int32), np.dtype((dtype, (width,)))]
        files = [self.enter_context(SpooledTemporaryFile(_BYTES_IN_MEMORY)) for _ in rows]  # noqa: SIM115
        self._columns = list(map(Column, files, rows))
        self.times, self.series, _ = self._columns
        self.count = 0
        self._part_rows = max(1, PART_CELLS // max(width, 3))
        self._parts: list[list[tuple[int, int]]] = []

    @property
    def part_count(self) -> int:
        """Roughly, unless it is 1."""
        return -(-self.count // self._part_rows)

    def add(self, rows: Part) -> None:
        self._write(self.count, rows)
        self.count += len(rows.times)

    def parts(self) -> Iterator[Part]:
        """Each is later than the last. Rows of one time keep their order, as do all if they make one part."""
        self._parts = self._parts or ([[(0, self.count)]] if self.part_count == 1 else self._divide())
        return map(self._read, self._parts)

    def _divide(self) -> list[list[tuple[int, int]]]:
        """Sort each run of rows, and find what each part takes from it."""
        runs = list(pairwise([*range(0, self.count, self._part_rows), self.count]))
        marks = np.sort(np.concatenate([self._sort(run) for run in runs]))
        cuts = np.unique(marks[_MARKS::_MARKS])
        edges = [[run[0], *(run[0] + np.searchsorted(self.times.read([run]), cuts)), run[1]] for run in runs]
        parts = zip(*map(pairwise, edges), strict=True)
        return [list(spans) for spans in parts if any(first < last for first, last in spans)]

    def _sort(self, run: tuple[int, int]) -> np.ndarray:
        """Gives its marks."""
        times = self.times.read([run])
        if (times[1:] < times[:-1]).any():
            order = np.argsort(times, kind="stable")
            self._write(run[0], Part(*(column.take(order, axis=0) for column in self._read([run]))))
            times = times[order]
        return times[:: -(-self._part_rows // _MARKS)].copy()

    def _read(self, spans: list[tuple[int, int]]) -> Part:
        return Part(*(column.read(spans) for column in self._columns))

    def _write(self, first: int, rows: Part) -> None:
        for column, values in zip(self._columns, rows, strict=True):
            column.write(first, values)
