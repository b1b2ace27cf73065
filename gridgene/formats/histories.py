"""Histories of voltage and power, in whatever layout they were saved."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from typing import Any

import numpy as np

from gridgene.errors import InputError
from gridgene.formats import limits
from gridgene.formats.history import headings
from gridgene.formats.history.assembly import assemble
from gridgene.formats.history.gathering import Gatherer
from gridgene.formats.history.mapping import chosen_columns, first_reading, map_columns
from gridgene.formats.history.meters import Meters, Scales
from gridgene.formats.history.records import plain_readings, table_of
from gridgene.formats.history.report import HistoryReport, PreviewReading
from gridgene.formats.names import folded
from gridgene.formats.options import DEFAULTS, Layout, ReadOptions, Role
from gridgene.formats.source import Source, unzipped
from gridgene.formats.tables.table import PREVIEW_ROWS, Table, choose_table, sheets_of
from gridgene.network.model import Meter, Network
from gridgene.progress import Progress, part, silent
from gridgene.readings import Readings, to_datetime

_MOST_TAGS_SHOWN = 1000


@dataclass(frozen=True)
class HistoryFile:
    readings: Readings
    report: HistoryReport


@dataclass(frozen=True)
class Preview:
    """The report covers the start of the file, and as much as could be worked out before any `question`."""

    report: HistoryReport
    question: InputError | None


def read_history(
    source: Source,
    *,
    network: Network | None = None,
    meters: Sequence[Meter] = (),
    scales: Scales | None = None,
    options: ReadOptions = DEFAULTS,
    not_after: datetime | None = None,
    progress: Progress = silent,
    most_cells: int = limits.HISTORY_CELLS,
) -> HistoryFile:
    """With `meters`, or else a `network`, any other name is an error. So is a time past `not_after`."""
    return _Import(source.name, Meters(network, meters, scales), options, not_after, most_cells).read(
        source, progress
    )


def read_histories(
    sources: Iterable[Source],
    *,
    network: Network | None = None,
    meters: Sequence[Meter] = (),
    scales: Scales | None = None,
    options: ReadOptions = DEFAULTS,
    not_after: datetime | None = None,
    progress: Progress = silent,
) -> tuple[Readings, tuple[HistoryReport, ...]]:
    """Several files or zips as one history, such as a file per meter or per month."""
    files, known = unzipped(sources), Meters(network, meters, scales)
    if not files:
        raise InputError("there is no file to read")
    found = []
    for done, file in enumerate(files):
        known.numbers = {}
        step = part(progress, done / len(files), (done + 1) / len(files))
        found.append(_Import(file.name, known, options, not_after).read(file, step))
    return Readings.join([file.readings for file in found]), tuple(file.report for file in found)


def preview_history(
    source: Source,
    *,
    network: Network | None = None,
    meters: Sequence[Meter] = (),
    scales: Scales | None = None,
    options: ReadOptions = DEFAULTS,
) -> Preview:
    """Raises nothing for bad input. Of a zip, it previews the first file."""
    reading = _Import(source.name, Meters(network, meters, scales), options, None)
    try:
        first = next(iter(unzipped([source])), source)
        return Preview(reading.read(first, silent, batches=1).report, None)
    except InputError as question:
        return Preview(reading.report, question)


def readings_from_records(
    rows: Sequence[Any],
    *,
    network: Network | None = None,
    meters: Sequence[Meter] = (),
    scales: Scales | None = None,
    options: ReadOptions = DEFAULTS,
    not_after: datetime | None = None,
) -> Readings:
    """From JSON objects of `timestamp`, `bus` or `meter`, `v_pu`, `p_mw` and `q_mvar`. Rows count from 1."""
    if not rows:
        raise InputError("there are no readings")
    is_plain = not (options.columns or options.missing or options.loads_positive)
    if is_plain and (readings := plain_readings(rows, Meters(network, meters, scales), not_after)):
        return readings
    table = table_of(rows)
    columns = first_reading(table, options)
    for column in columns:
        if column.role == Role.IGNORED and folded(column.name) not in chosen_columns(options):
            row = next((at for at, record in enumerate(rows, 1) if column.name in record), None)
            cause = "unknown field; a reading has timestamp, bus or meter, v_pu, p_mw and q_mvar"
            raise InputError(cause, row=row, field=column.name)
    reading = _Import("", Meters(network, meters, scales), options, not_after)
    return reading.read_table(table, "", silent).readings


class _Import:
    """One file's way to readings. `report` holds what is known so far, also after an error."""

    def __init__(
        self,
        file: str,
        meters: Meters,
        options: ReadOptions,
        not_after: datetime | None,
        most_cells: int = limits.HISTORY_CELLS,
    ) -> None:
        self.most_cells = most_cells
        self.meters, self.options, self.not_after = meters, options, not_after
        self.report = HistoryReport(file)

    def read(self, source: Source, progress: Progress, batches: int | None = None) -> HistoryFile:
        progress(0, f"Reading {source.name}")
        chosen = chosen_columns(self.options)
        sheets = sheets_of(source, self.options)
        table = choose_table(source.name, sheets, lambda n: folded(n) in chosen or headings.recognises(n))
        return self.read_table(table, source.stem, progress, batches)

    def read_table(
        self, table: Table, stem: str, progress: Progress, batches: int | None = None
    ) -> HistoryFile:

        columns = tuple(first_reading(table, self.options))
        self.report = HistoryReport(table.file, table.storage, table.first_rows, columns=columns)
        mapping = map_columns(table, self.options, self.meters.known)
        self.report = replace(self.report, layout=mapping.layout, columns=mapping.columns)
        gathered = Gatherer(table, mapping, self.meters, self.options, stem)
        try:
            for rows in islice(table.batches(limits.HISTORY_ROWS, self.most_cells), batches):
                gathered.add(rows, self.not_after)
                progress(0.9 * min(1, rows.numbers[-1] / table.expected_rows), f"Reading {table.file}")
        finally:
            self._note_spellings(gathered)
        if not gathered.times:
            reasons = "".join(f"; {count:,} rows: {reason}" for reason, count in gathered.refused.items())
            raise table.error(f"there are no readings{reasons}", field="columns" if gathered.tags else "")
        return self._finish(gathered)

    def _note_spellings(self, gathered: Gatherer) -> None:
        self.report = replace(
            self.report,
            columns=self.report.columns + tuple(islice(gathered.tags.values(), _MOST_TAGS_SHOWN)),
            decimal=gathered.numbers.decimal or ".",
            time_spelling=gathered.clock.spelling,
            zone=gathered.clock.zone_name if gathered.clock.used_zone else "",
        )

    def _meter_may_be_ignored(self) -> bool:
        guessed = self.report.layout == Layout.ONE_METER and not (self.options.layout or self.options.meter)
        return guessed and any(column.role == Role.IGNORED for column in self.report.columns)

    def _finish(self, gathered: Gatherer) -> HistoryFile:
        assembled = assemble(gathered)
        readings = assembled.readings
        if not len(readings):
            raise gathered.table.error("there are no readings with all their phases")
        if assembled.rows_merged >= assembled.rows_kept / 2 and self._meter_may_be_ignored():
            cause = (
                "many rows share a time; say which column names the meter, or that the layout is one-meter"
            )
            raise gathered.table.error(cause, field="columns")
        refusals = {**gathered.refused, **({"totals": 1} if gathered.table.totals_rows else {})}
        report = replace(
            self.report,
            start=to_datetime(readings.times.min()),
            end=to_datetime(readings.times.max()),
            meters=readings.meters,
            nominal_volts=assembled.nominal_volts,
            readings=len(readings),
            rows_kept=assembled.rows_kept,
            rows_merged=assembled.rows_merged,
            rows_refused=sum(refusals.values()),
            refusals=refusals,
            missing=dict(gathered.numbers.missing.most_common(50)),
            first_readings=_first_readings(readings[:PREVIEW_ROWS]),
        )
        return HistoryFile(readings, report)


def _first_readings(readings: Readings) -> tuple[PreviewReading, ...]:
    return tuple(
        PreviewReading(
            to_datetime(time),
            readings.meters[meter],
            *(None if np.isnan(v) else float(str(v)) for v in values),
        )
        for time, meter, values in zip(readings.times, readings.meter_index, readings.values, strict=True)
    )
