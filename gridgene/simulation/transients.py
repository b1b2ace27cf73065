"""Self-clearing faults, and the harmless transients that resemble them, as recorders would capture them.

Each is a current drawn at one place. The network carries it to the meters through its impedances at the power
frequency, each taken as a resistance and an inductance. So no capacitor rings, except one that is switched.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum

import numpy as np

from gridgene.formats.comtrade import AnalogChannel, Record
from gridgene.network.solver import end_shares, thevenin
from gridgene.phasors import PHASES
from gridgene.simulation.deviations import WIDE, draw_operation, log_uniform
from gridgene.simulation.disturbances import Cause, Feeder, Plan
from gridgene.simulation.probes import ABSENT
from gridgene.simulation.recordings import NOISE_AMPS, NOISE_PU, record_event, simulated_record

_STEPS, _PER_CYCLE = 256, 64  # a cycle, as solved and as recorded
_CYCLES_BEFORE = 6
_CYCLES_AFTER = 8
_ARC_PU = (0.03, 0.12)  # of the peak voltage
_FAULT_OHM = (0.02, 1.0)
_MAX_MOTOR_SHARE = 0.6  # of the feeder's load, as in the phasor simulation
_FIRST_GAP = timedelta(days=6)
_QUICKENING = 0.55


class Harmless(StrEnum):
    CAPACITOR = "capacitor switching"
    INRUSH = "inrush"
    MOTOR_START = "motor start"


@dataclass(frozen=True)
class WeakSpot:
    """A failing splice or insulator."""

    section: int  # index into `Feeder.sections`
    position: float
    phase: int
    resistance_ohm: float
    arc_pu: float  # of the peak voltage

    @classmethod
    def drawn(cls, feeder: Feeder, rng: np.random.Generator) -> "WeakSpot":
        section, phase = rng.choice(np.argwhere(feeder.sections.permits[:, 1:4])).tolist()
        return cls(
            section, rng.random(), phase, float(log_uniform(rng, _FAULT_OHM, 1)[0]), rng.uniform(*_ARC_PU)
        )


def quickening_times(failure: datetime, count: int, first_gap: timedelta = _FIRST_GAP) -> Iterator[datetime]:
    """`count` times before `failure`, ever closer together."""
    gaps = [first_gap * _QUICKENING**number for number in range(count)]
    return (failure - sum(gaps[number:], timedelta()) for number in range(count))


def record_flashover(
    feeder: Feeder, spot: WeakSpot, time: datetime, rng: np.random.Generator
) -> dict[str, Record]:
    """By meter. It strikes near a crest of the voltage, and its arc differs each time."""
    place = _Place(feeder, spot.section, spot.position, rng)
    own = place.impedance[spot.phase, spot.phase]
    peak = 2**0.5 * abs(place.volts[spot.phase])
    strike = np.radians(rng.uniform(70, 115))
    sign = rng.choice([1, -1])
    ohm = own.real + spot.resistance_ohm * rng.uniform(0.6, 1.6)
    arc = peak * spot.arc_pu * rng.uniform(0.7, 1.3)
    # X·di/dθ + R·i + U = V·sin(θ + strike), from rest, until the current's first zero.
    turned = place.angles.clip(0)
    loop = complex(ohm, own.imag)
    decay = np.exp(-turned * ohm / own.imag)
    lag = strike - np.angle(loop)
    current = peak / abs(loop) * (np.sin(turned + lag) - np.sin(lag) * decay) - arc / ohm * (1 - decay)
    current *= np.cumsum((current < 0) & (turned > 0)) == 0
    start = strike + (sign < 0) * np.pi - np.pi / 2 - np.angle(place.volts[spot.phase])
    return place.records(np.outer(sign * current, np.arange(3) == spot.phase), start, time, rng)


def record_harmless(
    feeder: Feeder, kind: Harmless, time: datetime, rng: np.random.Generator
) -> dict[str, Record]:
    """By meter, at a random place. A bank or a transformer may have one phase or all of its line's."""
    section = int(rng.integers(len(feeder.sections.names)))
    place = _Place(feeder, section, rng.random(), rng)
    (phases,) = np.nonzero(feeder.sections.permits[section, 1:4])
    if kind is not Harmless.MOTOR_START and rng.random() < 0.4:
        phases = rng.choice(phases, 1)
    start = rng.uniform(0, 2 * np.pi)
    turned = place.angles.clip(0)[:, None]
    closing = start + np.angle(place.volts[phases])  # The voltage is its peak times cos(closing + turned).
    own = place.impedance[phases, phases]
    short_circuit = 2**0.5 * abs(place.volts[phases] / own)
    if kind is Harmless.CAPACITOR:
        # The harmonic order of its ringing. Its current is the short-circuit one over the square of this.
        order = rng.uniform(5, 15)
        fading = np.exp(-turned * order * rng.uniform(0.03, 0.25))
        ringing = order * np.cos(closing) * np.sin(order * turned) + np.sin(closing) * np.cos(order * turned)
        drawn = short_circuit / order**2 * (ringing * fading - np.sin(closing + turned))
    elif kind is Harmless.INRUSH:
        offset = (rng.uniform(-0.7, 0.7, len(phases)) - np.sin(closing)) * np.exp(
            -turned / rng.uniform(30, 200)
        )
        flux = np.sin(closing + turned) + offset
        drawn = short_circuit * rng.uniform(0.02, 0.2) * np.sign(flux) * (abs(flux) - 1.15).clip(0)
    else:
        lag = rng.uniform(1.1, 1.4)
        offset = np.cos(closing - lag) * np.exp(-turned / np.tan(lag))
        load = 2**0.5 * abs(feeder.circuit.loads.power.sum()) / 3 / abs(place.volts[phases])
        peak = np.minimum(short_circuit * rng.uniform(0.02, 0.1), _MAX_MOTOR_SHARE * load)
        drawn = peak * (np.cos(closing + turned - lag) - offset)
    currents = np.zeros((len(turned), 3))
    currents[:, phases] = drawn * (turned > 0)
    return place.records(currents, start, time, rng)


