"""Meters, their channels, and readings as meters report them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from itertools import chain, compress, count, repeat

import numpy as np

TIME = np.dtype("datetime64[us]")
MICROSECOND = timedelta(microseconds=1)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_instant(time: datetime) -> np.datetime64:
    return np.datetime64(time.astimezone(UTC).replace(tzinfo=None), "us")


def to_datetime(instant: np.datetime64) -> datetime:
    return EPOCH + int(instant.astype(TIME).astype(np.int64)) * MICROSECOND


@dataclass(frozen=True)
class Meter:
    """What reports readings: at a bus, at the end of a line, or at a customer behind a service transformer.

    A bus may have several. By default it has one, named after it.
    """

    name: str
    bus: str = ""  # empty if only its transformer is known
    phase: str = ""  # empty for all three; a customer's is the primary phase of its transformer
    ratio: float = 1.0  # of its voltage transformer
    line: str = ""  # it measures the flow from its bus into this line
    transformer: str = ""  # the service transformer that feeds this customer
    nominal_volts: float | None = None  # what it reads, phase to earth, at 1 per unit


@dataclass(frozen=True)
class IntervalChange:
    """From `since` until its next change, each of a meter's interval energies covers `interval`."""

    meter: str
    since: datetime
    interval: timedelta


class Quantity(StrEnum):
    """At a line end, power and energy are positive into the line.

    Elsewhere, power is the net injection, so a load's is negative, and energy is positive for consumption.
    """

    V_PU = "v_pu"
    P_MW = "p_mw"
    Q_MVAR = "q_mvar"
    VOLTS = "volts"
    AMPS = "amps"
    KW = "kw"
    KVAR = "kvar"
    KWH = "kwh"  # of the interval that starts at the reading's time
    KVARH = "kvarh"
    KWH_REGISTER = "kwh_register"  # the running total at the reading's time
    KVARH_REGISTER = "kvarh_register"
    TAP = "tap"  # a regulator's position, in steps from neutral
    SWITCH = "switch"  # 1 if closed, 0 if open


@dataclass(frozen=True, order=True)
class Measurand:
    """A quantity on a phase (A, B or C) or between two (AB, BC or CA).

    With no phase it is the meter's only one, or else the mean of its voltages or the total of its powers.
    """

    quantity: Quantity
    phase: str = ""

    def __str__(self) -> str:
        """Its name as a column or a field, such as `kwh` or `volts_a`."""
        return f"{self.quantity}_{self.phase.lower()}" if self.phase else str(self.quantity)


@dataclass(frozen=True, order=True)
class Channel:
    """One series of readings. Its meter says at which bus or line end it is measured."""

    meter: str
    quantity: Quantity
    phase: str = ""

    @property
    def measurand(self) -> Measurand:
        return Measurand(self.quantity, self.phase)


QUANTITIES: tuple[str, ...] = (Quantity.V_PU.value, Quantity.P_MW.value, Quantity.Q_MVAR.value)
"""A meter's mean voltage and its total powers."""
TOTALS = tuple(Measurand(Quantity(name)) for name in QUANTITIES)
INTERVAL_ENERGIES = (Quantity.KWH, Quantity.KVARH)
REGISTERS = (Quantity.KWH_REGISTER, Quantity.KVARH_REGISTER)
BETWEEN_PHASES = "LL"
"""In place of a voltage's phase: it is between phases, but of no one pair."""
_MEASURANDS = (
    *(Measurand(quantity, phase) for quantity in Quantity for phase in ("", "A", "B", "C", "AB", "BC", "CA")),
    Measurand(Quantity.V_PU, BETWEEN_PHASES),
    Measurand(Quantity.VOLTS, BETWEEN_PHASES),
)
MEASURANDS = {str(measurand): measurand for measurand in _MEASURANDS}
"""Every measurand, by its name as a column or a field."""


def in_standard_order(measurands: Iterable[Measurand]) -> tuple[Measurand, ...]:
    """Each once. Readings of nothing but totals always have all three."""
    found = set(measurands)
    return TOTALS if found.issubset(TOTALS) else tuple(sorted(found, key=_MEASURANDS.index))


def value_type(measurands: Iterable[Measurand]) -> np.dtype:
    """A register needs more digits than float32 has, since only its advances matter."""
    return np.dtype(np.float64 if any(one.quantity in REGISTERS for one in measurands) else np.float32)


@dataclass(frozen=True, eq=False)
class Readings:
    """A row per meter and time, in order of arrival. For one channel and time the later row wins."""

    times: np.ndarray  # (readings,) datetime64[us], UTC
    meter_index: np.ndarray  # (readings,) int32, into `meters`
    values: np.ndarray  # (readings, measurands); NaN where missing. Float32, or float64 to hold a register.
    meters: tuple[str, ...]
    measurands: tuple[Measurand, ...] = TOTALS

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, rows: slice | np.ndarray) -> "Readings":
        if isinstance(rows, slice):
            values = self.values[rows]
        else:  # `take` is several times as fast as indexing a table's rows.
            rows = np.flatnonzero(rows) if np.asarray(rows).dtype == bool else rows
            values = self.values.take(rows, axis=0)
        return replace(self, times=self.times[rows], meter_index=self.meter_index[rows], values=values)

    @classmethod
    def join(cls, parts: Sequence["Readings"]) -> "Readings":
        if not parts:
            return cls(np.empty(0, TIME), np.empty(0, np.int32), np.empty((0, len(TOTALS)), np.float32), ())
        if len(parts) == 1:
            return parts[0]
        meters = meters_of(parts)
        measurands = tuple(dict.fromkeys(one for part in parts for one in part.measurands))
        return cls(
            np.concatenate([part.times for part in parts]),
            np.concatenate([part.columns_in(meters) for part in parts]),
            np.concatenate([part.values_of(measurands) for part in parts]),
            meters,
            measurands,
        )

    def of_meters(self, is_kept: np.ndarray) -> "Readings":
        """Of the meters that `is_kept` marks, and listing only those."""
        if is_kept.all():
            return self
        own = self[is_kept.take(self.meter_index)]
        places = np.cumsum(is_kept, dtype=np.int32) - 1
        meters = tuple(compress(self.meters, is_kept.tolist()))
        return replace(own, meter_index=places.take(own.meter_index), meters=meters)

    def columns_in(self, meters: tuple[str, ...]) -> np.ndarray:
        """The index of each reading's meter in `meters`, or −1."""
        if meters == self.meters:
            return self.meter_index
        indices = dict(zip(meters, count()))
        return np.fromiter(map(indices.get, self.meters, repeat(-1)), np.int32).take(self.meter_index)

    def values_of(self, measurands: tuple[Measurand, ...]) -> np.ndarray:
        """(readings, measurands), with NaN for those that were not reported."""
        if measurands == self.measurands:
            return self.values
        values = np.full((len(self), len(measurands)), np.nan, self.values.dtype)
        for column, measurand in enumerate(measurands):
            if measurand in self.measurands:
                values[:, column] = self.values[:, self.measurands.index(measurand)]
        return values


def meters_of(parts: Iterable[Readings]) -> tuple[str, ...]:
    """Each once, in the order in which they are first listed."""
    return tuple(dict.fromkeys(chain.from_iterable(part.meters for part in parts)))
