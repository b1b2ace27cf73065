"""Sequential forward and backward selection (SFS, SBS) by between-class against within-class scatter.

The criterion is J = ln det(I + Sw⁻¹·Sb), which is ln(det St / det Sw). A feature adds to it the logarithm of
its total over its within-class scatter, each taken after the features already chosen, so a step is one
update of two matrices and trains nothing.

J takes each class for one cloud, but a section's faults lie along a curve, from bolted to faint. So a forward
step chooses among J's best by the same ratio taken locally: each example's distance to the nearest of another
class against that to the nearest of its own. That is leave-one-out validation without any training.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

ENOUGH = 0.95  # The paper stops at this accuracy.
_MIN_GAIN = 0.003
_PATIENCE = 2
_SHORTLIST = 60
_MAX_LOCAL_ROWS = 700  # The local ratio compares every pair of them.
_MAX_EXCHANGED = 8  # Among more features than this, no one matters much.
_RIDGE = 1e-6  # of a feature's variance, so that a duplicate adds nothing instead of dividing by zero


@dataclass(frozen=True)
class Pick:
    """`criterion` is J of this feature and those before it. `accuracy` is there where it was validated."""

    feature: str
    criterion: float
    accuracy: float | None = None


@dataclass(frozen=True)
class Selection:
    """SFS lists its picks in order; SBS lists what it kept longest first."""

    stage: str
    offered: int
    forward: tuple[Pick, ...]
    backward: tuple[Pick, ...]
    used: tuple[str, ...]
    accuracy: float


class Scatter:
    def __init__(self, features: np.ndarray, labels: np.ndarray) -> None:
        centred = features - features.mean(axis=0)
        centred /= np.maximum(centred.std(axis=0), 1e-12) * len(centred) ** 0.5
        members = labels == np.unique(labels)[:, None]
        means = members @ centred / np.sqrt(members.sum(axis=1))[:, None]
        total = centred.T @ centred + _RIDGE * np.eye(features.shape[1])
        self._matrices = np.stack([total, total - means.T @ means])
        self._columns = np.ascontiguousarray(centred[:_MAX_LOCAL_ROWS].T, np.float32)
        same = labels[:_MAX_LOCAL_ROWS, None] == labels[:_MAX_LOCAL_ROWS]
        self._apart = np.where([same & ~np.eye(len(same), dtype=bool), ~same], np.float32(0), np.float32(1e9))

    def _best_locally(self, chosen: list[int], candidates: np.ndarray) -> int:
        def squares(column: int) -> np.ndarray:
            return np.square(np.subtract.outer(self._columns[column], self._columns[column]))

        def share_between(column: int) -> float:
            within, between = (distances + squares(column)).min(axis=2)
            return float((between / (between + within + 1e-20)).mean())

        distances = self._apart + sum(map(squares, chosen))
        return int(max(candidates, key=share_between))

    def exchanged(self, chosen: list[int]) -> list[int]:
        """Each feature in turn is dropped, and the best beside the rest is taken in its place."""
        for _ in range(len(chosen)):
            rest = chosen[1:]
            chosen = [*rest, self._best_locally(rest, np.setdiff1d(np.arange(len(self._columns)), rest))]
        return chosen

    def forward(self) -> Iterator[tuple[int, float]]:
        """The picks in order, each with J so far."""
        matrices = self._matrices.copy()
        chosen = list[int]()
        criterion = 0.0
        while len(chosen) < matrices.shape[1]:
            total, within = np.maximum(np.einsum("kii->ki", matrices), 1e-300)
            ranked = np.argsort(-total / within)
            ranked = ranked[~np.isin(ranked, chosen)]
            best = self._best_locally(chosen, ranked[: _SHORTLIST if len(chosen) < _MAX_EXCHANGED else 1])
            criterion += float(np.log(total[best] / within[best]))
            chosen.append(best)
            yield best, criterion
            _eliminate(matrices, best)

    def backward(self, count: int) -> list[tuple[int, float]]:
        """The last `count` to be dropped, the very last first, each with J of those up to it."""
        inverses = np.linalg.inv(self._matrices)
        left = np.ones(self._matrices.shape[1], bool)
        criterion = float(np.subtract(*np.linalg.slogdet(self._matrices)[1]))
        drops = []
        while left.any():
            total, within = np.maximum(np.einsum("kii->ki", inverses), 1e-300)
            worst = int(np.where(left, within / total, np.inf).argmin())
            drops.append((worst, criterion))
            criterion -= float(np.log(within[worst] / total[worst]))
            left[worst] = False
            _eliminate(inverses, worst)
        return drops[::-1][:count]


def _eliminate(matrices: np.ndarray, pivot: int) -> None:
    column = matrices[:, :, pivot].copy()
    matrices -= column[:, :, None] * (column / column[:, pivot, None])[:, None]


def select_features(
    stage: str,
    names: Sequence[str],
    features: np.ndarray,
    labels: np.ndarray,
    validate: Callable[[list[int]], float],
    most: int = 40,
) -> tuple[list[int], Selection]:
    """Features are added until `validate` passes 95% or stops rising.

    The better set of SFS and SBS is kept. If that falls short of 95%, its features are exchanged one by one.
    """
    scatter = Scatter(features, labels)
    picks = scatter.forward()
    orders = (list[tuple[int, float]](), scatter.backward(most))
    accuracies: dict[frozenset[int], float] = {}
    best = list[int]()
    best_accuracy = -1.0
    stalled = 0
    for size in _sizes(len(orders[1])):
        orders[0].extend(islice(picks, size - len(orders[0])))
        stalled += 1
        for order in orders:
            columns = [column for column, _ in order[:size]]
            if frozenset(columns) not in accuracies:
                accuracy = accuracies[frozenset(columns)] = validate(columns)
                if accuracy > best_accuracy + _MIN_GAIN:
                    best = columns
                    best_accuracy = accuracy
                    stalled = 0
        if best_accuracy > ENOUGH or stalled == _PATIENCE:
            break
    if best_accuracy <= ENOUGH and len(best) <= _MAX_EXCHANGED:
        exchanged = scatter.exchanged(best)
        best_accuracy, best = max((best_accuracy, best), (validate(exchanged), exchanged))
    forward, backward = (
        tuple(
            Pick(names[column], criterion, accuracies.get(frozenset(c for c, _ in order[:place])))
            for place, (column, criterion) in enumerate(order[:size], 1)
        )
        for order in orders
    )
    return best, Selection(stage, len(names), forward, backward, tuple(names[c] for c in best), best_accuracy)


def _sizes(most: int) -> Iterator[int]:
    """1, 2, 3, 5, 8 …: validating costs far more than picking."""
    size = 1
    following = 2
    while size < most:
        yield size
        size, following = following, size + following
    yield most
