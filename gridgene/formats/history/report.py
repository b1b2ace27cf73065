"""How a history was read, in plain values that can be shown and stored."""

from dataclasses import dataclass, field
from datetime import datetime

from gridgene.formats.options import Column, Layout
from gridgene.formats.tables.table import Storage


@dataclass(frozen=True)
class PreviewReading:
    time: datetime
    meter: str
    v_pu: float | None
    p_mw: float | None
    q_mvar: float | None


@dataclass(frozen=True)
class HistoryReport:
    """Every row under the header that is not empty was kept, merged or refused."""

    file: str
    storage: Storage | None = None
    first_rows: tuple[tuple[str, ...], ...] = ()  # As they stand in the file.
    layout: Layout | None = None
    columns: tuple[Column, ...] = ()  # Then the tags, if the layout has them.
    decimal: str = ""
    time_spelling: str = ""
    zone: str = ""  # Empty if the times carry their own.
    start: datetime | None = None
    end: datetime | None = None
    meters: tuple[str, ...] = ()
    nominal_volts: dict[str, float] = field(default_factory=dict)  # Of the meters that report in volts.
    readings: int = 0
    rows_kept: int = 0
    rows_merged: int = 0  # They repeated a meter and a time; the later value won.
    rows_refused: int = 0
    refusals: dict[str, int] = field(default_factory=dict)  # Rows, by reason.
    missing: dict[str, int] = field(default_factory=dict)  # Values, by marker.
    first_readings: tuple[PreviewReading, ...] = ()
