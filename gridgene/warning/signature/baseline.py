"""Normal behaviour: a Gaussian model of the residuals, which turns them into innovations of unit variance.

The level follows the last few days. The covariance is that of the deviations from the level as it then stood,
so it includes the level's own errors, and what drifts slowly weighs little.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dpotrf, dtrtri

from gridgene.warning.signature.imputation import Imputer

_OUTLYING = 2.5  # A row whose mean squared innovation is larger counts for ever less.
_ROWS_PER_VARIABLE = 5  # With fewer, the covariance is shrunk towards its diagonal.
_SCATTERED_READS = 20  # For more neighbourhoods, it is faster to transpose the rows first.
_RIDGE = 1e-6  # keeps it invertible when one meter merely copies another
_ROUNDING = 3e-6  # per unit or MW. The model predicts the source's voltage exactly, but for this.


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """A group's variables, in the order in which each is regressed on those before it."""

    variables: np.ndarray
    is_own: np.ndarray  # not borrowed from an earlier group
    is_judged: np.ndarray  # own, and gives an innovation
    coupled: np.ndarray  # positions of those that are inputs of the network model
    couplings: np.ndarray  # (coupled, variables) how an error in the guess of one of those moves them all
    channels: np.ndarray  # those that move any of the variables
    responses: np.ndarray  # (variables, those channels) by how much
    nuisances: np.ndarray  # (causes, variables) a standard deviation of what is normal, if never yet seen


@dataclass(frozen=True, eq=False)
class Moments:
    """The sufficient statistics of some rows."""

    level: np.ndarray  # (variables,)
    scatters: tuple[np.ndarray, ...]  # for each neighbourhood, a weighted sum of outer products
    weights: np.ndarray  # (neighbourhoods,) in rows

    def merged(self, newer: "Moments", kept: float, level_kept: float) -> "Moments":
        """With these shares kept of this scatter and this level."""
        # A neighbourhood that had nothing to learn from forgets nothing.
        keeps = kept ** (newer.weights / max(newer.weights.max(), 1e-9))
        scatters = (
            keep * old + new for keep, old, new in zip(keeps, self.scatters, newer.scatters, strict=True)
        )
        level = level_kept * self.level + (1 - level_kept) * newer.level
        return Moments(level, tuple(scatters), keeps * self.weights + newer.weights)

    def at_most(self, rows: float) -> "Moments":
        """The same covariances, weighing no more than so many rows."""
        return self.scaled(np.minimum(rows / self.weights, 1))

    def scaled(self, shares: np.ndarray) -> "Moments":
        """The same covariances, with each neighbourhood's weight times its share."""
        return Moments(self.level, tuple(map(np.multiply, self.scatters, shares)), self.weights * shares)


@dataclass(frozen=True, eq=False)
class _Factor:
    """One neighbourhood's covariance, factorised."""

    whitening: np.ndarray  # (variables, judged) columns of the transpose of L⁻¹, where L·Lᵀ is the covariance
    imputer: Imputer

    @classmethod
    def of(cls, neighbourhood: Neighbourhood, scatter: np.ndarray, weight: float) -> "_Factor":
        covariance = scatter / weight
        if len(neighbourhood.nuisances):
            covariance += neighbourhood.nuisances.T @ neighbourhood.nuisances
        shortage = max(0.0, _ROWS_PER_VARIABLE * len(scatter) / weight - 1)
        variances = covariance.diagonal() * (1 + _RIDGE + 1e-4 * shortage**2) + _ROUNDING**2
        np.fill_diagonal(covariance, variances)
        root, failed_column = dpotrf(covariance.T, lower=True, overwrite_a=True)
        if failed_column:
            raise np.linalg.LinAlgError("the baseline's covariance is not positive definite")
        inverse = dtrtri(root, lower=True, overwrite_c=True)[0]
        imputer = Imputer.of(inverse.T @ inverse, neighbourhood.coupled, neighbourhood.couplings)
        return cls(inverse[neighbourhood.is_judged].T.astype(np.float32), imputer)


