"""How a real feeder, its loads and its meters differ from the model."""

from dataclasses import dataclass, replace

import numpy as np

from gridgene.network.circuit import Circuit, Lines
from gridgene.network.model import Network
from gridgene.network.solver import Operation, circuit_of


@dataclass(frozen=True)
class Spread:
    """A single number is the half-width of a uniform draw, as a share. A pair is a range."""

    line: float = 0.05  # each line's impedance, on its own
    resistance: float = 0.12  # all conductors together, with temperature
    earth: float = 0.25  # the earth return, with the soil
    source: float = 0.3
    tap: float = 0.03  # each regulator, about five steps
    source_voltage: float = 0.02
    load_level: tuple[float, float] = (0.3, 1.2)
    load: float = 0.25  # each load, about that level
    impedance_share: tuple[float, float] = (0.0, 1.0)  # of loads, whatever their law in the model
    generator_output: tuple[float, float] = (0.4, 1.0)
    generator_off: float = 0.4  # the chance that each is off
    fault_legs: float = 0.2
    earth_resistance_share: float = 0.3  # of two-phase earth faults have resistance of their own to earth
    meter_error: float = 0.005  # of ratio, and of phase in radians; the same before and during
    ct_error: float = 0.015  # the same, of a current transformer
    noise_pu: tuple[float, float] = (0.0003, 0.0015)  # the standard deviation of each phasor
    drifting_share: float = 0.4  # of events have clocks that drift between the two windows
    drift_degrees: tuple[float, float] = (0.05, 2.0)


WIDE = Spread()
EXACT = Spread(0, 0, 0, 0, 0, 0, (1, 1), 0, (0, 0), (1, 1), 0, 0, 0, 0, 0, (0, 0), 0)
_SINGLE_PHASE_EARTH_SHARE = 0.45  # of a self impedance, as on a three-phase line with Z0 = 3.5·Z1


def earth_return(lines: Lines) -> np.ndarray:
    """The part of each line's impedance matrix that all its conductors share."""
    present = (lines.impedance != 0).any(axis=2)
    count = present.sum(axis=1)
    own = np.trace(lines.impedance, axis1=1, axis2=2)
    mutual = (lines.impedance.sum(axis=(1, 2)) - own) / np.maximum(count * (count - 1), 1)
    shared = np.where(count > 1, mutual, _SINGLE_PHASE_EARTH_SHARE * own)
    return shared[:, None, None] * (present[:, :, None] & present[:, None])


def about_one(random: np.random.Generator, width: float, size: int | tuple[int, ...] = ()) -> np.ndarray:
    return random.uniform(1 - width, 1 + width, size)


def log_uniform(random: np.random.Generator, bounds: tuple[float, float], size: int) -> np.ndarray:
    low, high = bounds
    return low * (high / low if low else 0) ** random.random(size)


def vary_network(network: Network, spread: Spread, random: np.random.Generator) -> Network:
    circuit = circuit_of(network)
    lines = circuit.lines
    sources = circuit.sources
    equipment = circuit.equipment
    impedance = lines.impedance + (about_one(random, spread.resistance) - 1) * lines.impedance.real
    impedance += (about_one(random, spread.earth) - 1) * earth_return(lines)
    impedance *= about_one(random, spread.line, (len(impedance), 1, 1))
    taps = about_one(random, spread.tap, equipment.regulator.max(initial=0) + 1)[equipment.regulator]
    varied = replace(
        circuit,
        lines=replace(lines, impedance=impedance),
        sources=replace(sources, impedance=sources.impedance * about_one(random, spread.source)),
        equipment=replace(equipment, admittance=equipment.admittance / taps**equipment.tapped_ends),
    )
    return replace(network, three_phase=varied)


def draw_operation(
    circuit: Circuit, events: int, spread: Spread, random: np.random.Generator, on: np.ndarray | None = None
) -> Operation:
    """`on`, (events, generators), says which generators run; otherwise that is drawn too."""
    generator = circuit.loads.generator
    shape = (events, len(circuit.generators))
    level = random.uniform(*spread.load_level, (events, 1))
    loads = level * about_one(random, spread.load, (events, len(generator)))
    running = random.random(shape) >= spread.generator_off if on is None else on
    output = running * random.uniform(*spread.generator_output, shape)
    loads[:, generator >= 0] = output[:, generator[generator >= 0]]
    source = about_one(random, spread.source_voltage, (events, 1)) * np.ones(3, complex)
    return Operation(loads, random.uniform(*spread.impedance_share, events), source)


def measure(
    before: np.ndarray, during: np.ndarray, spread: Spread, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """True per-unit phasors, (events, meters, 3), as meters would report them, and each clock's drift."""
    events, meters, _ = shape = before.shape
    error = about_one(random, spread.meter_error, shape) * np.exp(
        1j * (about_one(random, spread.meter_error, shape) - 1)
    )
    noise = log_uniform(random, spread.noise_pu, events)[:, None, None]
    drift = np.radians(log_uniform(random, spread.drift_degrees, events))
    drift *= random.random(events) < spread.drifting_share
    # Half of them drift together, as when the frequency is off nominal.
    together = random.random((events, 1)) < 0.5
    turns = np.where(together, random.normal(size=(events, 1)), random.normal(size=(events, meters)))
    drifts = np.exp(1j * drift[:, None] * turns)[..., None]
    first, second = noise * random.normal(size=(2, *shape, 2)).view(complex)[..., 0]
    return before * error + first, during * drifts * error + second, drifts


def measure_currents(
    amps: np.ndarray, drifts: np.ndarray, spread: Spread, random: np.random.Generator
) -> np.ndarray:
    """From true phasors, (2 windows, events, meters, 3), to measured ones, (events, meters, 2, 3)."""
    ratio, angle = about_one(random, spread.ct_error, amps.shape)
    noise = random.normal(0, spread.ct_error / 5, (*amps.shape, 2)) @ (1, 1j)
    before, during = amps * ratio * np.exp(1j * (angle - 1)) * (1 + noise)
    return np.stack([before, during * drifts], axis=2)
