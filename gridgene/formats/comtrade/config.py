"""The configuration half of a record (IEEE C37.111, the .cfg file)."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import MAXYEAR, datetime, timedelta, timezone
from itertools import islice
from typing import NamedTuple

from gridgene.errors import InputError
from gridgene.formats.comtrade.record import AnalogChannel

MAX_CHANNELS = 10_000
MAX_RATES = 999  # The standard's own limit.
RATE_RANGE_HZ = (1e-6, 1e9)
BINARY_TYPES = {"BINARY": "<i2", "BINARY32": "<i4", "FLOAT32": "<f4"}

_DATE = re.compile(r"(\d{1,4})[/.-](\d{1,2})[/.-](\d{1,4})")
_CLOCK = re.compile(r"(\d{1,2}):(\d{1,2}):(\d{1,2})(?:\.(\d*))?")
_ZONE = re.compile(r"([+-]?)(\d{1,2})(?:h(\d{1,2}))?", re.IGNORECASE)


class Scale(NamedTuple):
    """A stored number x stands for gain · x + offset."""

    gain: float
    offset: float
    largest: float


@dataclass(frozen=True)
class Rate:
    """`hz` is zero where only the timestamps say when the samples were taken."""

    hz: float
    last_sample: int


@dataclass(frozen=True)
class Config:
    station: str
    device: str
    revision: str
    channels: tuple[AnalogChannel, ...]
    scales: tuple[Scale, ...]
    status_names: tuple[str, ...]
    nominal_hz: float
    rates: tuple[Rate, ...]
    start: datetime | None
    trigger: datetime | None
    data_format: str
    timestamp_unit_s: float


class _Lines:
    """Hands out lines as fields, and knows the place for an error."""

    def __init__(self, text: str, file: str) -> None:
        self._all = text.split("\n")
        self._lines = ((row, line) for row, line in enumerate(self._all, 1) if line.strip())
        self._file = file
        self._row = 0

    def take(self, what: str, least: int = 1) -> list[str]:
        fields = self.take_optional()
        if not fields:
            raise InputError(f"the file ends before {what}", file=self._file)
        if len(fields) < least:
            raise self.error(f"expected {what}, in at least {least} fields between commas")
        return fields

    def take_names(self, what: str, count: int) -> tuple[str, ...]:
        """The second field of each of `count` lines, of which a recorder has hundreds."""
        names = []
        for row, line in islice(self._lines, count):
            self._row = row
            fields = line.split(",", 2)
            if len(fields) < 3:
                raise self.error(f"expected {what}, in at least 3 fields between commas")
            names.append(fields[1].strip())
        return tuple(names)

    def is_blank_before_pair(self) -> bool:
        """Whether the next line is blank, and the second with any text after it holds two values."""
        ahead = self._all[self._row :]
        written = list(islice((line for line in ahead if line.strip()), 2))
        return len(written) == 2 and not ahead[0].strip() and "," in written[1].strip(", \t")

    def take_optional(self) -> list[str]:
        self._row, line = next(self._lines, (self._row, ""))
        return line.split(",") if line else []

    def number(self, text: str, field: str, blank: float | None = None) -> float:
        try:
            if math.isfinite(value := float(text)):
                return value
        except ValueError:
            if blank is not None and not text.strip():
                return blank
        raise self.error(f"{text.strip()[:40]!r} is not a number", field)

    def count(self, text: str, field: str, most: float = math.inf) -> int:
        value = self.number(text, field)
        if value < 0 or not value.is_integer():
            raise self.error(f"{text.strip()[:40]!r} is not a count", field)
        if value > most:
            raise self.error(f"{value:,.0f} is over the limit of {most:,}", field)
        return int(value)

    def error(self, cause: str, field: str = "") -> InputError:
        return InputError(cause, file=self._file, row=self._row, field=field)


def parse_config(text: str, file: str) -> Config:
    lines = _Lines(text.replace("\r\n", "\n").replace("\r", "\n").replace("\x1a", ""), file)
    station, device, revision = _read_identity(lines)
    analog_count, status_count = _read_counts(lines)
    analog = [_read_analog(lines) for _ in range(analog_count)]
    status_names = lines.take_names("a status channel", status_count)
    nominal_hz = _read_frequency(lines)
    rates = _read_rates(lines)
    start = lines.take("the start time")
    trigger = lines.take("the trigger time")
    data_format = lines.take("the data format")[0].strip().upper()
    if data_format not in ("ASCII", *BINARY_TYPES):
        raise lines.error(f"{data_format[:40]!r} is not ASCII, BINARY, BINARY32 or FLOAT32", "data format")
    multiplier = lines.number((lines.take_optional() or [""])[0], "time multiplier", blank=1.0)
    zone = _parse_zone(lines.take_optional())
    in_nanoseconds = len(start[-1].strip().partition(".")[2]) > 6
    return Config(
        station=station,
        device=device,
        revision=revision,
        channels=tuple(channel for channel, _ in analog),
        scales=tuple(scale for _, scale in analog),
        status_names=status_names,
        nominal_hz=nominal_hz,
        rates=rates,
        start=_parse_time(start, revision, zone),
        trigger=_parse_time(trigger, revision, zone),
        data_format=data_format,
        timestamp_unit_s=(multiplier or 1.0) * (1e-9 if in_nanoseconds else 1e-6),
    )


def _read_identity(lines: _Lines) -> tuple[str, str, str]:
    """The 1991 revision has no year. Devices also write years that were never a revision."""
    fields = [field.strip() for field in lines.take("the station's name")]
    while len(fields) > 2 and not fields[-1]:
        fields.pop()
    revision = fields.pop() if len(fields) > 2 and re.fullmatch(r"\d{4}", fields[-1]) else "1991"
    return fields[0], ",".join(fields[1:]), revision


def _read_counts(lines: _Lines) -> tuple[int, int]:
    fields = lines.take("COMTRADE's channel counts, such as 8,4A,4D", 3)
    analog, status = (field.strip().upper() for field in fields[1:3])
    return (
        lines.count(analog.removesuffix("A"), "analog channels", MAX_CHANNELS),
        lines.count(status.removesuffix("D"), "status channels", MAX_CHANNELS),
    )


def _read_analog(lines: _Lines) -> tuple[AnalogChannel, Scale]:
    fields = lines.take("an analog channel", 10)
    if "".join(fields[13:]).strip():
        raise lines.error("an analog channel has 13 fields; a name or a number here holds a comma")
    _, name, phase, circuit, unit, gain, offset, skew_us, _, largest, *winding = fields
    to_primary = 1.0
    if len(winding) >= 3 and winding[2].strip().upper() == "S":
        primary = lines.number(winding[0], "primary", blank=0.0)
        secondary = lines.number(winding[1], "secondary", blank=0.0)
        if primary > 0 and secondary > 0:
            to_primary = primary / secondary
    skew_s = lines.number(skew_us, "skew", blank=0.0) * 1e-6
    return (
        AnalogChannel(name.strip(), unit.strip(), phase.strip(), circuit.strip(), to_primary, skew_s),
        Scale(
            lines.number(gain, "multiplier"),
            lines.number(offset, "offset", blank=0.0),
            lines.number(largest, "maximum", blank=0.0),
        ),
    )


def _read_frequency(lines: _Lines) -> float:
    """Zero if its line is blank. The line that follows a count of rates has a comma; that count has none."""
    if lines.is_blank_before_pair():
        return 0.0
    fields = lines.take("the line frequency")
    if len(fields) > 2 and "".join(fields[1:]).strip():
        raise lines.error("expected the line frequency; there are more channels than the second line counts")
    return lines.number(fields[0], "line frequency", blank=0.0)


def _read_rates(lines: _Lines) -> tuple[Rate, ...]:
    count = lines.count(lines.take("the number of sampling rates")[0], "sampling rates", MAX_RATES)
    rates: list[Rate] = []
    for _ in range(max(count, 1)):
        hz, last, *rest = lines.take("a sampling rate and its last sample", 2)
        if "".join(rest).strip():
            raise lines.error("expected a sampling rate and its last sample; decimals take a point")
        rate = Rate(lines.number(hz, "sampling rate"), lines.count(last, "last sample"))
        if rate.hz and not RATE_RANGE_HZ[0] <= rate.hz <= RATE_RANGE_HZ[1]:
            raise lines.error(f"{rate.hz:g} Hz is not a possible rate", "sampling rate")
        if rates and rate.last_sample < rates[-1].last_sample:
            raise lines.error("this rate ends before the one above it", "last sample")
        rates.append(rate)
    return tuple(rates)


def _parse_zone(fields: list[str]) -> timezone | None:
    match = _ZONE.fullmatch(fields[0].strip()) if fields else None
    if not match or int(match[2]) > 14:
        return None
    offset = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
    return timezone(-offset if match[1] == "-" else offset)


def _parse_time(fields: list[str], revision: str, zone: timezone | None) -> datetime | None:
    """Month first in 1991 and day first since, unless only the other order makes a date.

    A recorder whose clock was never set writes zeros. Its waveforms are still good, so that is None.
    """
    date = _DATE.fullmatch(fields[0].strip())
    clock = _CLOCK.fullmatch(fields[1].strip()) if len(fields) > 1 else None
    if not date or not clock:
        return None
    day, month, year = map(int, date.groups())
    if len(date[1]) == 4:
        year, day = day, year
    elif revision == "1991":
        day, month = month, day
    if month > 12:
        day, month = month, day
    if year < 100:
        year += 1900 if year >= 70 else 2000
    if year == MAXYEAR:  # A placeholder too, and no room is left to add the record's length.
        return None
    seconds = timedelta(seconds=float(f"{clock[3]}.{clock[4] or 0}"))
    with suppress(ValueError, OverflowError):
        return datetime(year, month, day, int(clock[1]), int(clock[2]), tzinfo=zone) + seconds
    return None
