"""How a history was read, in plain values that can be shown and stored."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from gridgene.errors import InputError
from gridgene.formats.options import Column, Layout
from gridgene.formats.tables.table import PREVIEW_ROWS, Storage
from gridgene.readings import TOTALS, Meter, Readings, to_datetime
from gridgene.totals import with_totals

_ROWS_FOR_TOTALS = 1000


@dataclass(frozen=True)
class PreviewReading:
    time: datetime
    meter: str
    v_pu: float | None
    p_mw: float | None
    q_mvar: float | None
    values: dict[str, float] = field(default_factory=dict)  # What the meter reported, by measurand.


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
    nominal_sources: dict[str, str] = field(default_factory=dict)  # Of each: meter, network, option or guess.
    measurands: tuple[str, ...] = ()
    readings: int = 0
    rows_kept: int = 0
    rows_merged: int = 0  # They repeated a meter and a time; the later value won.
    rows_refused: int = 0
    refusals: dict[str, int] = field(default_factory=dict)  # Rows, by reason.
    missing: dict[str, int] = field(default_factory=dict)  # Values, by marker.
    notes: tuple[str, ...] = ()  # What was read, but looks wrong.
    first_readings: tuple[PreviewReading, ...] = ()

    @property
    def remarks(self) -> list[str]:
        """What a user who does not open the report should still be told."""
        guesses = {
            self.nominal_volts[name] for name, basis in self.nominal_sources.items() if basis == "guess"
        }
        guessed = ", ".join(f"{volts:.5g} V" for volts in sorted(guesses))
        return [
            *(f"{count:,} rows were left out: {reason}" for reason, count in self.refusals.items()),
            *([f"the nominal voltage was guessed from the readings: {guessed}"] if guesses else []),
            *self.notes,
        ]


@dataclass(frozen=True)
class Preview:
    """The report covers the start of the file, and as much as could be worked out before any `question`."""

    report: HistoryReport
    question: InputError | None


def first_readings(readings: Readings, meters: Sequence[Meter]) -> tuple[PreviewReading, ...]:
    """The first few, with their totals. Later rows of their meters show each one's phases and interval."""
    own = readings[np.isin(readings.meter_index, readings.meter_index[:PREVIEW_ROWS])][:_ROWS_FOR_TOTALS]
    totals = with_totals(own, meters).values[:PREVIEW_ROWS, : len(TOTALS)].astype(np.float32)
    previews = []
    for time, meter, reported, row in zip(own.times, own.meter_index, own.values, totals, strict=False):
        v_pu, p_mw, q_mvar = (None if np.isnan(value) else _shortest(value) for value in row)
        pairs = zip(own.measurands, reported, strict=True)
        values = {str(measurand): _shortest(value) for measurand, value in pairs if not np.isnan(value)}
        previews.append(PreviewReading(to_datetime(time), own.meters[meter], v_pu, p_mw, q_mvar, values))
    return tuple(previews)


def _shortest(value: np.floating) -> float:
    """By way of text, so that the 32-bit 1.01 does not become 1.0099999904632568."""
    return float(str(value))
