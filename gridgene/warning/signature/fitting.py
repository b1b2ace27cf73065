"""Learning normal behaviour from the healthy rows of a history."""

from dataclasses import replace

import numpy as np
from scipy import linalg, optimize

from gridgene.warning.signature.channels import ACTIVE, Channels
from gridgene.warning.signature.kernels import fade
from gridgene.warning.signature.residual import LAG_DECAYS, Curvature, Dynamics, loading

SWINGS = 4  # Total load, its daily shape, sun and wind account for nearly all of a feeder's losses.
_FEWEST_LOADS = 8  # to tell the grid's loading by
_CALM_SHARE = 0.4  # of the time, it is calm
_RIDGES = 10.0 ** np.arange(-6, 2)
_FLOOR = 1e-7  # keeps a covariance invertible when one meter merely copies another


def fit_curvature(held: np.ndarray, drivers: int, slopes: np.ndarray | None) -> Curvature:
    """From healthy rows without missing cells. `slopes` are the power flow's, if it is to be used."""
    mean = held.mean(axis=0)
    centred = held - mean
    swings = 0 if slopes is not None or len(held) < 10 * drivers else min(SWINGS, drivers)
    variances, axes = np.linalg.eigh(centred[:, :drivers].T @ centred[:, :drivers] / len(held))
    main = np.argsort(-variances)[:swings]
    axes = axes[:, main] / np.sqrt(variances[main].clip(1e-30))
    curvature = Curvature(mean, slopes, axes, np.zeros((swings**2, len(mean) - drivers)))
    if not swings:
        return curvature
    products = curvature.products(held)
    features = np.hstack([products - products.mean(axis=0), centred[:, :drivers]])
    return replace(curvature, coefficients=_regress(features, centred[:, drivers:])[: swings**2])


def fit_dynamics(
    straight: np.ndarray,
    fresh: np.ndarray,
    healthy: np.ndarray,
    channels: Channels,
    slopes: np.ndarray | None,
) -> Dynamics:
    """From consecutive rows without missing cells, of which the `healthy` are learnt from."""
    drivers = channels.drivers
    centre = straight[healthy].mean(axis=0)
    rows = np.flatnonzero(healthy & ~fresh)
    centred = straight - centre
    levels = centred[rows]
    following = np.zeros((drivers, len(centre) - drivers)) if slopes is None else slopes[:drivers]
    following = following + _regress(
        levels[:, :drivers], levels[:, drivers:] - levels[:, :drivers] @ following
    )
    mismatch = np.eye(len(centre))
    mismatch[:drivers, drivers:] = -following
    levels = levels @ mismatch
    changes = levels - centred[rows - 1] @ mismatch
    # Slow feature analysis within each block: directions that are uncorrelated both in level and in change.
    blocks = [block for block in (slice(0, drivers), slice(drivers, len(centre))) if block.start < block.stop]
    modes = mismatch @ linalg.block_diag(
        *(linalg.eigh(_covariance(levels[:, block]), _covariance(changes[:, block]))[1] for block in blocks)
    )
    weights, errors = _fit_lags(centred @ modes, fresh, rows)
    spreads = np.sqrt((errors**2).mean(axis=0) + _FLOOR)
    modes = modes / spreads
    whitening = _whitening(errors / spreads, modes, channels)
    return Dynamics(centre, modes, weights, whitening, following, _calm_loads(straight, rows, channels))


def _calm_loads(straight: np.ndarray, rows: np.ndarray, channels: Channels) -> np.ndarray:
    powers = straight[np.ix_(rows, channels.is_driver & (channels.quantities == ACTIVE))]
    if powers.shape[1] < _FEWEST_LOADS:
        return np.empty(0)
    usual = abs(powers).mean(axis=0).clip(1e-9)
    return usual * max(np.quantile(loading(powers, usual), _CALM_SHARE), 0.5)


def _covariance(centred: np.ndarray) -> np.ndarray:
    """Shrunk toward its diagonal as the rows become few for the columns."""
    rows, columns = centred.shape
    covariance = centred.T @ centred / rows
    shrinkage = min(1.0, (columns / rows) ** 2 + _FLOOR)
    return (1 - shrinkage) * covariance + shrinkage * np.diag(covariance.diagonal() + 1e-30)


def _regress(features: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Ridge regression. Each half of the rows predicts the other, and the likeliest penalty is kept."""
    if not features.size or not targets.size:
        return np.zeros((features.shape[1], targets.shape[1]))
    scales = np.sqrt((features**2).mean(axis=0)) + 1e-30
    halves = list(zip(np.array_split(features / scales, 2), np.array_split(targets, 2), strict=True))
    grams, crosses = [x.T @ x for x, _ in halves], [x.T @ y for x, y in halves]
    total = targets.T @ targets

    def solve(gram: np.ndarray, cross: np.ndarray, penalty: float) -> np.ndarray:
        return linalg.cho_solve(linalg.cho_factor(gram + penalty * np.eye(len(gram))), cross)

    def held_out_loss(ridge: float) -> float:
        scatter = total + _FLOOR * np.diag(total.diagonal() + 1e-30)
        for own, other in ((0, 1), (1, 0)):
            fit = solve(grams[own], crosses[own], ridge * len(features))
            scatter = scatter + fit.T @ (grams[other] @ fit - crosses[other]) - crosses[other].T @ fit
        return float(np.linalg.slogdet(scatter)[1])

    penalty = min(_RIDGES, key=held_out_loss) * len(features)
    return solve(grams[0] + grams[1], crosses[0] + crosses[1], penalty) / scales[:, None]


def _fit_lags(modal: np.ndarray, fresh: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each mode's weights, and its errors at `rows`.

    The weights are not negative and add up to at most 1. A predictor that carried a trend forward would
    explain away the very ramps that are sought.
    """
    lags = len(LAG_DECAYS)
    counts = fade(np.ones((len(modal), 1, 1)), LAG_DECAYS, fresh, np.zeros((lags, 1)))[rows - 1, :, 0]
    weights, errors = np.zeros((lags, modal.shape[1])), np.empty((modal.shape[1], len(rows)))
    for mode, series in enumerate(np.ascontiguousarray(modal.T)):
        means = (
            fade(series.reshape(-1, 1, 1), LAG_DECAYS, fresh, np.zeros((lags, 1)))[rows - 1, :, 0] / counts
        )
        root = np.linalg.cholesky(means.T @ means + _FLOOR * len(rows) * np.eye(lags))
        fit = optimize.nnls(root.T, np.linalg.solve(root, means.T @ series[rows]))[0]
        weights[:, mode] = fit / max(fit.sum(), 1)
        errors[mode] = series[rows] - means @ weights[:, mode]
    return weights, errors.T


def _whitening(errors: np.ndarray, modes: np.ndarray, channels: Channels) -> np.ndarray:
    """Each group of channels is whitened given the groups before it, and as nearly onto itself as can be."""
    to_channels = np.linalg.inv(modes)
    root = np.linalg.cholesky(_covariance(errors))
    # QR gives the Cholesky factor of the channels' covariance without squaring its condition.
    rotation, factor = np.linalg.qr(root.T @ to_channels)
    whitening = linalg.solve_triangular(root.T, rotation)
    for group in channels.groups:
        block = factor[np.ix_(group, group)]
        left, _, right = np.linalg.svd(block / np.linalg.norm(block, axis=0))
        whitening[:, group] = whitening[:, group] @ left @ right
    return whitening
