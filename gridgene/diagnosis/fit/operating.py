"""How loads and generators stood, judged from the voltage magnitudes just before the event."""

from dataclasses import dataclass

import numpy as np

from gridgene.diagnosis.fit.sensitivity import Background, Sensitivity
from gridgene.diagnosis.fit.uncertainty import PRIORS, whitening_of
from gridgene.network.solver import Operation, Solver

# What is assumed when the magnitudes say nothing, and how far off it may be: shares of the ratings.
_LOAD_LEVEL, _LOAD_SPREAD = 0.75, 0.3
_OUTPUT, _OUTPUT_SPREAD = 0.5, 0.45
_IMPEDANCE_SHARE = 0.4
_METER_ERROR_PU, _SUPPLY_SPREAD_PU = 0.004, 0.03
_PLAUSIBLE_PU = 0.2  # A magnitude further from 1 than this is in some other unit.
_BELIEVED_MISFIT = 3.0  # χ² per magnitude, above which a tap or capacitor is not as modelled
_OTHER_ERRORS = ("lines", "conductors", "source", "taps", "loads", "load law")


@dataclass(frozen=True, eq=False)
class _Estimate:
    values: np.ndarray  # the load level, then each generator's output
    spreads: np.ndarray


class OperatingPoints:
    """A linear Gaussian estimate about the usual operating point."""

    def __init__(self, solver: Solver, metered: np.ndarray, sensitivity: Sensitivity) -> None:
        self._solver, self._sensitivity, self._base = solver, sensitivity, solver.base_voltage[metered]
        generators = len(solver.circuit.generators)
        self._prior = _Estimate(
            np.array([_LOAD_LEVEL, *[_OUTPUT] * generators]),
            np.array([_LOAD_SPREAD, *[_OUTPUT_SPREAD] * generators]),
        )
        self.usual = self._background(self._prior)
        voltages = self.usual.voltages[metered]
        self._expected = abs(voltages) / self._base
        rises = {
            name: (e * (self._expected / voltages)[:, None]).real for name, e in self.usual.effects.items()
        }
        self._rises = np.hstack([rises["load level"], rises["generators"]]) * self._prior.spreads
        others = [rises[name] * PRIORS[name].usual for name in _OTHER_ERRORS]
        self._errors = np.hstack([self._rises, *others, _SUPPLY_SPREAD_PU * self._expected[:, None]])

    def estimate(self, magnitudes: np.ndarray) -> Background:
        """`magnitudes` are at the metered nodes, in per unit, volts or kilovolts; NaN where unknown."""
        readings = magnitudes * np.array([np.ones(len(self._base)), 1 / self._base, 1000 / self._base])
        plausible = abs(readings - 1) < _PLAUSIBLE_PU
        known = plausible.any(axis=0)
        if known.sum() < 2:
            return self.usual
        excess = (readings[plausible.argmax(axis=0), np.arange(len(known))] - self._expected)[known]
        whitening = whitening_of(self._errors[known], np.full(len(excess), _METER_ERROR_PU**2))
        residual, rises = whitening @ excess, whitening @ self._rises[known]
        if residual @ residual > _BELIEVED_MISFIT * len(residual):
            return self.usual
        values = self._prior.values + self._prior.spreads * (residual @ rises)
        spreads = self._prior.spreads * np.sqrt(np.maximum(1 - (rises**2).sum(axis=0), 0.01))
        return self._background(_Estimate(np.clip(values, 0, [1.5, *[1] * (len(values) - 1)]), spreads))

    def _background(self, estimate: _Estimate) -> Background:
        legs = estimate.values[None, self._solver.circuit.loads.generator + 1]
        operation = Operation(legs, np.array([_IMPEDANCE_SHARE]), np.ones((1, 3), complex))
        return self._sensitivity.background(operation, estimate.spreads)
