"""What fault recorders would capture of a simulated event.

The waveforms are drawn from phasors, so they hold no switching transient. They do hold what hinders
reading real records: background harmonics, noise, a frequency off nominal and clocks that disagree.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta

import numpy as np

from gridgene.errors import InputError
from gridgene.formats.comtrade import AnalogChannel, Record
from gridgene.formats.names import Names
from gridgene.network.circuit import EARTH
from gridgene.network.model import Network
from gridgene.network.solver import Solver
from gridgene.phasors import PHASES, FaultType
from gridgene.readings import Meter
from gridgene.simulation.disturbances import Cause, Events, Feeder, Plan
from gridgene.simulation.faults import TYPES

_SAMPLES_PER_CYCLE = 64
_CYCLES_BEFORE = 8
_CYCLES = 20
_CLEARING_CYCLES = (5, 8)
_FREQUENCY_SPREAD_HZ = 0.03
_CLOCK_ERROR_S = 0.001  # either way
_HARMONICS_PU = {5: 0.012, 7: 0.007}
NOISE_PU = 0.001
NOISE_AMPS = 1.0


def record_fault(
    network: Network,
    meters: Sequence[Meter | str],
    section: str,
    time: datetime,
    fault_type: FaultType = FaultType.AG,
    *,
    position: float = 0.5,
    resistance_ohm: float = 2.0,
    seed: int = 0,
) -> dict[str, Record]:
    """Each meter's record of one fault, `position` of the way along `section` of a feeder model."""
    feeder = Feeder(network, meters)
    rng = np.random.default_rng(seed)
    sections = Names(feeder.sections.names, "line section")
    if (name := sections.find(section)) is None:
        raise InputError(sections.unknown(section), field="section")
    index = feeder.sections.names.index(name)
    kind = TYPES.index(fault_type)
    if not feeder.sections.permits[index, kind]:
        raise InputError(f"{name} cannot have a fault of type {fault_type}", field="fault_type")
    plan = Plan(*(np.array([value]) for value in (Cause.FAULT, kind, index, position, resistance_ohm)))
    return record_event(feeder, feeder.simulate(plan, rng), 0, time, rng)


def record_event(
    feeder: Feeder, events: Events, event: int, time: datetime, rng: np.random.Generator
) -> dict[str, Record]:
    """By meter. The event begins at `time`. A fault ends when its section opens; any other event lasts."""
    nominal_hz = feeder.circuit.frequency_hz
    times_s = np.arange(_CYCLES * _SAMPLES_PER_CYCLE) / (_SAMPLES_PER_CYCLE * nominal_hz)
    onset_s = _CYCLES_BEFORE / nominal_hz
    changes_s = onset_s, onset_s + rng.uniform(*_CLEARING_CYCLES) / nominal_hz
    frequency_hz = rng.normal(nominal_hz, _FREQUENCY_SPREAD_HZ)
    phase = rng.uniform(0, 2 * np.pi)
    stages = np.stack([events.before[event], events.during[event], _after(feeder, events, event)])
    records = {}
    currents = _current_stages(feeder, events, event)
    for index, meter in enumerate(events.meters):
        (present,) = np.nonzero(feeder.nodes[index] != EARTH)
        if not len(present):
            continue
        true_s = times_s + rng.uniform(-_CLOCK_ERROR_S, _CLOCK_ERROR_S)
        turning = np.exp(1j * (2 * np.pi * frequency_hz * true_s + phase))
        phasors = stages[np.searchsorted(changes_s, true_s), index][:, present] * turning[:, None]
        peak_kv = 2**0.5 * feeder.solver.base_voltage[feeder.nodes[index, present]] / 1000
        channels = [AnalogChannel(f"V{PHASES[at]}", "kV", PHASES[at]) for at in present]
        analog = [peak_kv * _distorted(phasors, rng)]
        if len(carried := np.flatnonzero(np.isfinite(currents[0, index]))):
            amps = currents[np.searchsorted(changes_s, true_s), index][:, carried] * turning[:, None]
            channels += [AnalogChannel(f"I{PHASES[at]}", "A", PHASES[at]) for at in carried]
            analog.append(2**0.5 * amps.real + rng.normal(0, NOISE_AMPS, amps.shape))
        records[meter] = simulated_record(
            meter, channels, times_s, np.hstack(analog), nominal_hz, time, onset_s
        )
    return records


def simulated_record(
    meter: str,
    channels: Sequence[AnalogChannel],
    times_s: np.ndarray,
    analog: np.ndarray,
    nominal_hz: float,
    time: datetime,
    onset_s: float,
) -> Record:
    """Triggered at `time`, which is `onset_s` after its first sample."""
    return Record(
        station=meter,
        channels=tuple(channels),
        times_s=times_s,
        analog=analog,
        nominal_hz=nominal_hz,
        start=time - timedelta(seconds=onset_s),
        trigger=time,
        device="GridGene simulation",
        data_format="BINARY",
    )


def _current_stages(feeder: Feeder, events: Events, event: int) -> np.ndarray:
    """(3, meters, 3) before, during and after. A breaker that carried a fault's current has then opened."""
    if events.currents is None:
        return np.full((3, *feeder.nodes.shape), np.nan)
    before, during = events.currents[event].transpose(1, 0, 2)
    if events.plan.cause[event] != Cause.FAULT:
        return np.stack([before, during, during])
    tripped = (abs(during) > 2 * abs(before)).any(axis=1, keepdims=True)
    return np.stack([before, during, (_after(feeder, events, event) != 0) * before * ~tripped])


def _after(feeder: Feeder, events: Events, event: int) -> np.ndarray:
    """(meters, 3). With the faulted section open, what is still fed recovers and the rest is dead."""
    if events.plan.cause[event] != Cause.FAULT:
        return events.during[event]
    isolated = feeder.network.switched({feeder.sections.names[events.plan.section[event]]: False})
    return events.before[event] * Solver(isolated).energised[feeder.nodes]


def _distorted(phasors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    wave = phasors.real + rng.normal(0, NOISE_PU, phasors.shape)
    for order, size_pu in _HARMONICS_PU.items():
        wave += size_pu * abs(phasors) * np.cos(order * np.angle(phasors) + rng.uniform(0, 2 * np.pi))
    return wave
