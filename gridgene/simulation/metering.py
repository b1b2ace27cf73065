"""What meters make of the truth: a fixed error each, noise, lost readings and spells of silence."""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np

from gridgene.network.model import Network
from gridgene.phasors import PHASES
from gridgene.readings import Measurand, Meter, Quantity, Readings
from gridgene.simulation.loading import peak_mw
from gridgene.simulation.profiles import HOUR, Drift

# Standard deviations of V, P and Q, as shares of the reading: about class 0.5 transformers and meters.
_GAIN_DEVIATIONS = (0.002, 0.004, 0.004)
_NOISE_DEVIATIONS = (0.0004, 0.004, 0.004)
_NOISE_FLOOR = 0.001  # on a power reading of nothing, as a share of the mean load
_DECIMALS = 6
_LOST_SHARE = 0.002
_SILENCE_READINGS = 100  # how long a link stays poor
_SILENCE_THRESHOLD = 3.1  # A drift passes this a thousandth of the time.
_SCADA_GAIN_DEVIATIONS = (0.003, 0.005)  # of the voltage and the current sensor
_SCADA_NOISE_DEVIATIONS = (0.0003, 0.003)
_SCADA_MEASURANDS = tuple(
    Measurand(quantity, phase)
    for quantity in (Quantity.VOLTS, Quantity.AMPS, Quantity.KW, Quantity.KVAR)
    for phase in PHASES
)
_SMART_GAIN_DEVIATION = 0.0015
_SMART_NOISE_DEVIATION = 0.0002  # of the voltage
_SMART_MEASURANDS = tuple(map(Measurand, (Quantity.VOLTS, Quantity.KWH, Quantity.KVARH)))


class _Links:
    """The meters' communications, and the source of their noise."""

    def __init__(self, count: int, interval: timedelta, rng: np.random.Generator) -> None:
        self._quality = Drift(rng, count, _SILENCE_READINGS * interval, interval)
        self._count = count
        self.noise, self._losses = rng.spawn(2)

    def missing(self, instants: int) -> np.ndarray:
        """(instants, meters): which of the next readings never arrive."""
        lost = self._losses.random((instants, self._count)) < _LOST_SHARE
        return lost | (self._quality.take(instants) > _SILENCE_THRESHOLD)


class Meters:
    """One at each bus."""

    def __init__(self, network: Network, interval: timedelta, rng: np.random.Generator) -> None:
        count = len(network.buses)
        floor_mw = _NOISE_FLOOR * peak_mw(network) / count
        self._gains = rng.normal(1, _GAIN_DEVIATIONS, (count, 3))
        self._floors = np.array([0, floor_mw, floor_mw])
        self._links = _Links(count, interval, rng)

    def read(self, truth: np.ndarray) -> np.ndarray:
        """Readings of (instants, buses, quantities). A dead bus reads exactly nothing."""
        deviations = (abs(truth) * _NOISE_DEVIATIONS + self._floors) * (truth[..., :1] > 0)
        values = truth * self._gains + deviations * self._links.noise.standard_normal(truth.shape)
        return (values.round(_DECIMALS) + 0.0).astype(np.float32)  # Adding 0 turns −0 into 0.

    def lose(self, values: np.ndarray) -> np.ndarray:
        """The next readings as they arrive, NaN where they do not."""
        return np.where(self._links.missing(len(values))[..., None], np.float32("nan"), values)


@dataclass(frozen=True, eq=False)
class FeederTruth:
    """An unbalanced feeder as it is, a row per instant."""

    times: np.ndarray
    customer_volts: np.ndarray  # (instants, customers); 0 where there is no supply
    customer_va: np.ndarray  # (instants, customers) complex, drawn
    scada_volts: np.ndarray  # (instants, devices, 3) complex
    scada_amps: np.ndarray  # the same, into each device's line
    taps: np.ndarray  # (instants, regulators)


class ScadaMeters:
    def __init__(self, meters: tuple[Meter, ...], interval: timedelta, rng: np.random.Generator) -> None:
        self._meters = meters
        self._gains = rng.normal(1, _SCADA_GAIN_DEVIATIONS, (len(meters), 3, 2))
        self._links = _Links(len(meters), interval, rng)

    def read(self, truth: FeederTruth) -> Readings:
        phasors = np.stack([truth.scada_volts, truth.scada_amps], axis=-1)
        noise = self._links.noise.normal(0, _SCADA_NOISE_DEVIATIONS, phasors.shape)
        volts, amps = np.moveaxis(phasors * (self._gains + noise), -1, 0)
        kva = volts * amps.conj() / 1000
        values = np.concatenate([abs(volts), abs(amps), kva.real, kva.imag], axis=2).round(1)
        return _readings(truth.times, self._meters, values, _SCADA_MEASURANDS, ~self._links.missing(len(kva)))


class SmartMeters:
    """One that has no supply reports nothing."""

    def __init__(
        self, meters: tuple[Meter, ...], has_kvarh: np.ndarray, interval: timedelta, rng: np.random.Generator
    ) -> None:
        self._meters = meters
        self._has_kvarh = has_kvarh
        self._hours = interval / HOUR
        self._gains = rng.normal(1, _SMART_GAIN_DEVIATION, (2, len(meters)))
        self._links = _Links(len(meters), interval, rng)

    def read(self, truth: FeederTruth) -> Readings:
        noise = self._links.noise.normal(0, _SMART_NOISE_DEVIATION, truth.customer_volts.shape)
        volts = truth.customer_volts * (self._gains[0] + noise)
        power_kva = (truth.customer_va * self._gains[1] / 1000).round(2)  # Resolution follows the interval.
        energy = power_kva * self._hours
        values = np.stack(
            [volts.round(1), energy.real, np.where(self._has_kvarh, energy.imag, np.nan)], axis=2
        )
        arrives = (volts > 0) & ~self._links.missing(len(volts))
        return _readings(truth.times, self._meters, values, _SMART_MEASURANDS, arrives)


def _readings(
    times: np.ndarray,
    meters: tuple[Meter, ...],
    values: np.ndarray,
    measurands: tuple[Measurand, ...],
    arrives: np.ndarray,
) -> Readings:
    """From `values`, (instants, meters, measurands), those where `arrives`, (instants, meters)."""
    instant, meter = np.nonzero(arrives)
    names = tuple(one.name for one in meters)
    kept = (values[arrives] + 0.0).astype(np.float32)
    return Readings(times[instant], meter.astype(np.int32), kept, names, measurands)
