"""What a user may say about how a table is read. An error's `field` names the option that settles it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal


class Layout(StrEnum):
    LONG = "long"  # A row per meter and time.
    WIDE = "wide"  # A row per time, and columns for each meter.
    TAGS = "tags"  # A row per value, which a tag names.
    ONE_METER = "one-meter"  # A row per time, and a file per meter.


class Role(StrEnum):
    """What a column of a history holds."""

    TIME = "time"
    DATE = "date"
    METER = "meter"
    PHASE = "phase"
    TAG = "tag"
    VALUE = "value"
    UNIT = "unit"
    QUALITY = "quality"
    VOLTAGE = "voltage"
    ACTIVE_POWER = "active_power"
    REACTIVE_POWER = "reactive_power"
    IGNORED = "ignored"


@dataclass(frozen=True)
class Column:
    """How a column or tag is read. `role` is a `Role` in a history, and a field in other tables."""

    name: str
    role: str
    unit: str = ""
    meter: str = ""
    phase: str = ""


@dataclass(frozen=True)
class ReadOptions:
    """What is left empty is worked out from the file."""

    zone: str = "UTC"  # Of times that carry none: `Europe/Berlin`, or a fixed offset such as `UTC+01:00`.
    day_first: bool | None = None
    repeated_hour: Literal["", "first", "second"] = ""  # Where the order of the rows does not tell.
    decimal: Literal["", ".", ","] = ""
    encoding: str = ""
    sheet: str = ""
    layout: Layout | None = None
    columns: tuple[Column, ...] = ()
    meter: str = ""  # Of a one-meter file.
    voltage_unit: str = ""  # Of columns that name none: pu, %, V or kV.
    power_unit: str = ""  # Of columns that name none: W, kW or MW, which stand for var, kvar and Mvar too.
    nominal_volts: float | None = None  # The reading that is 1 pu, in place of the network's.
    loads_positive: bool = False  # The file counts consumption as positive; GridGene counts injection.
    missing: tuple[str, ...] = ()  # More markers of a missing value, such as -9999.


DEFAULTS = ReadOptions()
