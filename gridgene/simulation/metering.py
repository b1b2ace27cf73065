"""What meters make of the truth: a fixed error each, noise, lost readings and spells of silence."""

from datetime import timedelta

import numpy as np

from gridgene.network.model import Network
from gridgene.simulation.loading import peak_mw
from gridgene.simulation.profiles import Drift

# Of V, P and Q, as shares of the reading: about class 0.5 transformers and meters.
_GAIN_SPREADS = (0.002, 0.004, 0.004)
_NOISE_SPREADS = (0.0004, 0.004, 0.004)
_NOISE_FLOOR = 0.001  # on a power reading of nothing, as a share of the mean load
_DECIMALS = 6
_LOST_SHARE = 0.002
_SILENCE_READINGS = 100  # how long a link stays poor
_SILENCE_SPREADS = 3.1  # A drift passes this a thousandth of the time.


class Meters:
    """One at each bus."""

    def __init__(self, network: Network, interval: timedelta, rng: np.random.Generator) -> None:
        count = len(network.buses)
        floor_mw = _NOISE_FLOOR * peak_mw(network) / count
        self._gains = rng.normal(1, _GAIN_SPREADS, (count, 3))
        self._floors = np.array([0, floor_mw, floor_mw])
        self._links = Drift(rng, count, _SILENCE_READINGS * interval, interval)
        self._noise, self._losses = rng.spawn(2)

    def read(self, truth: np.ndarray) -> np.ndarray:
        """Readings of (instants, buses, quantities). A dead bus reads exactly nothing."""
        spreads = (abs(truth) * _NOISE_SPREADS + self._floors) * (truth[..., :1] > 0)
        values = truth * self._gains + spreads * self._noise.standard_normal(truth.shape)
        return (values.round(_DECIMALS) + 0.0).astype(np.float32)  # Adding 0 turns −0 into 0.

    def lose(self, values: np.ndarray) -> np.ndarray:
        """The next readings as they arrive, NaN where they do not."""
        lost = self._losses.random(values.shape[:2]) < _LOST_SHARE
        silent = self._links.take(len(values)) > _SILENCE_SPREADS
        return np.where((lost | silent)[..., None], np.float32("nan"), values)
