"""Histories as totals, for a store that holds nothing else."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from gridgene.formats import limits
from gridgene.formats.history.meters import Meters, Scales
from gridgene.formats.history.ordering import by_time
from gridgene.formats.history.reader import HistoryReader
from gridgene.formats.history.report import HistoryReport, Preview
from gridgene.formats.options import ReadOptions
from gridgene.formats.source import Source
from gridgene.network.model import Network
from gridgene.progress import Progress
from gridgene.readings import TOTALS, Meter, Readings
from gridgene.totals import with_totals


@dataclass(frozen=True)
class HistoryFile:
    readings: Readings
    report: HistoryReport


def _reader(
    network: Network | None,
    meters: Sequence[Meter],
    options: ReadOptions,
    scales: Scales | None = None,
    not_after: datetime | None = None,
    most_cells: int = limits.HISTORY_CELLS,
) -> HistoryReader:
    return HistoryReader(network, meters, options, not_after=not_after, max_cells=most_cells)


def _totals(readings: Readings, reader: HistoryReader) -> Readings:
    return replace(readings, values=with_totals(readings, reader.meters).values_of(TOTALS), measurands=TOTALS)


def read_history(source: Source, **known: Any) -> HistoryFile:
    reader = _reader(**known)
    return HistoryFile(_totals(reader.read(source), reader), reader.reports[0])


def read_in_parts(
    sources: Iterable[Source],
    keep: Callable[[Readings], object],
    meters: Meters,
    options: ReadOptions,
    not_after: datetime | None,
    progress: Progress,
) -> tuple[HistoryReport, ...]:
    reader = _reader(meters.network, tuple(meters.listed.values()), options, None, not_after)
    for part in by_time(reader.parts(sources, progress)):
        keep(_totals(part, reader))
    return tuple(reader.reports)


def preview_history(source: Source, **known: Any) -> Preview:
    return _reader(**known).preview(source)


def readings_from_records(rows: Sequence[Any], **known: Any) -> Readings:
    reader = _reader(**known)
    return _totals(reader.records(rows), reader)
