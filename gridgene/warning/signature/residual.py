"""The second stage: remove normal behaviour, and leave noise of unit variance in each channel.

The dependents' curvature in the drivers goes first. What is left is split into modes, from sheer noise to the
slowest load swings, and each is predicted from its own past. The errors are whitened back onto the channels.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gridgene.warning.signature.kernels import hold, innovate, offsets
from gridgene.warning.signature.physics import MeteredNetwork
from gridgene.warning.signature.projection import Projection

LAG_DECAYS = np.array([0, 0.75, 0.94])  # The last row, and the means of about 4 and 16.


@dataclass
class ResidualState:
    held: np.ndarray  # (channels,) the latest trusted readings
    sums: np.ndarray  # (lags, modes)
    counts: np.ndarray  # (lags,)


@dataclass(frozen=True, eq=False)
class Residuals:
    """A row per usable instant."""

    whitened: np.ndarray  # (rows, channels)
    completed: np.ndarray  # (rows, channels) the readings, with what is expected in place of the missing
    currents: np.ndarray | None  # (rows, branches), where there was a power flow


@dataclass(frozen=True, eq=False)
class Curvature:
    """The part of the dependents that is not linear in the drivers: mostly losses.

    It comes from a power flow where one can be trusted, and otherwise from products of the drivers' main
    swings. The linear part stays, since it tells what a missing driver must have been.
    """

    mean: np.ndarray  # (channels,)
    slopes: np.ndarray | None  # (channels, dependents) of the power flow
    axes: np.ndarray  # (drivers, swings)
    coefficients: np.ndarray  # (products, dependents)

    def products(self, held: np.ndarray) -> np.ndarray:
        drivers = len(self.axes)
        swings = (held[:, :drivers] - self.mean[:drivers]) @ self.axes
        return (swings[:, :, None] * swings[:, None, :]).reshape(len(held), self.axes.shape[1] ** 2)

    @cached_property
    def _linear(self) -> Projection | None:
        return None if self.slopes is None else Projection(self.slopes)

    def of(self, held: np.ndarray, network: MeteredNetwork | None) -> tuple[np.ndarray, np.ndarray | None]:
        """(rows, channels), 0 for drivers; and the branch currents."""
        bend, currents = np.zeros(held.shape, np.float32), None
        if self._linear and network:
            flow = network.solve(held)
            bend[:, len(self.axes) :] = network.dependents(flow) - self._linear.of(offsets(held, self.mean))
            currents = flow.currents_pu
        else:
            bend[:, len(self.axes) :] = self.products(held) @ self.coefficients
        return bend, currents


@dataclass(frozen=True, eq=False)
class Dynamics:
    """How straightened readings move when all is well."""

    centre: np.ndarray  # (channels,)
    modes: np.ndarray  # (channels, modes), scaled so that each mode's innovation has unit variance
    weights: np.ndarray  # (lags, modes)
    whitening: np.ndarray  # (modes, channels)
    following: np.ndarray  # (drivers, dependents) the learnt slopes
    # The drivers' P at a calm loading, if there are enough to tell it by. Loads swing in proportion to their
    # size, so above that loading their innovations are scaled down.
    calm_loads: np.ndarray

    @cached_property
    def _filter(self) -> tuple[Projection, tuple[np.ndarray, ...], Projection]:
        predictor = np.ascontiguousarray(self.modes), self.modes @ self.modes.T, self.weights, LAG_DECAYS
        return Projection(self.modes), predictor, Projection(self.whitening)

    def advance(
        self, straight: np.ndarray, fresh: np.ndarray, state: ResidualState
    ) -> tuple[np.ndarray, np.ndarray]:
        """The whitened innovations, and `straight` with its missing cells filled."""
        to_modes, predictor, to_channels = self._filter
        modal, completed = to_modes.of(offsets(straight, self.centre)), straight.copy()
        innovate(modal, completed, self.centre, fresh, *predictor, state.sums, state.counts)
        whitened = to_channels.of(modal)
        if len(self.calm_loads):
            whitened[:, : len(self.following)] /= np.maximum(loading(completed, self.calm_loads), 1)[:, None]
        return whitened, completed

    def response(self, signatures: np.ndarray, decay: float | np.ndarray) -> np.ndarray:
        """(signatures, channels) the whitened innovations under changes `decay` times as large a row ago.

        With several decays, there is such a table for each.
        """
        decay = np.asarray(decay)[..., None]
        unpredicted = 1 - (decay * (1 - LAG_DECAYS) / (1 - LAG_DECAYS * decay)) @ self.weights
        modal = signatures @ self.modes
        return (modal * (unpredicted[:, None] if decay.ndim > 1 else unpredicted)) @ self.whitening


@dataclass(frozen=True, eq=False)
class Normal:
    curvature: Curvature
    dynamics: Dynamics

    def start(self) -> ResidualState:
        return ResidualState(
            self.curvature.mean.copy(), np.zeros_like(self.dynamics.weights), np.ones(len(LAG_DECAYS))
        )

    def advance(
        self, values: np.ndarray, fresh: np.ndarray, network: MeteredNetwork | None, state: ResidualState
    ) -> Residuals:
        if not len(values):
            return Residuals(values, values, None)
        held = hold(values, state.held)
        bend, currents = self.curvature.of(held, network)
        whitened, straight = self.dynamics.advance(values - bend, fresh, state)
        return Residuals(whitened, straight + bend, currents)


def loading(values: np.ndarray, loads: np.ndarray) -> np.ndarray:
    """(rows,) the drivers' P against `loads`: a median, which one failing bus cannot move."""
    ratios = abs(values[:, : len(loads)] / loads.astype(np.float32))
    ratios.sort()
    return ratios[:, len(loads) // 2]
