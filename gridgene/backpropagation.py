"""The BP network of both papers: one sigmoid hidden layer, sigmoid outputs, squared error (Eq. 8–15)."""

from dataclasses import dataclass

import numpy as np

from gridgene.compiling import kernel, subroutine

LEARNING_RATE = 0.1  # Table 4 of the gene-table paper.


@dataclass(frozen=True, eq=False)
class BPNetwork:
    """Each layer has a row per unit: its weights, then its threshold. Inputs are standardised first."""

    centre: np.ndarray  # (inputs,)
    spread: np.ndarray  # (inputs,)
    hidden: np.ndarray  # (hidden units, inputs + 1)
    output: np.ndarray  # (outputs, hidden units + 1)

    @classmethod
    def fit(
        cls,
        inputs: np.ndarray,
        targets: np.ndarray,
        hidden: int,
        epochs: int,
        *,
        rate: float = LEARNING_RATE,
        seed: int = 0,
    ) -> "BPNetwork":
        """Learn (rows, outputs) targets from 0 to 1 from (rows, inputs), one shuffled row at a time."""
        random = np.random.default_rng(seed)
        spread = inputs.std(axis=0, dtype=np.float64)
        network = cls(
            inputs.mean(axis=0, dtype=np.float64),
            np.where(spread > 0, spread, 1.0),
            random.normal(0, inputs.shape[1] ** -0.5, (hidden, inputs.shape[1] + 1)),
            random.normal(0, hidden**-0.5, (targets.shape[1], hidden + 1)),
        )
        order = random.permuted(np.tile(np.arange(len(inputs)), (epochs, 1)), axis=1).ravel()
        network.descend(inputs, targets, order, rate)
        return network

    def descend(self, inputs: np.ndarray, targets: np.ndarray, order: np.ndarray, rate: float) -> None:
        """Move the weights down the gradient of each row in `order`."""
        targets = np.ascontiguousarray(targets, np.float64)
        _descend(self.hidden, self.output, self._standardise(inputs), targets, order, rate)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """(rows, outputs). A row's result does not depend on the rows beside it, as it would through BLAS."""
        return _predict(self.hidden, self.output, self._standardise(inputs))

    def _standardise(self, inputs: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray((inputs - self.centre) / self.spread)


@subroutine
def _activate(layer: np.ndarray, inputs: np.ndarray, outputs: np.ndarray) -> None:
    """Eq. 8–10."""
    for unit in range(len(layer)):
        total = layer[unit, len(inputs)]
        for source in range(len(inputs)):
            total += layer[unit, source] * inputs[source]
        outputs[unit] = 1 / (1 + np.exp(-total))


@subroutine
def _adjust(layer: np.ndarray, inputs: np.ndarray, errors: np.ndarray, rate: float) -> None:
    """Eq. 14–15, with the sign that descends."""
    for unit in range(len(layer)):
        step = rate * errors[unit]
        for source in range(len(inputs)):
            layer[unit, source] -= step * inputs[source]
        layer[unit, len(inputs)] -= step


@kernel
def _predict(hidden: np.ndarray, output: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    middle = np.empty(len(hidden))
    results = np.empty((len(inputs), len(output)))
    for row in range(len(inputs)):
        _activate(hidden, inputs[row], middle)
        _activate(output, middle, results[row])
    return results


@kernel
def _descend(
    hidden: np.ndarray,
    output: np.ndarray,
    inputs: np.ndarray,
    targets: np.ndarray,
    order: np.ndarray,
    rate: float,
) -> None:
    middle = np.empty(len(hidden))
    middle_errors = np.empty(len(hidden))
    result = np.empty(len(output))
    result_errors = np.empty(len(output))
    for row in order:
        _activate(hidden, inputs[row], middle)
        _activate(output, middle, result)
        for unit, value in enumerate(result):  # Eq. 12
            result_errors[unit] = (value - targets[row, unit]) * value * (1 - value)
        for unit, value in enumerate(middle):  # Eq. 13
            blame = 0.0
            for above in range(len(output)):
                blame += output[above, unit] * result_errors[above]
            middle_errors[unit] = blame * value * (1 - value)
        _adjust(output, middle, result_errors, rate)
        _adjust(hidden, inputs[row], middle_errors, rate)
