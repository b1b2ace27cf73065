"""Parts of a history that wait on disk, for work that goes through them more than once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import BinaryIO, overload

import numpy as np

from gridgene.readings import Readings


@dataclass(frozen=True)
class _Entry:
    empty: Readings  # the part's meters, measurands and types
    count: int
    offsets: tuple[int, ...]  # of its times, meters and values


class Shelf(Sequence[Readings]):
    """Writes `parts` to `file`. Each takes memory only while the caller holds it."""

    def __init__(self, parts: Iterable[Readings], file: BinaryIO) -> None:
        self._file = file
        self._entries = [self._write(part) for part in parts if len(part)]
        file.flush()

    def __len__(self) -> int:
        return len(self._entries)

    @overload
    def __getitem__(self, index: int) -> Readings: ...

    @overload
    def __getitem__(self, index: slice) -> Sequence[Readings]: ...

    def __getitem__(self, index: int | slice) -> Readings | Sequence[Readings]:
        if isinstance(index, slice):
            return [self._read(entry) for entry in self._entries[index]]
        return self._read(self._entries[index])

    def _write(self, part: Readings) -> _Entry:
        offsets = []
        for array in _arrays(part):
            self._file.write(bytes(-self._file.tell() % array.itemsize))  # Aligned numbers are read faster.
            offsets.append(self._file.tell())
            self._file.write(np.ascontiguousarray(array).view(np.uint8).data)
        return _Entry(part[np.empty(0, np.intp)], len(part), tuple(offsets))

    def _read(self, entry: _Entry) -> Readings:
        times, meter_index, values = (
            np.asarray(np.memmap(self._file, like.dtype, "r", offset, (entry.count, *like.shape[1:])))
            for like, offset in zip(_arrays(entry.empty), entry.offsets, strict=True)
        )
        return replace(entry.empty, times=times, meter_index=meter_index, values=values)


def _arrays(part: Readings) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return part.times, part.meter_index, part.values
