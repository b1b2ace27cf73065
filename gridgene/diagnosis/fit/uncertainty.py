"""The covariance of a fit's residual, with the size of each source of error learnt from the event itself.

Each source has a usual size and a heavy-tailed prior about it. MacKay's evidence updates then shrink what
this event does not show, such as drift between synchronised meters, and widen what it does, up to a limit.
What is left beyond the limits is misfit.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from gridgene.diagnosis.fit.observation import Observation


@dataclass(frozen=True)
class Prior:
    """Standard deviations. `weight` is how many observations the usual size is worth."""

    usual: float
    most: float
    weight: float = 4.0
    first: float | None = None  # where the updates start, if not at the usual size


def _fixed(size: float) -> Prior:
    return Prior(size, size, 1e6)


_NOISE = Prior(0.0007, 0.004, 1.5)
PRIORS = {
    # The meters: per unit, and radians.
    "magnitude gain": _NOISE,
    "magnitude floor": _NOISE,
    "angle gain": _NOISE,
    "angle floor": _NOISE,
    "transient": Prior(0.001, 0.02, 1.5, 0.003),  # as a share of each channel's own change
    "current transient": Prior(0.006, 0.03, 2),
    "current gain": Prior(0.002, 0.01),
    "current floor": Prior(1, 5),  # amperes
    "saturation": _fixed(2),  # times a current's distortion, beyond what an arc explains
    "CT ratio": Prior(0.011, 0.02, 8),
    "CT angle": Prior(0.0115, 0.02, 8),
    "drift": Prior(0.0001, 0.1, 0.5, 0.01),
    "no clocks": _fixed(0.3),
    "frequency": Prior(0.001, 0.1, 1, 0.01),
    # The network: shares of what the model says.
    "lines": Prior(0.03, 0.08, 8),
    "line angles": Prior(0.01, 0.05),
    "conductors": Prior(0.04, 0.15, 2),
    "earth": Prior(0.1, 0.3, 2),
    "source": Prior(0.1, 0.5, 1.5),
    "source shape": Prior(0.03, 0.3, 2),
    "weak source": Prior(0.003, 1, 1),  # per unit on 100 MVA
    "source voltage": Prior(0.0003, 0.005, 2),
    "supply": _fixed(0.1),  # per unit at the head, where the source is not as modelled
    "capacitors": _fixed(0.5),  # of each bank
    "taps": Prior(0.02, 0.05),
    # Loads and generators: shares of their rated currents; level and output in their own estimates' spreads.
    "load level": Prior(1, 3),
    "loads": _fixed(0.15),
    "zone loads": Prior(0.12, 0.6),
    "zone response": Prior(0.22, 0.6),  # of the change in each zone's current, were its loads impedances
    "load law": _fixed(0.45),
    "load response": Prior(0.01, 0.3, 1),
    "generators": Prior(1, 5),
    "ride-through": Prior(0.05, 0.7, 1),
    # The fault: shares of its resistance.
    "legs": Prior(0.03, 0.4, 1, 0.1),
    "arc": Prior(0.005, 0.05, 2),
    "arc lag": Prior(1, 2),  # times the mean by which an arc's current lags its voltage
    "earth path": Prior(0.03, 1, 0.5, 0.3),
    "earthing": _fixed(0.7),
    # What the scan will search, and so is no error.
    "searched": _fixed(1),
}
# One relay tells branches apart by faint signs, which these errors imitate. Learnt at the best place, they
# would shrink, and its rivals would be ruled out too soon. And a load's power factor that is not the model's
# must not pass for an error of the CT's angle, which would move the distance.
_WITH_CURRENTS = {
    "loads": _fixed(0.22),
    "zone loads": Prior(0.3, 0.6, 20),
    "load law": _fixed(0.9),
    "load response": Prior(0.05, 0.3, 1),
    "earth path": _fixed(0.3),
}
SATURATED = 0.1  # An arc distorts a fault's current less than this.
OF_THE_FAULT = ("legs", "arc", "arc lag", "earth path", "earthing", "searched")
_UPDATES = 3
_NEGLIGIBLE_PU = 1e-6


class Uncertainty:
    """`effects` gives, by source, what one unit of each of its causes does to the observation."""

    def __init__(self, observation: Observation, effects: dict[str, np.ndarray]) -> None:
        diagonals = _meter_noise(observation)
        drift = observation.drift()
        clocks = {"drift": drift, "frequency": drift.sum(axis=1, keepdims=True)}
        effects = (
            (clocks if observation.has_jumps else {"no clocks": drift}) | observation.ct_errors() | effects
        )
        priors = PRIORS | _WITH_CURRENTS if observation.has_currents else PRIORS
        effects = {name: _compact(effect, priors[name].most) for name, effect in effects.items()}
        self._names = [*diagonals, *effects]
        self._diagonals = np.array(list(diagonals.values()))
        self._columns = np.hstack(list(effects.values()))
        self._owner = len(diagonals) + np.repeat(
            np.arange(len(effects)), [e.shape[1] for e in effects.values()]
        )
        self._priors = [priors[name] for name in self._names]
        self._variances = np.array([prior.first or prior.usual for prior in self._priors]) ** 2
        self._causes = np.zeros(len(self._owner))

    def estimate(self, name: str) -> float:
        """The likeliest value of a source that has one cause."""
        return (
            float(self._causes[self._owner == self._names.index(name)].sum()) if name in self._names else 0.0
        )

    def learn(self, residual: np.ndarray) -> float:
        """Returns what the sizes learnt cost under their priors, on the scale of χ²."""
        usual, most, weight = np.array([(p.usual**2, p.most**2, p.weight) for p in self._priors]).T
        noises = len(self._diagonals)
        for _ in range(_UPDATES):
            whitening = self._whitening(self._variances)
            pull = whitening.T @ (whitening @ residual)
            seen = ((whitening @ self._columns) ** 2).sum(axis=0)
            explained = pull @ self._columns
            self._causes = self._variances[self._owner] * explained
            determined = np.bincount(self._owner, seen, len(usual))
            squares = np.bincount(self._owner, explained**2, len(usual))
            determined[:noises] = self._diagonals @ (whitening**2).sum(axis=0)
            squares[:noises] = self._diagonals @ pull**2
            learnt = (weight * usual + self._variances**2 * squares) / (weight + self._variances * determined)
            self._variances = np.minimum(learnt, most)
        excess = self._variances / usual
        return float(weight @ (np.log(excess) + 1 / excess - 1))

    def whitening(self, without: tuple[str, ...] = ("searched",)) -> np.ndarray:
        """The lower-triangular matrix that gives a residual independent parts of unit variance."""
        return self._whitening(self._variances * [name not in without for name in self._names])

    def _whitening(self, variances: np.ndarray) -> np.ndarray:
        scaled = self._columns * np.sqrt(variances[self._owner])
        return whitening_of(scaled, variances[: len(self._diagonals)] @ self._diagonals)


def whitening_of(columns: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    covariance = columns @ columns.T
    covariance[np.diag_indices_from(covariance)] += diagonal + 1e-12 * covariance.trace()
    return lapack.dtrtri(
        lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)[0], lower=True, overwrite_c=True
    )[0]


def _meter_noise(observation: Observation) -> dict[str, np.ndarray]:
    """Variances for a size of one. Some noise grows with the voltage, and some is there at none."""
    voltage = observation.is_voltage * 1.0
    current = 1 - voltage
    gain = abs(observation.values) ** 2
    change = observation.changes**2
    zeros = np.zeros_like(gain)
    load = np.zeros_like(gain)
    load[~observation.is_voltage] = np.tile(gain[observation.is_load], 2)
    saturation = (observation.distortion > SATURATED) * observation.distortion**2 * (gain + load)
    parts = {
        "magnitude gain": (gain * voltage, zeros),
        "magnitude floor": (voltage, zeros),
        "angle gain": (zeros, gain * voltage),
        "angle floor": (zeros, voltage),
        "transient": (change * voltage,) * 2,
        "current transient": (change * current,) * 2,
        "current gain": (load,) * 2,
        "current floor": (observation.amp**2 * current,) * 2,
        "saturation": (saturation,) * 2,
    }
    return {name: np.concatenate(halves) for name, halves in parts.items()}


def _compact(effect: np.ndarray, most: float) -> np.ndarray:
    """The same covariance from no more columns than rows."""
    effect = effect[:, abs(effect).max(axis=0, initial=0) * most > _NEGLIGIBLE_PU]
    if effect.shape[1] <= len(effect):
        return effect
    gram = effect @ effect.T
    return np.linalg.cholesky(gram + 1e-12 * gram.trace() * np.eye(len(gram)))
