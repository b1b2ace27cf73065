"""An import's blocks wait in a temporary file, to keep its transaction short and its memory small."""

from collections.abc import Iterator
from contextlib import ExitStack
from copy import copy
from tempfile import TemporaryFile

from apps.grids.models import Grid
from apps.history.models import Block
from apps.history.services.readings import encode, overlap
from gridgene.formats.history.ordering import merged
from gridgene.readings import Readings


class StagedBlocks(ExitStack):
    def __init__(self, grid: Grid | None) -> None:
        """With no grid, for readings that match none."""
        super().__init__()
        self.meters: dict[str, None] = {}
        self.count = 0
        self.overwriting = 0  # of those readings
        self._grid = grid
        self._file = self.enter_context(TemporaryFile())  # noqa: SIM115
        self._heads: list[tuple[Block, int]] = []

    def add(self, readings: Readings) -> None:
        readings = merged(readings)  # Several files may repeat a reading.
        self.meters |= dict.fromkeys(readings.meters)
        self.count += len(readings)
        if self._grid:
            self.overwriting += overlap(self._grid.blocks.all(), readings).overwriting
        for head in encode(readings):
            self._heads.append((head, self._file.write(head.data)))
            head.data = b""

    def blocks(self) -> Iterator[Block]:
        self._file.seek(0)
        for head, size in self._heads:
            row = copy(head)
            row.data = self._file.read(size)
            yield row
