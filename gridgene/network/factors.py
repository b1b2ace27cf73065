"""A sparse matrix's LU factors, applied to many right-hand sides at once.

A feeder's factors have about two entries to a row. SuperLU finds them, but its own substitution is made for
dense blocks, and takes several times as long as a loop that carries all the cases through each entry.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from gridgene.compiling import kernel

# With fewer cases and fewer entries than these, the loop gains too little to be worth compiling.
_FEW_CASES = 8
_FEW_ENTRIES = 5000


class Factors:
    def __init__(self, matrix: sparse.csc_array) -> None:
        """Raises `RuntimeError` if the matrix is singular."""
        self._lu = lu = splu(matrix, permc_spec="MMD_AT_PLUS_A")
        self.entries: int = lu.L.nnz + lu.U.nnz
        self._row_order = np.argsort(lu.perm_r)
        self._scales = 1 / lu.U.diagonal()[:, None]
        lower = sparse.tril(lu.L, -1, "csc").tocoo()
        upper = sparse.triu(lu.U, 1, "csc").tocoo()
        self._forward = lower.row, lower.col, lower.data
        scaled = upper.data * self._scales[upper.col, 0]
        self._backward = upper.row[::-1].copy(), upper.col[::-1].copy(), scaled[::-1].copy()

    def solve(self, sides: np.ndarray) -> np.ndarray:
        """(unknowns, cases), for complex right-hand `sides` of that shape."""
        if sides.shape[1] < _FEW_CASES and self.entries < _FEW_ENTRIES:
            return self._lu.solve(sides)
        values = np.take(sides.astype(complex, copy=False), self._row_order, axis=0)
        _substitute(*self._forward, values)
        _substitute(*self._backward, values)
        values *= self._scales
        return np.take(values, self._lu.perm_c, axis=0)


@kernel
def _substitute(rows: np.ndarray, columns: np.ndarray, entries: np.ndarray, values: np.ndarray) -> None:
    for index in range(len(entries)):
        entry = entries[index]
        target = values[rows[index]]
        known = values[columns[index]]
        for case in range(len(target)):
            target[case] -= entry * known[case]
