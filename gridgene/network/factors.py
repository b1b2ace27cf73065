"""A sparse matrix's LU factors, applied to many right-hand sides at once.

A feeder's factors have about two entries to a row. SuperLU finds them, but its own substitution is made for
dense blocks, and takes several times as long as a loop that carries all the cases through each entry.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order
from scipy.sparse.linalg import splu

from gridgene.compiling import kernel

# With fewer cases and fewer entries than these, the loop gains too little to be worth compiling.
_FEW_CASES = 8
_FEW_ENTRIES = 5000
_PIVOT_THRESHOLD = 0.1  # A diagonal of this share of its column's largest is kept, which spares fill-in.


class _Entries(NamedTuple):
    """Those of a sparse matrix, in the order in which they are applied."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> "_Entries":
        """In one set of types, so that the loop is compiled once."""
        return cls(rows.astype(np.int32), columns.astype(np.int32), values.astype(complex))

    def among(self, kept: np.ndarray, numbers: np.ndarray) -> "_Entries":
        """The `kept` entries, with their rows and columns given new `numbers`."""
        return self.of(numbers[self.rows[kept]], numbers[self.columns[kept]], self.values[kept])


class Factors:
    """Of a matrix Y. With rows and columns reordered, Y = (1 + `lower`)·(1 + `upper`)·diag(1 ÷ `scales`)."""

    def __init__(self, matrix: sparse.csc_array) -> None:
        """Raises `RuntimeError` if the matrix is singular."""
        self.lu = lu = splu(matrix, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=_PIVOT_THRESHOLD)
        self.scales = 1 / lu.U.diagonal()
        lower = lu.L.tocoo()
        below = np.flatnonzero(lower.row > lower.col)
        self.lower = _Entries.of(lower.row[below], lower.col[below], lower.data[below])
        upper = lu.U.tocoo()
        self._entries = lower.nnz + upper.nnz
        above = np.flatnonzero(upper.row < upper.col)[::-1]
        scaled = upper.data * self.scales[upper.col]
        self.upper = _Entries.of(upper.row[above], upper.col[above], scaled[above])

    def solve(self, sides: np.ndarray) -> np.ndarray:
        """(unknowns, cases), for complex right-hand `sides` of that shape."""
        if sides.shape[1] < _FEW_CASES and self._entries < _FEW_ENTRIES:
            return self.lu.solve(sides)
        values = np.empty(sides.shape, complex)
        values[self.lu.perm_r] = sides
        _subtract_product(*self.lower, values, values)
        _subtract_product(*self.upper, values, values)
        values *= self.scales[:, None]
        return np.take(values, self.lu.perm_c, axis=0)


class Transfer:
    """From inputs x to the outputs C·Y⁻¹·Bᵀ·x + D·x, by the sparse vector method.

    Only those parts of the factors are used that lie on a path from an input or to an output. So customers'
    secondaries cost nothing where they are neither loaded nor read.

    Args:
        factors: Of Y.
        injected: B, (inputs, nodes).
        observed: C, (outputs, nodes).
        direct: D, (outputs, inputs), if there is any.
    """

    def __init__(
        self,
        factors: Factors,
        injected: sparse.csr_array,
        observed: sparse.csr_array,
        direct: sparse.csr_array | None = None,
    ) -> None:
        self._outputs = observed.shape[0]
        inputs = injected.tocoo()
        outputs = observed.tocoo()
        fed = factors.lu.perm_r[inputs.col]
        read = factors.lu.perm_c[outputs.col]
        lower = factors.lower
        upper = factors.upper
        is_fed = _reached(fed, lower.columns, lower.rows, len(factors.scales))
        is_read = _reached(read, upper.rows, upper.columns, len(factors.scales))
        self._size = np.count_nonzero(is_fed | is_read)
        numbers = np.cumsum(is_fed | is_read) - 1
        self._inject = _Entries.of(numbers[fed], inputs.row, -inputs.data)
        self._forward = lower.among(is_fed[lower.columns], numbers)
        self._backward = upper.among(is_read[upper.rows], numbers)
        self._observe = _Entries.of(outputs.row, numbers[read], -outputs.data * factors.scales[read])
        through = sparse.coo_array((0, 0)) if direct is None else direct.tocoo()
        self._direct = _Entries.of(through.row, through.col, -through.data)

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """(outputs, cases) for (inputs, cases)."""
        return self.add(inputs, np.zeros((self._outputs, inputs.shape[1]), complex))

    def add(self, inputs: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Adds the response to `outputs`, and returns them."""
        inputs = np.ascontiguousarray(inputs, complex)
        values = np.zeros((self._size, inputs.shape[1]), complex)
        _subtract_product(*self._inject, inputs, values)
        _subtract_product(*self._forward, values, values)
        _subtract_product(*self._backward, values, values)
        _subtract_product(*self._observe, values, outputs)
        _subtract_product(*self._direct, inputs, outputs)
        return outputs


def _reached(starts: np.ndarray, tails: np.ndarray, heads: np.ndarray, size: int) -> np.ndarray:
    """(size,) whether steps from `tails` to `heads` lead to each vertex from any of `starts`."""
    edges = np.append(tails, np.full(len(starts), size)), np.append(heads, starts)
    graph = sparse.csr_array((np.ones(len(edges[0])), edges), (size + 1, size + 1))
    reached = np.zeros(size + 1, bool)
    reached[breadth_first_order(graph, size, return_predecessors=False)] = True
    return reached[:-1]


@kernel
def _subtract_product(
    rows: np.ndarray, columns: np.ndarray, entries: np.ndarray, known: np.ndarray, target: np.ndarray
) -> None:
    """`target` −= matrix @ `known`, an entry at a time. Where the two are one array, that is substitution."""
    for index in range(entries.size):
        entry = entries[index]
        row = rows[index]
        column = columns[index]
        for case in range(target.shape[1]):
            # In real numbers, since numba's complex product takes longer to compile than all the rest.
            value = known[column, case]
            real = target[row, case].real - entry.real * value.real + entry.imag * value.imag
            imag = target[row, case].imag - entry.real * value.imag - entry.imag * value.real
            target[row, case] = complex(real, imag)
