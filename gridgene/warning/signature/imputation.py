"""Missing values of a Gaussian vector, replaced by their conditional means.

A missing value comes with a guess. Where the network model takes that guess as an input, its error moves
other variables too. So the errors of all of a row's guesses are estimated together, by least squares.
"""

from dataclasses import dataclass

import numpy as np

from gridgene.compiling import finite_kernel, finite_subroutine


@dataclass(frozen=True, eq=False)
class Imputer:
    """Each array is (variables, variables). With C for the `effects` and Σ for the covariance:"""

    effects: np.ndarray  # C: a row for each variable, of how an error in its guess moves them all
    gradients: np.ndarray  # C·Σ⁻¹
    precision: np.ndarray  # C·Σ⁻¹·Cᵀ, of the errors

    @classmethod
    def of(cls, inverse_covariance: np.ndarray, coupled: np.ndarray, couplings: np.ndarray) -> "Imputer":
        """`couplings` are the rows of C for the `coupled` variables. The others move only themselves."""
        effects = np.eye(len(inverse_covariance), dtype=np.float32)
        effects[coupled] = couplings
        gradients = inverse_covariance.copy()
        gradients[coupled] = couplings @ inverse_covariance
        precision = gradients.T.copy()
        precision[coupled] = couplings @ precision
        return cls(effects, gradients, precision)

    def complete(self, deviations: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """Take the guesses' errors out of (rows, variables) deviations from the mean, in place."""
        size = len(self.effects)
        room = np.empty(size, np.intp), np.empty((size, size)), np.empty(size)
        _subtract_errors(deviations, missing, self.effects, self.gradients, self.precision, *room)
        return deviations

    def unseen_scatter(self, counts: np.ndarray) -> np.ndarray:
        """(variables, variables) the scatter that conditional means lack, if each stood in so many times."""
        guessed = np.flatnonzero(counts)
        rows = np.sqrt(counts[guessed] / self.precision[guessed, guessed])[:, None] * self.effects[guessed]
        return rows.T @ rows


@finite_kernel
def _subtract_errors(
    values: np.ndarray,
    missing: np.ndarray,
    effects: np.ndarray,
    gradients: np.ndarray,
    precision: np.ndarray,
    absent: np.ndarray,
    root: np.ndarray,
    solution: np.ndarray,
) -> None:
    """`root` is the Cholesky factor of the precision among the `absent`, with its diagonal inverted."""
    size = values.shape[1]
    factorised = 0
    for row in range(len(values)):
        own = values[row]
        count = 0
        for column in range(size):
            if missing[row, column]:
                if absent[count] != column and count < factorised:
                    factorised = count  # As far as the gaps are the last row's, so is the factor.
                absent[count] = column
                count += 1
        for i in range(factorised, count):
            for j in range(i + 1):
                rest = precision[absent[i], absent[j]] - _dot(root[i], root[j], j)
                least = 1e-12 * precision[absent[i], absent[j]]
                root[i, j] = rest * root[j, j] if j < i else 1 / np.sqrt(rest if rest > least else least)
        factorised = count
        for i in range(count):
            solution[i] = (_dot(gradients[absent[i]], own, size) - _dot(root[i], solution, i)) * root[i, i]
        for i in range(count - 1, -1, -1):
            amount = solution[i] * root[i, i]
            for j in range(i):
                solution[j] -= root[i, j] * amount
            effect = effects[absent[i]]
            for column in range(size):
                own[column] -= np.float32(amount) * effect[column]


@finite_subroutine
def _dot(first: np.ndarray, second: np.ndarray, count: int) -> float:
    total = 0.0
    for index in range(count):
        total += first[index] * second[index]
    return total
