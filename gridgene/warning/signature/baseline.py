"""What the stages up to the evidence know of a healthy grid."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from gridgene.network.model import Network
from gridgene.warning.signature.channels import Channels
from gridgene.warning.signature.modelled import Defect, model_defects
from gridgene.warning.signature.physics import MeteredNetwork, Physics
from gridgene.warning.signature.residual import Normal
from gridgene.warning.signature.screening import Screen

USUAL_HORIZON = 128
# A fault is sought as a change that grows e-fold in this many samples; more, under a longer horizon.

GROWTH_SAMPLES = np.array([4, 8, 16, 32])
SIGNATURE_SCALE = 1  # the one at which observed genes are measured, compared and shown
WINSOR_SPREADS = 2.5  # Spreads describe the core of the healthy noise. Its tails are treated apart.


@dataclass(frozen=True, eq=False)
class Baseline:
    screen: Screen
    physics: Physics | None
    normal: Normal
    horizon: int  # samples over which a fault develops
    # (samples, scales, channels) float16: views of healthy instants, under fits that had not seen them.
    # They give the healthy spread and tails along any gene, so a curated table needs no retraining.
    healthy_views: np.ndarray

    @property
    def channels(self) -> Channels:
        return self.screen.channels

    @cached_property
    def decays(self) -> np.ndarray:
        """(scales,)"""
        return np.exp(-1 / (GROWTH_SAMPLES * max(1, self.horizon / USUAL_HORIZON)))

    @cached_property
    def norms(self) -> np.ndarray:
        """(scales, 1) turns a fading sum of unit noise into a *view*, of unit variance."""
        return np.sqrt(1 - self.decays**2)[:, None]

    @cached_property
    def channel_spreads(self) -> np.ndarray:
        """(scales, channels)"""
        return np.sqrt(core_variances(self.healthy_views.astype(np.float32)))

    @cached_property
    def metered(self) -> Callable[[Network | None], MeteredNetwork | None]:
        """A configuration as the meters see it. The latest few are kept, since each is factorised."""

        @lru_cache(maxsize=4)
        def metered(network: Network | None) -> MeteredNetwork | None:
            if not (network and self.physics):
                return None
            return MeteredNetwork(network, self.channels, self.physics.shunts_metered)

        return metered

    def defects(self, network: Network | None) -> list[Defect]:
        metered, mean = self.metered(network), self.normal.curvature.mean
        if metered is None:
            return []
        return model_defects(metered, metered.usual_injections(mean), metered.source_voltages(mean[None])[0])

    def responses(self, signatures: np.ndarray, scale: int = SIGNATURE_SCALE) -> np.ndarray:
        """(signatures, channels) the view at that scale when a change has grown to each signature."""
        return self.normal.dynamics.response(signatures, self.decays[scale]) / self.norms[scale]

    def signatures(self, views: np.ndarray) -> np.ndarray:
        """The inverse of `responses`."""
        return views @ self._inverse_responses

    @cached_property
    def _inverse_responses(self) -> np.ndarray:
        return np.linalg.inv(self.responses(np.eye(len(self.channels))))

    @cached_property
    def step_directions(self) -> np.ndarray:
        """(channels, channels) a row each: where a lasting step in one channel alone moves the residuals."""
        return unit(self.responses(np.eye(len(self.channels)), -1))

    @cached_property
    def to_mismatch(self) -> np.ndarray:
        """(channels, dependents) from residuals back to the dependents' own innovations, before whitening."""
        return np.ascontiguousarray(np.linalg.inv(self.normal.dynamics.whitening)[:, self.channels.drivers :])

    @cached_property
    def jump_directions(self) -> np.ndarray:
        """The same for the step's first row."""
        return unit(self.normal.dynamics.response(np.eye(len(self.channels)), 0))

    @cached_property
    def voltage_steps(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The voltage channels, their step directions as columns, and the healthy spreads along them."""
        voltages = np.flatnonzero(self.channels.is_voltage)
        directions = self.step_directions[voltages].T
        return voltages, directions, np.sqrt(core_variances(np.tensordot(self.healthy_views, directions, 1)))


def core_variances(healthy: np.ndarray) -> np.ndarray:
    """Winsorised, along the first axis. None is below 1: quiet between rare events is no safer for it."""
    squares = healthy**2
    variances = squares.mean(axis=0)
    for _ in range(4):
        variances = np.minimum(squares, WINSOR_SPREADS**2 * variances).mean(axis=0)
    return np.maximum(variances, 1).astype(float)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-30)
