"""How loads and generators stood, judged from the currents or else the voltages just before the event."""

from dataclasses import dataclass

import numpy as np

from gridgene.diagnosis.examples import Examples
from gridgene.diagnosis.fit.observation import referenced
from gridgene.diagnosis.fit.sensitivity import PreFault, Sensitivity
from gridgene.diagnosis.fit.uncertainty import PRIORS, whitening_of
from gridgene.network.solver import Operation, Solver
from gridgene.simulation.probes import ABSENT, Probes

# What is assumed when the meters say nothing, and how far off it may be: shares of the ratings.
_LOAD_LEVEL, _LOAD_DEVIATION = 0.75, 0.3
_OUTPUT, _OUTPUT_DEVIATION = 0.5, 0.45
_IMPEDANCE_SHARE = 0.4
_METER_ERROR_PU, _SUPPLY_DEVIATION_PU = 0.004, 0.03
_PLAUSIBLE_PU = 0.2  # A magnitude further from 1 than this is in some other unit.
_BELIEVED_MISFIT = 3.0  # χ² per magnitude, above which a tap or capacitor is not as modelled
_OTHER_ERRORS = ("lines", "conductors", "source", "taps", "loads", "load law")


@dataclass(frozen=True, eq=False)
class _Estimate:
    values: np.ndarray  # the load level, then each generator's output
    deviations: np.ndarray


class OperatingPoints:
    """A linear Gaussian state estimate about the usual operating point."""

    def __init__(self, solver: Solver, probes: Probes, sensitivity: Sensitivity) -> None:
        self._solver = solver
        self._probes = probes
        self._sensitivity = sensitivity
        self._base = solver.base_voltage[probes.nodes]
        generators = len(solver.circuit.generators)
        self._prior = _Estimate(
            np.array([_LOAD_LEVEL, *[_OUTPUT] * generators]),
            np.array([_LOAD_DEVIATION, *[_OUTPUT_DEVIATION] * generators]),
        )
        self.usual = self._pre_fault(self._prior)

    def per_unit(self, magnitudes: np.ndarray) -> np.ndarray:
        """`magnitudes`, (meters, 3), in per unit, volts or kilovolts. NaN where they are in none of those."""
        readings = magnitudes * np.array([np.ones(self._base.shape), 1 / self._base, 1000 / self._base])
        plausible = (abs(readings - 1) < _PLAUSIBLE_PU) & (self._probes.voltage != ABSENT)
        chosen = np.take_along_axis(readings, plausible.argmax(axis=0)[None], axis=0)[0]
        return np.where(plausible.any(axis=0), chosen, np.nan)

    def volts(self, example: Examples) -> np.ndarray:
        """(meters, 3) the size of each voltage before the event, as measured or else as modelled."""
        measured = self.per_unit(example.magnitudes[0]) * self._base
        return np.where(np.isnan(measured), abs(self.usual.readings[self._probes.voltage]), measured)

    def estimate(self, example: Examples) -> PreFault:
        """Of the first of `example`."""
        has_current = referenced(example, self._probes)
        return self._by_currents(example, has_current) if has_current.any() else self._by_voltages(example)

    def _by_currents(self, example: Examples, known: np.ndarray) -> PreFault:
        """By the part of each that is in phase with its voltage, which capacitors do not move."""
        probes = self._probes.current[known]
        along = np.exp(-1j * np.angle(self.usual.readings[self._probes.voltage[known]]))
        rises = {name: (one[probes] * along[:, None]).real for name, one in self.usual.effects.items()}
        excess = example.currents[0, :, 0][known].real - (self.usual.readings[probes] * along).real
        errors = rises["zone loads"] * PRIORS["zone loads"].usual
        estimate, _ = self._update(excess, rises, errors, PRIORS["current floor"].most)
        return self._pre_fault(_Estimate(estimate.values, self._prior.deviations))  # The fit uses them again.

    def _by_voltages(self, example: Examples) -> PreFault:
        measured = self.per_unit(example.magnitudes[0])
        known = np.isfinite(measured)
        if known.sum() < 2:
            return self.usual
        probes = self._probes.voltage[known]
        voltages = self.usual.readings[probes]
        expected = abs(voltages) / self._base[known]
        rises = {
            name: (one[probes] * (expected / voltages)[:, None]).real
            for name, one in self.usual.effects.items()
        }
        errors = _SUPPLY_DEVIATION_PU * expected[:, None]
        estimate, misfit = self._update(measured[known] - expected, rises, errors, _METER_ERROR_PU)
        return self.usual if misfit > _BELIEVED_MISFIT else self._pre_fault(estimate)

    def _update(
        self, excess: np.ndarray, rises: dict[str, np.ndarray], errors: np.ndarray, noise: float
    ) -> tuple[_Estimate, float]:
        """The posterior, and χ² per reading."""
        wanted = np.hstack([rises["load level"], rises["generators"]]) * self._prior.deviations
        others = [rises[name] * PRIORS[name].usual for name in _OTHER_ERRORS]
        whitening = whitening_of(np.hstack([wanted, *others, errors]), np.full(len(excess), noise**2))
        residual = whitening @ excess
        wanted = whitening @ wanted
        values = self._prior.values + self._prior.deviations * (residual @ wanted)
        deviations = self._prior.deviations * np.sqrt(np.maximum(1 - (wanted**2).sum(axis=0), 0.01))
        values = np.clip(values, [0.05, *[0] * (len(values) - 1)], [1.5, *[1] * (len(values) - 1)])
        return _Estimate(values, deviations), float(residual @ residual) / len(residual)

    def _pre_fault(self, estimate: _Estimate) -> PreFault:
        loads = estimate.values[None, self._solver.circuit.loads.generator + 1]
        operation = Operation(loads, np.array([_IMPEDANCE_SHARE]), np.ones((1, 3), complex))
        return self._sensitivity.pre_fault(operation, estimate.deviations)