class _Place:
    """A point on a section at some hour of some day, and what a current drawn there does to each probe."""

    def __init__(self, feeder: Feeder, section: int, position: float, rng: np.random.Generator) -> None:
        self._feeder = feeder
        solver = feeder.solver
        line = feeder.sections.line[section]
        ends = solver.circuit.lines.nodes[line, :, :3].ravel()
        shares = end_shares(np.array(position))
        (voltages,) = solver.solve(draw_operation(solver.circuit, 1, WIDE, rng), None).voltages
        rows = solver.impedance(ends)
        matrix = feeder.probes.matrix(solver)
        self.angles = 2 * np.pi * np.arange(-_CYCLES_BEFORE * _STEPS, _CYCLES_AFTER * _STEPS) / _STEPS
        self.volts = shares @ voltages[ends]
        self.impedance = thevenin(
            rows[:, ends], solver.circuit.lines.impedance[line, :3, :3], np.array(position)
        )
        self._before = matrix @ voltages
        self._transfer = shares @ (feeder.probes.through(np.array([line]))[0] - rows @ matrix.T)

    def records(
        self, drawn: np.ndarray, start: float, time: datetime, rng: np.random.Generator
    ) -> dict[str, Record]:
        """`drawn` is (angles, 3) in amperes. At the onset, every phasor has turned by `start`."""
        feeder = self._feeder
        hz = feeder.circuit.frequency_hz
        waves = 2**0.5 * np.outer(np.exp(1j * (self.angles + start)), self._before).real
        waves += drawn @ self._transfer.real + np.gradient(drawn, self.angles, axis=0) @ self._transfer.imag
        sampled = waves.reshape(-1, _STEPS // _PER_CYCLE, waves.shape[1]).mean(axis=1)
        times_s = np.arange(len(sampled)) / (_PER_CYCLE * hz)
        records = {}
        for at, meter in enumerate(feeder.meters):
            probes = np.r_[feeder.probes.voltage[at], feeder.probes.current[at]]
            (present,) = np.nonzero(probes != ABSENT)
            noise = np.r_[NOISE_PU * feeder.solver.base_voltage[feeder.nodes[at]], [NOISE_AMPS] * 3][present]
            channels = [
                AnalogChannel(f"{'VI'[k // 3]}{PHASES[k % 3]}", "VA"[k // 3], PHASES[k % 3]) for k in present
            ]
            analog = rng.normal(sampled[:, probes[present]], noise)
            if channels:
                records[meter.name] = simulated_record(
                    meter.name, channels, times_s, analog, hz, time, _CYCLES_BEFORE / hz
                )
        return records


def record_failing_site(
    feeder: Feeder,
    spot: WeakSpot,
    failure: datetime,
    flashovers: int,
    rng: np.random.Generator,
    first_gap: timedelta = _FIRST_GAP,
) -> Iterator[tuple[datetime, dict[str, Record]]]:
    """Each event's time and records: the flashovers, ever closer together, and then a lasting fault."""
    for time in quickening_times(failure, flashovers, first_gap):
        yield time, record_flashover(feeder, spot, time, rng)
    yield failure, record_failure(feeder, spot, failure, rng)


def record_failure(
    feeder: Feeder, spot: WeakSpot, time: datetime, rng: np.random.Generator
) -> dict[str, Record]:
    """By meter: the lasting fault. Its lines are as modelled, like those of the flashovers before it."""
    values = Cause.FAULT, 1 + spot.phase, spot.section, spot.position, spot.resistance_ohm
    events = feeder.simulate(
        Plan(*(np.array([value]) for value in values)),
        rng,
        replace(WIDE, line=0, resistance=0, earth=0, source=0),
    )
    return record_event(feeder, events, 0, time, rng)
