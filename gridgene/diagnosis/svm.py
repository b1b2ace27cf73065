"""One-against-one RBF support vector machines, trained by scikit-learn and kept as plain arrays."""

import warnings
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Machine:
    """Rows are centred and scaled first. A feature that is NaN is left out of the kernel's distance."""

    classes: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    vectors: np.ndarray  # (support vectors, features), class by class
    starts: np.ndarray  # (classes,) where each one's vectors begin
    coefficients: np.ndarray  # (classes − 1, support vectors), as libsvm lays them out
    intercepts: np.ndarray  # (classes, classes) for row against column, above the diagonal
    gamma: float

    @classmethod
    def fit(
        cls,
        features: np.ndarray,
        labels: np.ndarray,
        *,
        penalty: float,
        gamma: float = 1.0,
        standardise: bool = True,
        weights: np.ndarray | None = None,
    ) -> "Machine":
        """`gamma` is in units of one over the features' total variance."""
        from sklearn.svm import SVC

        known = np.isfinite(features)
        centre = np.where(known, features, 0).sum(axis=0) / np.maximum(known.sum(axis=0), 1)
        centred = np.where(known, features - centre, 0)
        scale = np.maximum(centred.std(axis=0), 1e-9) if standardise else np.ones(len(centre))
        rows = centred / scale
        classes = np.unique(labels)
        gamma /= max(float(rows.var(axis=0).sum()), 1e-12)
        intercepts = np.zeros((len(classes), len(classes)))
        if len(classes) == 1:
            return cls(
                classes, centre, scale, rows[:1], np.zeros(1, int), np.zeros((0, 1)), intercepts, gamma
            )
        with warnings.catch_warnings():  # A young fault log does have nearly as many sections as faults.
            warnings.filterwarnings("ignore", "The number of unique classes")
            fitted = SVC(C=penalty, gamma=gamma).fit(rows, labels, sample_weight=weights)
        sign = -1 if len(classes) == 2 else 1  # scikit-learn turns the signs round for two classes.
        intercepts[np.triu_indices(len(classes), 1)] = sign * fitted.intercept_
        starts = np.cumsum(fitted.n_support_) - fitted.n_support_
        return cls(
            classes,
            centre,
            scale,
            fitted.support_vectors_,
            starts,
            sign * fitted.dual_coef_,
            intercepts,
            gamma,
        )

    def margins(self, features: np.ndarray) -> np.ndarray:
        """(rows, classes, classes): positive where the first class beats the second."""
        known = np.isfinite(features)
        rows = np.where(known, (features - self.centre) / self.scale, 0)
        distances = (rows**2).sum(axis=1)[:, None] - 2 * rows @ self.vectors.T + known @ (self.vectors**2).T
        kernel = np.exp(
            -self.gamma * distances * (known.shape[1] / np.maximum(known.sum(axis=1), 1))[:, None]
        )
        count = len(self.classes)
        shares = np.zeros((len(rows), count, count))
        for own, (start, end) in enumerate(zip(self.starts, [*self.starts[1:], None], strict=True)):
            shares[:, own, np.arange(count) != own] = kernel[:, start:end] @ self.coefficients[:, start:end].T
        upper = np.triu(shares + shares.transpose(0, 2, 1) + self.intercepts, 1)
        return upper - upper.transpose(0, 2, 1)

    def rank(self, features: np.ndarray) -> np.ndarray:
        """(rows, classes): the classes by votes won, and then by the sum of their margins."""
        step = max(4_000_000 // (len(self.classes) ** 2 + len(self.vectors)), 1)
        ranks = []
        for start in range(0, max(len(features), 1), step):
            margins = self.margins(features[start : start + step])
            scores = (margins > 0).sum(axis=2) + np.arctan(margins.sum(axis=2)) / 4
            ranks.append(self.classes[np.argsort(-scores, axis=1)])
        return np.concatenate(ranks)

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self.rank(features)[:, 0]