@dataclass(frozen=True, eq=False)
class Baseline:
    """It never changes: learning gives a new one."""

    neighbourhoods: tuple[Neighbourhood, ...]
    channel_count: int
    moments: Moments

    @classmethod
    def vague(
        cls,
        neighbourhoods: tuple[Neighbourhood, ...],
        channel_count: int,
        variables: np.ndarray,
        missing: np.ndarray,
    ) -> "Baseline":
        """Independent variables, with the means and variances of these rows, to start learning from."""
        counts = (~missing).sum(axis=0).clip(1)
        level = (variables * ~missing).sum(axis=0, dtype=float) / counts
        variances = ((variables - level.astype(np.float32)) ** 2 * ~missing).sum(
            axis=0, dtype=float
        ) / counts + 1e-14
        weights = np.array([_ROWS_PER_VARIABLE * len(one.variables) for one in neighbourhoods], float)
        scatters = (
            np.diag(variances[one.variables] * w) for one, w in zip(neighbourhoods, weights, strict=True)
        )
        return cls(neighbourhoods, channel_count, Moments(level, tuple(scatters), weights))

    @cached_property
    def is_determined(self) -> bool:
        """Whether it has learnt from enough rows for a large misfit to mean that the grid has changed."""
        sizes = np.array([len(one.variables) for one in self.neighbourhoods])
        return bool((self.moments.weights >= _ROWS_PER_VARIABLE / 2 * sizes).all())

    @cached_property
    def _factors(self) -> list[_Factor]:
        return list(map(_Factor.of, self.neighbourhoods, self.moments.scatters, self.moments.weights))

    @cached_property
    def blocks(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each neighbourhood, some channels and the (judged, channels) innovations that they cause."""
        return [
            (one.channels, factor.whitening.T @ one.responses)
            for one, factor in zip(self.neighbourhoods, self._factors, strict=True)
        ]

    @cached_property
    def whitening(self) -> sparse.csr_array:
        """(innovations, channels) W, which turns a change in the channels into innovations."""
        columns = np.concatenate([np.tile(channels, len(block)) for channels, block in self.blocks])
        lengths = np.concatenate([np.full(len(block), len(channels)) for channels, block in self.blocks])
        values = np.concatenate([block.ravel() for _, block in self.blocks])
        shape = len(lengths), self.channel_count
        return sparse.csr_array((values, columns, np.r_[0, np.cumsum(lengths)]), shape)

    @cached_property
    def sharpness(self) -> np.ndarray:
        """(channels,) 1 over each one's standard deviation, given all the others; 0 if it is not judged."""
        energies = np.zeros(self.channel_count, np.float32)
        for channels, block in self.blocks:
            energies[channels] += np.vecdot(block.T, block.T)
        return np.sqrt(energies)

    @cached_property
    def judged_channels(self) -> np.ndarray:
        """(innovations,) the channel that gives each."""
        return np.concatenate([one.variables[one.is_judged] for one in self.neighbourhoods])

    def innovations(self, variables: np.ndarray, missing: np.ndarray) -> np.ndarray:
        """(rows, innovations) from (rows, variables), which hold a guess where they are `missing`."""
        deviations = variables - self.moments.level.astype(np.float32)
        parts = zip(self._factors, self._gather(deviations), self._gather(missing), strict=True)
        return np.hstack([one.imputer.complete(own, absent) @ one.whitening for one, own, absent in parts])

    def _gather(self, rows: np.ndarray, wanted: list[int] | None = None) -> Iterator[np.ndarray]:
        """For each neighbourhood, or each `wanted` one, (rows, its variables) from (rows, all variables)."""
        chosen = self.neighbourhoods if wanted is None else [self.neighbourhoods[one] for one in wanted]
        by_variable = rows.T
        if len(chosen) > _SCATTERED_READS:
            by_variable = by_variable.copy()
        return (by_variable[one.variables].T.copy() for one in chosen)

    def scores(self, innovations: np.ndarray) -> np.ndarray:
        """(rows, channels) Wᵀe: the gradient of the log-likelihood with respect to each channel's mean."""
        scores = np.zeros((self.channel_count, len(innovations)), np.float32)
        start = 0
        for channels, block in self.blocks:
            scores[channels] += block.T @ innovations[:, start : start + len(block)].T
            start += len(block)
        return scores.T

    def shape_scores(self, shape: np.ndarray) -> np.ndarray:
        """(channels,) WᵀW·s: the scores when the channels move by a shape."""
        scores = np.zeros(self.channel_count, np.float32)
        for index in self._touched(shape):
            channels, block = self.blocks[index]
            scores[channels] += block @ shape[channels] @ block
        return scores

    def hidden_scores(self, shape: np.ndarray, missing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The part of a shape's scores that is lost where variables are `missing`.

        Returns the channels that may lose any, and (rows, those channels) how much.
        """
        touched = self._touched(shape)
        moved = np.unique(np.concatenate([np.empty(0, np.intp), *(self.blocks[one][0] for one in touched)]))
        hidden = np.zeros((len(moved), len(missing)), np.float32)
        for index, absent in zip(touched, self._gather(missing, touched), strict=True):
            one = self.neighbourhoods[index]
            factor = self._factors[index]
            channels, block = self.blocks[index]
            whole = one.responses @ shape[channels]
            seen = factor.imputer.complete(np.tile(whole, (len(missing), 1)), absent)
            hidden[moved.searchsorted(channels)] += block.T @ ((whole - seen) @ factor.whitening).T
        return moved, hidden.T

    def _touched(self, shape: np.ndarray) -> list[int]:
        """The neighbourhoods in which a shape shows."""
        channels, owners = self._memberships
        return np.unique(owners[shape[channels] != 0]).tolist()

    @cached_property
    def _memberships(self) -> tuple[np.ndarray, np.ndarray]:
        """Every neighbourhood's channels in turn, and the neighbourhood of each."""
        channels = [one.channels for one in self.neighbourhoods]
        return np.concatenate(channels), np.repeat(np.arange(len(channels)), list(map(len, channels)))

    def whiten(self, shapes: np.ndarray) -> np.ndarray:
        """(shapes, innovations) from (shapes, channels)."""
        return np.hstack([np.take(shapes, channels, axis=1) @ block.T for channels, block in self.blocks])

    def summarise(self, variables: np.ndarray, missing: np.ndarray, *, robust: bool = True) -> Moments:
        """What a stretch of healthy rows teaches. This is the E-step of expectation-maximisation."""
        deviations = variables - self.moments.level.astype(np.float32)
        mean = deviations.mean(axis=0, dtype=float)
        scatters = []
        weights = []
        parts = self.neighbourhoods, self._factors, self._gather(deviations), self._gather(missing)
        for one, factor, own, absent in zip(*parts, strict=True):
            completed = factor.imputer.complete(own, absent)
            mean[one.variables[one.is_own]] = completed.mean(axis=0)[one.is_own]
            judged = completed @ factor.whitening
            roots = _OUTLYING / np.maximum(np.vecdot(judged, judged) / judged.shape[1] * robust, _OUTLYING)
            roots *= np.count_nonzero(absent, axis=1) < len(one.variables) / 2
            rows = np.multiply(completed, roots[:, None], dtype=float)
            scatters.append(rows.T @ rows + factor.imputer.unseen_scatter(roots**2 @ absent))
            weights.append(roots @ roots)
        return Moments(self.moments.level + mean, tuple(scatters), np.array(weights, float))
