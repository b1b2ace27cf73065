"""Fits of normal behaviour to an excerpt of a history: a pilot, then the whole and each of its folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gridgene.errors import InputError
from gridgene.progress import Progress
from gridgene.samples import Samples
from gridgene.warning.signature.channels import Channels
from gridgene.warning.signature.fitting import DynamicsFit, fit_calm_loads, fit_curvature
from gridgene.warning.signature.kernels import hold
from gridgene.warning.signature.moments import take_moments
from gridgene.warning.signature.physics import Physics, check_physics, stretches
from gridgene.warning.signature.residual import Normal

FEWEST_HEALTHY = 48  # instants
_TOO_SCATTERED = "too little healthy history: hardly any readings come at consecutive instants"
_CHECKED_ROWS = 2000
_PIECE = 256  # rows that are worked on at once, so that they stay in the cache


@dataclass(frozen=True, eq=False)
class Excerpt:
    """The usable rows that fitting works on."""

    rows: np.ndarray  # in the history
    values: np.ndarray
    fresh: np.ndarray
    resets: np.ndarray


class Learner:
    """Holds the excerpt with its curvature removed and its missing cells filled, to fit any of its rows."""

    def __init__(
        self,
        samples: Samples,
        channels: Channels,
        physics: Physics | None,
        excerpt: Excerpt,
        healthy: np.ndarray,
    ) -> None:
        self._channels, self._fresh = channels, excerpt.fresh
        learnt = np.flatnonzero(healthy & ~excerpt.fresh)
        if len(learnt) < FEWEST_HEALTHY // 2:
            raise InputError(_TOO_SCATTERED)
        held = _held(excerpt.values)
        whole = healthy & ~np.isnan(excerpt.values).any(axis=1)
        exact = held[whole if whole.sum() > 0.1 * healthy.sum() else healthy]
        self.physics = physics = physics and check_physics(physics, channels, exact[-_CHECKED_ROWS:])
        slopes = None
        if physics and physics.is_confirmed:
            slopes = physics.metered(physics.reference, channels).slopes(exact.mean(axis=0, dtype=float))
        self._curvature = fit_curvature(exact, channels.drivers, slopes)
        self._straight = self._straighten(samples, excerpt, held)
        # One step of expectation-maximisation: held values start a fit, whose own guesses then replace them.
        self._completed = _held(self._straight)
        fit = self._fit(healthy & ~excerpt.fresh, [0, learnt[len(learnt) // 2], len(held)])
        self.pilot, self.whitened = Normal(self._curvature, fit.dynamics()), np.empty_like(held)
        self._filter(self.pilot, 0, len(held), self._completed)

    def cross_validate(
        self, healthy: np.ndarray, edges: Sequence[int], progress: Progress
    ) -> tuple[Normal, list[Normal]]:
        """The fit to all `healthy` rows, and one without the rows between each two `edges`.

        `whitened` then holds each row's residuals under the fit that has not seen it.
        """
        fit = self._fit(healthy & ~self._fresh, edges)
        normals: list[Normal] = []
        for fold, (first, last) in enumerate(pairwise(edges)):
            progress(fold / len(edges), "Checking normal behaviour on unseen stretches")
            normals.append(Normal(self._curvature, fit.dynamics(fold)))
            self._filter(normals[-1], first, last, None)
        return Normal(self._curvature, fit.dynamics()), normals

    def _straighten(self, samples: Samples, excerpt: Excerpt, held: np.ndarray) -> np.ndarray:
        straight, physics = np.empty_like(held), self.physics
        for rows, network in stretches(samples, physics):
            metered = physics.metered(network, self._channels) if network and physics else None
            first, last = np.searchsorted(excerpt.rows, [rows.start, rows.stop])
            for start in range(first, last, _PIECE):
                piece = slice(start, min(start + _PIECE, last))
                straight[piece] = excerpt.values[piece] - self._curvature.of(held[piece], metered)[0]
        return straight

    def _fit(self, learnt: np.ndarray, edges: Sequence[int]) -> DynamicsFit:
        moments = take_moments(self._completed, self._fresh, learnt, edges)
        if moments.count - moments.counts.max() < FEWEST_HEALTHY // 4:
            raise InputError(_TOO_SCATTERED)
        calm_loads = fit_calm_loads(self._completed[learnt], self._channels)
        return DynamicsFit(moments, self._channels, self._curvature.slopes, calm_loads)

    def _filter(self, normal: Normal, first: int, last: int, completed: np.ndarray | None) -> None:
        state, fresh = normal.start(), self._fresh.copy()
        fresh[first : first + 1] = True
        for start in range(first, last, _PIECE):
            piece = slice(start, min(start + _PIECE, last))
            self.whitened[piece], filled = normal.dynamics.advance(self._straight[piece], fresh[piece], state)
            if completed is not None:
                completed[piece] = filled


def _held(values: np.ndarray) -> np.ndarray:
    """Each blank takes the value before it. Those before the first take a mean."""
    few = values[:: 1 + len(values) // _PIECE]
    return hold(values, np.nansum(few, axis=0, dtype=float) / np.isfinite(few).sum(axis=0).clip(1))
