"""The supply as the relay at the feeder's head measured it, which needs no model of the source."""

from dataclasses import dataclass

import numpy as np

from gridgene.diagnosis.examples import Examples
from gridgene.diagnosis.fit.observation import referenced
from gridgene.diagnosis.fit.routes import Routes
from gridgene.diagnosis.fit.sensitivity import PreFault, Sensitivity
from gridgene.simulation.disturbances import Feeder

_AS_MODELLED = 0.25  # A source impedance that is further off than this share is not the model's at all.
_MIN_SAG_PU = 0.01


@dataclass(frozen=True, eq=False)
class Supply:
    source: np.ndarray  # (3,) times the source's voltage, to give the head the sag that was measured
    is_as_modelled: bool
    measured_ohm: float  # behind the relay, in the fault's loop
    modelled_ohm: float

    @property
    def note(self) -> str:
        return (
            f"The source behind the relay measured {self.measured_ohm:.2g} Ω, and the model has "
            f"{self.modelled_ohm:.2g} Ω, so the measured one is used. Check the short-circuit level."
        )


def measure_supply(
    feeder: Feeder,
    routes: Routes,
    sensitivity: Sensitivity,
    example: Examples,
    pre_fault: PreFault,
    volts: np.ndarray,
) -> Supply | None:
    """None unless a meter that feeds every section gave three voltages to earth and three currents."""
    probes = feeder.probes
    is_head = routes.behind.all(axis=1) & referenced(example, probes).all(axis=1) & ~example.line_to_line[0]
    if not is_head.any():
        return None
    meter = int(is_head.argmax())
    voltage = probes.voltage[meter]
    current = probes.current[meter]
    before = pre_fault.readings[voltage]
    sag = (example.ratios[0, meter] - 1) * before
    change = np.diff(example.currents[0, meter], axis=0)[0] / volts[meter] * before
    beyond = feeder.circuit.lines.nodes[probes.line[meter], 1 - probes.end[meter], :3]
    transfer = sensitivity.transfer.nodes[:, beyond]
    source_ohm = -transfer[voltage] @ np.linalg.pinv(transfer[current])
    unexplained = sag + source_ohm @ change
    by_source = sensitivity.probes @ feeder.solver.source_response.T
    shift = np.linalg.lstsq(by_source[voltage] + source_ohm @ by_source[current], unexplained, rcond=1e-2)[0]
    measured, modelled, amps = (float(np.linalg.norm(one)) for one in (sag, source_ohm @ change, change))
    limit = max(_AS_MODELLED * max(measured, modelled), _MIN_SAG_PU * abs(before).max())
    return Supply(1 + shift, bool(np.linalg.norm(unexplained) < limit), measured / amps, modelled / amps)
