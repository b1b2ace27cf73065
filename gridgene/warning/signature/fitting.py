"""Learning normal behaviour from the healthy rows of a history."""

from dataclasses import replace

import numpy as np
from scipy import linalg, optimize

from gridgene.warning.signature.channels import ACTIVE, Channels
from gridgene.warning.signature.moments import PAIRS, TERMS, Moments
from gridgene.warning.signature.residual import Curvature, Dynamics, loading
from gridgene.warning.signature.ridge import choose_ridge, regress

SWINGS = 4  # Total load, its daily shape, sun and wind account for nearly all of a feeder's losses.
_FEWEST_LOADS = 8  # to tell the grid's loading by
_CALM_SHARE = 0.4  # of the time, it is calm
_FLOOR = 1e-6  # keeps a covariance invertible when one meter merely copies another


def fit_curvature(held: np.ndarray, drivers: int, slopes: np.ndarray | None) -> Curvature:
    """From healthy rows without missing cells. `slopes` are the power flow's, if it is to be used."""
    mean = held.mean(axis=0, dtype=float)
    straight = Curvature(mean, slopes, np.zeros((drivers, 0)), np.zeros((0, len(mean) - drivers)))
    if slopes is not None or not 0 < 10 * drivers <= len(held):
        return straight
    centred = held - mean
    variances, axes = np.linalg.eigh(centred[:, :drivers].T @ centred[:, :drivers] / len(held))
    main = np.argsort(-variances)[:SWINGS]
    curvature = replace(straight, axes=axes[:, main] / np.sqrt(variances[main].clip(1e-30)))
    products = curvature.products(held)
    halves = [
        half.T @ half for half in np.array_split(np.hstack([products - products.mean(axis=0), centred]), 2)
    ]
    features = products.shape[1] + drivers
    fit = regress(halves[0] + halves[1], features, choose_ridge(halves, features))
    return replace(curvature, coefficients=fit[: products.shape[1]])


def fit_calm_loads(healthy: np.ndarray, channels: Channels) -> np.ndarray:
    """`Dynamics.calm_loads`, from healthy rows without missing cells."""
    powers = healthy[:, : np.count_nonzero(channels.is_driver & (channels.quantities == ACTIVE))]
    if powers.shape[1] < _FEWEST_LOADS:
        return np.empty(0)
    usual = abs(powers).mean(axis=0, dtype=float).clip(1e-9)
    return usual * max(np.quantile(loading(powers, usual), _CALM_SHARE), 0.5)


class DynamicsFit:
    """Fits all stretches of a history, or all but one. Those fits share a penalty and the calm loads."""

    def __init__(
        self, moments: Moments, channels: Channels, slopes: np.ndarray | None, calm_loads: np.ndarray
    ) -> None:
        self._moments, self._channels, self._calm_loads = moments, channels, calm_loads
        drivers, self._stretches = channels.drivers, range(len(moments.counts))
        self._modelled = np.zeros((drivers, len(channels) - drivers)) if slopes is None else slopes[:drivers]
        unmodelled, middle = _mismatch(self._modelled), len(self._stretches) // 2
        halves = moments.of(self._stretches[:middle]), moments.of(self._stretches[middle:])
        levels = [unmodelled.T @ half.scatter(0, 0, moments.mean) @ unmodelled for half in halves]
        self._ridge = choose_ridge(levels, drivers)

    def dynamics(self, left_out: int | None = None) -> Dynamics:
        moments = self._moments.of([stretch for stretch in self._stretches if stretch != left_out])
        drivers = self._channels.drivers
        centre, count = moments.mean, moments.count
        covariances = {pair: moments.scatter(*pair, centre) / count for pair in PAIRS}
        unmodelled = _mismatch(self._modelled)
        following = self._modelled + regress(
            unmodelled.T @ covariances[0, 0] @ unmodelled, drivers, self._ridge
        )
        changes = covariances[0, 0] + covariances[1, 1] - covariances[0, 1] - covariances[0, 1].T
        modes = _slow_modes(covariances[0, 0], changes, _mismatch(following), drivers, count)
        for pair, covariance in covariances.items():
            covariances[pair] = modes.T @ covariance @ modes
        weights, errors = _fit_lags(covariances)
        spreads = np.sqrt(errors.diagonal())
        modes = modes / spreads
        whitening = _whitening(_shrink(errors / np.outer(spreads, spreads), count), modes, self._channels)
        return Dynamics(centre, modes, weights, whitening, following, self._calm_loads)


def _mismatch(following: np.ndarray) -> np.ndarray:
    """(channels, channels) leaves the drivers, and takes from the dependents what follows from them."""
    mismatch = np.eye(sum(following.shape))
    mismatch[: len(following), len(following) :] = -following
    return mismatch


def _shrink(covariance: np.ndarray, rows: int) -> np.ndarray:
    """Toward its diagonal, as the rows become few for the columns."""
    shrinkage = min(1.0, (len(covariance) / rows) ** 2 + _FLOOR)
    return (1 - shrinkage) * covariance + shrinkage * np.diag(covariance.diagonal() + 1e-30)


def _slow_modes(
    levels: np.ndarray, changes: np.ndarray, mismatch: np.ndarray, drivers: int, rows: int
) -> np.ndarray:
    """Slow feature analysis within each block: directions uncorrelated both in level and in change."""
    modes = []
    for block in (mismatch[:, :drivers], mismatch[:, drivers:]):
        if block.size:
            pencil = (_shrink(block.T @ covariance @ block, rows) for covariance in (levels, changes))
            modes.append(block @ linalg.eigh(*pencil, check_finite=False)[1])
    return np.hstack(modes)


def _fit_lags(covariances: dict[tuple[int, int], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Each mode's weights, and the covariance of the errors, from those between the modes' `TERMS`.

    The weights are not negative and add up to at most 1. A predictor that carried a trend forward would
    explain away the very ramps that are sought.
    """
    size = len(covariances[0, 0])
    own = np.empty((size, TERMS, TERMS))
    for (first, second), covariance in covariances.items():
        own[:, first, second] = own[:, second, first] = covariance.diagonal()
    roots = np.linalg.cholesky(own[:, 1:, 1:] + _FLOOR * np.eye(TERMS - 1))
    targets = np.linalg.solve(roots, own[:, 1:, :1])[:, :, 0]
    weights = np.array(
        [optimize.nnls(root.T, target)[0] for root, target in zip(roots, targets, strict=True)]
    ).T
    weights = np.ascontiguousarray(weights / np.maximum(weights.sum(axis=0), 1))
    factors, errors = np.vstack([np.ones(size), -weights]), _FLOOR * np.eye(size)
    for (first, second), covariance in covariances.items():
        term = factors[first, :, None] * covariance * factors[second]
        errors += term if first == second else term + term.T
    return weights, errors


def _whitening(errors: np.ndarray, modes: np.ndarray, channels: Channels) -> np.ndarray:
    """Each group of channels is whitened given the groups before it, and as nearly onto itself as can be."""
    root = np.linalg.cholesky(errors)
    # QR gives the Cholesky factor of the channels' covariance without squaring its condition.
    rotation, factor = np.linalg.qr(np.linalg.solve(modes.T, root).T)
    whitening = linalg.solve_triangular(root.T, rotation, check_finite=False)
    for group in channels.groups:
        block = factor[np.ix_(group, group)]
        left, _, right = np.linalg.svd(block / np.linalg.norm(block, axis=0))
        whitening[:, group] = whitening[:, group] @ left @ right
    return whitening
