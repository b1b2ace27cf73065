"""Rows times a fixed matrix, in single precision.

BLAS rounds a row differently as the batch around it changes, and warnings must not depend on the batch.
Here every row is summed in one order.
"""

import numpy as np

from gridgene.compiling import kernel

_ROWS, _DEPTH, _WIDTH = 4, 4, 64  # of the piece of the product that one pass of vector instructions adds to
_LINE = 16  # numbers in a cache line. Vectors that straddle two lines take nearly twice as long.


class Projection:
    def __init__(self, matrix: np.ndarray) -> None:
        self._depth, self._columns = matrix.shape
        padded = np.pad(matrix.astype(np.float32), ((0, -self._depth % _DEPTH), (0, -self._columns % _WIDTH)))
        count = padded.shape[1] // _WIDTH
        self._tiles = _aligned(padded.size).reshape(count, len(padded) * _WIDTH)
        tiles = padded.reshape(len(padded), count, _WIDTH).swapaxes(0, 1)
        self._tiles.reshape(tiles.shape)[:] = tiles

    def of(self, rows: np.ndarray) -> np.ndarray:
        """(rows, columns) from float32 `rows`. If they are wider than the matrix is deep, from their ends."""
        if rows.shape[1] < self._depth:
            raise ValueError("the rows are too narrow for the matrix")
        return _project(rows, self._tiles, self._depth, self._columns)


@kernel
def _aligned(size: int) -> np.ndarray:
    spare = np.empty(size + _LINE, np.float32)
    start = -np.int64(spare.ctypes.data // spare.itemsize) % _LINE
    return spare[start : start + size]


@kernel
def _project(rows: np.ndarray, tiles: np.ndarray, depth: int, columns: int) -> np.ndarray:
    products, sums = np.empty((len(rows), columns), np.float32), _aligned(_ROWS * _WIDTH)
    # Rows of zeros make up the last few. Unsigned indices spare a check that would stop vectorising.
    padded = np.zeros((len(rows) + _ROWS, depth + _DEPTH), np.float32)
    for row in range(len(rows)):
        for place in range(depth):
            padded[row, place] = rows[row, np.uint64(rows.shape[1] - depth + place)]
    for tile in range(len(tiles)):
        for first in range(0, len(rows), _ROWS):
            sums[:] = 0
            for place in range(0, depth, _DEPTH):
                for column in range(_WIDTH):
                    for row in range(_ROWS):
                        total = sums[row * _WIDTH + column]
                        for step in range(_DEPTH):
                            entry = tiles[tile, np.uint64((place + step) * _WIDTH + column)]
                            total += padded[np.uint64(first + row), np.uint64(place + step)] * entry
                        sums[row * _WIDTH + column] = total
            for row in range(min(_ROWS, len(rows) - first)):
                for column in range(min(_WIDTH, columns - tile * _WIDTH)):
                    total = sums[row * _WIDTH + column]
                    products[np.uint64(first + row), np.uint64(tile * _WIDTH + column)] = total
    return products
