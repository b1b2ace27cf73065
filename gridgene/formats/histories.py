"""Histories of voltage and power, in whatever layout they were saved."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice
from typing import Any

import numpy as np

from gridgene.errors import InputError
from gridgene.formats import limits
from gridgene.formats.history import headings
from gridgene.formats.history.assembly import Assembly
from gridgene.formats.history.gathering import Gatherer
from gridgene.formats.history.mapping import chosen_columns, first_reading, map_columns
from gridgene.formats.history.meters import Meters, Scales
from gridgene.formats.history.records import plain_readings, table_of
from gridgene.formats.history.report import HistoryReport, PreviewReading
from gridgene.formats.history.spool import Part, Spool
from gridgene.formats.names import folded
from gridgene.formats.options import DEFAULTS, Layout, ReadOptions, Role
from gridgene.formats.source import Source, unzipped
from gridgene.formats.tables.rows import Rows
from gridgene.formats.tables.table import PREVIEW_ROWS, Table, choose_table, sheets_of
from gridgene.network.model import Network
from gridgene.progress import Progress, part, silent
from gridgene.readings import QUANTITIES, TIME, Meter, Readings, to_datetime

_MOST_TAGS_SHOWN = 1000
_READING_SHARE = 0.8  # of a file's progress; assembling it takes the rest

Keep = Callable[[Readings], object]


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
    parts: list[Readings] = []
    reading = _Import(
        source.name, Meters(network, meters, scales), options, not_after, parts.append, most_cells
    )
    reading.read(source, progress)
    return HistoryFile(Readings.join(parts), reading.report)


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
    parts: list[Readings] = []
    reports = read_in_parts(
        sources, parts.append, Meters(network, meters, scales), options, not_after, progress
    )
    return Readings.join(parts), reports


def read_in_parts(
    sources: Iterable[Source],
    keep: Keep,
    meters: Meters,
    options: ReadOptions,
    not_after: datetime | None,
    progress: Progress,
) -> tuple[HistoryReport, ...]:
    """`read_histories` in bounded memory. `keep` gets parts of the same meters, each later than the last.

    An error may come after some of them.
    """
    files = unzipped(sources)
    if not files:
        raise InputError("there is no file to read")
    if len(files) == 1:
        return (_Import(files[0].name, meters, options, not_after, keep).read(files[0], progress),)
    reports, numbers = [], dict[str, int]()
    with Spool(len(QUANTITIES)) as spool:

        def add(readings: Readings) -> None:
            own = np.array([numbers.setdefault(name, len(numbers)) for name in readings.meters], np.int32)
            spool.add(Part(readings.times.view(np.int64), own[readings.meter_index], readings.values))

        for done, file in enumerate(files):
            meters.numbers = {}
            step = part(progress, done / len(files), (done + 1) / len(files))
            reports.append(_Import(file.name, meters, options, not_after, add).read(file, step))
        for times, meter_index, values in spool.parts():
            keep(Readings(times.view(TIME), meter_index, values, tuple(numbers)))
    return tuple(reports)


def preview_history(
    source: Source,
    *,
    network: Network | None = None,
    meters: Sequence[Meter] = (),
    scales: Scales | None = None,
    options: ReadOptions = DEFAULTS,
) -> Preview:
    """Raises nothing for bad input. Of a zip, it previews the first file."""
    reading = _Import(source.name, Meters(network, meters, scales), options, None, lambda readings: None)
    try:
        first = next(iter(unzipped([source])), source)
        return Preview(reading.read(first, silent, batches=1), None)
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
    parts: list[Readings] = []
    _Import("", Meters(network, meters, scales), options, not_after, parts.append).read_table(
        table, "", silent
    )
    return Readings.join(parts)


class _Import:
    """One file's way to readings. `report` holds what is known so far, also after an error."""

    def __init__(
        self,
        file: str,
        meters: Meters,
        options: ReadOptions,
        not_after: datetime | None,
        keep: Keep,
        most_cells: int = limits.HISTORY_CELLS,
    ) -> None:
        self.keep, self.most_cells = keep, most_cells
        self.meters, self.options, self.not_after = meters, options, not_after
        self.report = HistoryReport(file)

    def read(self, source: Source, progress: Progress, batches: int | None = None) -> HistoryReport:
        progress(0, f"Reading {source.name}")
        chosen = chosen_columns(self.options)
        sheets = sheets_of(source, self.options)
        table = choose_table(source.name, sheets, lambda n: folded(n) in chosen or headings.recognises(n))
        return self.read_table(table, source.stem, progress, batches)

    def read_table(
        self, table: Table, stem: str, progress: Progress, batches: int | None = None
    ) -> HistoryReport:
        columns = tuple(first_reading(table, self.options))
        self.report = HistoryReport(table.file, table.storage, table.first_rows, columns=columns)
        mapping = map_columns(table, self.options, self.meters.known)
        self.report = replace(self.report, layout=mapping.layout, columns=mapping.columns)
        gathered = Gatherer(table, mapping, self.meters, self.options, stem)
        with gathered.spool:
            self._gather(gathered, part(progress, 0, _READING_SHARE), batches)
            return self._finish(gathered, part(progress, _READING_SHARE, 1))

    def _gather(self, gathered: Gatherer, progress: Progress, batches: int | None) -> None:
        table = gathered.table
        try:
            for rows in _ahead(islice(table.batches(limits.HISTORY_ROWS, self.most_cells), batches)):
                gathered.add(rows, self.not_after)
                progress(min(1, rows.numbers[-1] / table.expected_rows), f"Reading {table.file}")
        finally:
            self._note_spellings(gathered)
        if not gathered.spool.count:
            reasons = "".join(f"; {count:,} rows: {reason}" for reason, count in gathered.refused.items())
            raise table.error(f"there are no readings{reasons}", field="columns" if gathered.tags else "")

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

    def _finish(self, gathered: Gatherer, progress: Progress) -> HistoryReport:
        assembly, report = Assembly(gathered), self.report
        for done, readings in enumerate(assembly.parts()):
            progress(min(1, done / gathered.spool.part_count), f"Reading {gathered.table.file}")
            self.keep(readings)
            report = replace(
                report,
                start=report.start or to_datetime(readings.times.min()),
                end=to_datetime(readings.times.max()),
                meters=readings.meters,
                readings=report.readings + len(readings),
                first_readings=report.first_readings or _first_readings(readings[:PREVIEW_ROWS]),
            )
        if not report.readings:
            raise gathered.table.error("there are no readings with all their phases")
        rows_kept = gathered.spool.count - assembly.rows_merged
        if assembly.rows_merged >= rows_kept / 2 and self._meter_may_be_ignored():
            cause = (
                "many rows share a time; say which column names the meter, or that the layout is one-meter"
            )
            raise gathered.table.error(cause, field="columns")
        refusals = {**gathered.refused, **({"totals": 1} if gathered.table.totals_rows else {})}
        self.report = replace(
            report,
            nominal_volts=assembly.nominal_volts,
            rows_kept=rows_kept,
            rows_merged=assembly.rows_merged,
            rows_refused=sum(refusals.values()),
            refusals=refusals,
            missing=dict(gathered.numbers.missing.most_common(50)),
        )
        return self.report


def _ahead(batches: Iterator[Rows]) -> Iterator[Rows]:
    """The next is split into cells, on another core, while this one is used."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, batches, None)
        while (rows := coming.result()) is not None:
            coming = pool.submit(next, batches, None)
            yield rows


def _first_readings(readings: Readings) -> tuple[PreviewReading, ...]:
    return tuple(
        PreviewReading(
            to_datetime(time),
            readings.meters[meter],
            *(None if np.isnan(v) else float(str(v)) for v in values),
        )
        for time, meter, values in zip(readings.times, readings.meter_index, readings.values, strict=True)
    )
