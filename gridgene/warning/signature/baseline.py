"""What the stages up to the evidence know of a healthy grid."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from gridgene.network.model import Network
from gridgene.warning.signature.channels import Channels
from gridgene.warning.signature.modelled import Defect, model_defects
from gridgene.warning.signature.physics import MeteredNetwork, Physics
from gridgene.warning.signature.projection import Projection
from gridgene.warning.signature.residual import Curvature, Normal
from gridgene.warning.signature.screening import Screen
from gridgene.warning.signature.spreads import Spreads

USUAL_HORIZON = 128
# A fault is sought as a change that grows e-fold in this many samples; more, under a longer horizon.
GROWTH_SAMPLES = np.array([4, 8, 16, 32])
SIGNATURE_SCALE = 1  # the one at which observed genes are measured, compared and shown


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
        """(scales,) turns a fading sum of unit noise into a *view*, of unit variance."""
        return np.sqrt(1 - self.decays**2)

    @cached_property
    def steady_gains(self) -> np.ndarray:
        """(scales,) where a view settles under a lasting residual of 1."""
        return self.norms / (1 - self.decays)

    @cached_property
    def channel_spreads(self) -> np.ndarray:
        """(scales, channels)"""
        return np.sqrt(Spreads.along(self.healthy_views).variances)

    def metered(self, network: Network | None) -> MeteredNetwork | None:
        return self.physics.metered(network, self.channels) if network and self.physics else None

    def defects(self, network: Network | None) -> list[Defect]:
        metered = self.metered(network)
        return _defects(metered, self.normal.curvature) if metered else []

    def responses(self, signatures: np.ndarray) -> np.ndarray:
        """(signatures, channels) the view at `SIGNATURE_SCALE` when a change has grown to each signature."""
        return (
            self.normal.dynamics.response(signatures, self.decays[SIGNATURE_SCALE])
            / self.norms[SIGNATURE_SCALE]
        )

    def signatures(self, views: np.ndarray) -> np.ndarray:
        """The inverse of `responses`."""
        return views @ self._inverse_responses

    @cached_property
    def _inverse_responses(self) -> np.ndarray:
        return np.linalg.inv(self.responses(np.eye(len(self.channels))))

    @cached_property
    def step_directions(self) -> np.ndarray:
        """(channels, channels) a row each: where a lasting step in one channel alone moves the residuals."""
        return unit(self.normal.dynamics.response(np.eye(len(self.channels)), self.decays[-1]))

    @cached_property
    def to_mismatch(self) -> Projection:
        """From residuals back to the dependents' own innovations, before whitening."""
        return Projection(np.linalg.inv(self.normal.dynamics.whitening)[:, self.channels.drivers :])

    @cached_property
    def jump_directions(self) -> np.ndarray:
        """Like `step_directions`, for the step's first row."""
        return unit(self.normal.dynamics.response(np.eye(len(self.channels)), 0))

    @cached_property
    def voltage_steps(self) -> tuple[Projection, np.ndarray]:
        """From the dependents' views to the step direction of each voltage, and the healthy spreads there."""
        first, views = self.channels.drivers, self.healthy_views
        directions = self.step_directions[self.channels.is_voltage, first:].astype(np.float32)
        healthy = Spreads.along(views[:, :, first:], np.array([directions] * len(self.decays)))
        return Projection(directions.T), np.sqrt(healthy.variances)


@lru_cache(maxsize=4)
def _defects(metered: MeteredNetwork, curvature: Curvature) -> list[Defect]:
    """The folds of a history, and the tables of a model, all ask for the same."""
    mean = curvature.mean
    return model_defects(metered, metered.usual_injections(mean), metered.source_voltages(mean[None])[0])


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.sqrt(np.vecdot(vectors, vectors)) + 1e-30)[..., None]
