"""A simulation as the files that a utility would upload, with the truth beside them."""

from collections.abc import Iterable, Iterator
from dataclasses import astuple
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import numpy as np
import polars as pl

from gridgene.formats.comtrade import Record, write_record
from gridgene.formats.export import csv_lines, faults_csv, network_csvs, write_history
from gridgene.formats.phasors import phasor_lines
from gridgene.network.model import Network
from gridgene.phasors import PHASES
from gridgene.progress import Progress
from gridgene.readings import Readings
from gridgene.samples import Samples
from gridgene.simulation.customers import MODEL_FILE, MeteredFeeder
from gridgene.simulation.disturbances import Cause, Events, Feeder
from gridgene.simulation.faults import TYPES
from gridgene.simulation.operation import Simulated
from gridgene.simulation.recordings import record_event
from gridgene.simulation.transients import WeakSpot, record_failing_site
from gridgene.simulation.unbalanced import FeederRun

_READINGS_AT_ONCE = 1_000_000
FLASHOVERS = 6  # of a failing site, before it fails
_FAILING_FOR = timedelta(days=14)
_BETWEEN_EVENTS = timedelta(hours=1)


def write_run(folder: Path, network: Network, run: Simulated, *, parquet: bool, progress: Progress) -> Path:
    """Writes the network, the fault log, the true spans and the history, whose path it returns."""
    (folder / "network").mkdir(parents=True)
    for name, text in network_csvs(network).items():
        _write(folder / "network" / name, [text])
    _write_faults(folder, run)
    history = folder / ("history.parquet" if parquet else "history.csv")
    (_write_parquet if parquet else _write_csv)(history, _parts(run.samples, progress))
    return history


def _write_faults(folder: Path, run: Simulated | FeederRun) -> None:
    _write(folder / "faults.csv", [faults_csv(run.faults)])
    spans = (
        (span.start, span.end, *(astuple(span.component) if span.component else (None, None)))
        for span in run.spans
    )
    _write(folder / "spans.csv", csv_lines(("start", "end", "component_kind", "component"), spans))


def write_feeder_run(folder: Path, feeder: MeteredFeeder, run: FeederRun, *, parquet: bool) -> list[Path]:
    """Writes the model, the meter table, the fault log, the spans and the histories, which it returns."""
    (folder / "network").mkdir(parents=True)
    _write(folder / "network" / MODEL_FILE, [feeder.script])
    meters = (
        (m.name, m.bus, m.phase or PHASES, m.nominal_volts, m.line, m.transformer) for m in feeder.meters
    )
    header = "meter", "bus", "phase", "nominal_volts", "line", "transformer"
    _write(folder / "meters.csv", csv_lines(header, meters))
    _write_faults(folder, run)
    tables = {"scada": _by_tag(run.scada)} if len(run.scada) else {}
    tables["smart-meters"] = _by_meter(run.smart_meters)
    paths = [folder / f"{name}.{'parquet' if parquet else 'csv'}" for name in tables]
    for path, table in zip(paths, tables.values(), strict=True):
        if parquet:
            table.write_parquet(path)
        else:
            table.write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%S%.fZ")
    return paths


def _timestamps(times: np.ndarray) -> pl.Series:
    return pl.Series("timestamp", times).dt.replace_time_zone("UTC")


def _by_tag(readings: Readings) -> pl.DataFrame:
    """As a historian exports: a row for each time, and a column such as `head.A.volts` for each channel."""
    times, rows = np.unique(readings.times, return_inverse=True)
    values = np.full((len(times), len(readings.meters), len(readings.measurands)), np.nan, np.float32)
    values[rows, readings.meter_index] = readings.values
    tags = [f"{meter}.{one.phase}.{one.quantity}" for meter in readings.meters for one in readings.measurands]
    return (
        pl.DataFrame(values.reshape(len(times), -1), tags, orient="row")
        .fill_nan(None)
        .insert_column(0, _timestamps(times))
    )


def _by_meter(readings: Readings) -> pl.DataFrame:
    """As a meter-data system exports: a row for each meter and time."""
    meters = pl.Series("meter", readings.meters).gather(readings.meter_index)
    values = pl.DataFrame(readings.values, list(map(str, readings.measurands)), orient="row").fill_nan(None)
    return pl.DataFrame([meters, _timestamps(readings.times)]).hstack(values)


def _write_csv(path: Path, parts: Iterable[Readings]) -> None:
    with path.open("wb") as file:
        for number, readings in enumerate(parts):
            write_history(readings, file, header=not number)


def _write_parquet(path: Path, parts: Iterable[Readings]) -> None:
    """Parquet cannot be appended to, so the parts wait on disk rather than in memory."""
    with TemporaryDirectory(dir=path.parent) as waiting:
        paths = []
        for number, readings in enumerate(parts):
            paths.append(Path(waiting, str(number)))
            with paths[-1].open("wb") as file:
                write_history(readings, file, parquet=True)
        pl.scan_parquet(paths, glob=False).sink_parquet(path)


def _parts(samples: Samples, progress: Progress) -> Iterator[Readings]:
    rows = max(1, _READINGS_AT_ONCE // len(samples.meters))
    for first in range(0, len(samples), rows):
        progress(first / len(samples), "Writing the history")
        yield samples[first : first + rows].to_readings()


def write_phasors(path: Path, events: Events) -> None:
    _write(path, phasor_lines(events.measurements(n, str(n + 1)) for n in range(len(events.plan))))


def write_records(
    folder: Path,
    feeder: Feeder,
    events: Events,
    start: datetime,
    rng: np.random.Generator,
    progress: Progress,
) -> None:
    """A folder for each event, with a record for each meter."""
    for event in range(len(events.plan)):
        progress(event / len(events.plan), "Writing records")
        records = record_event(feeder, events, event, start + event * _BETWEEN_EVENTS, rng)
        _write_event(folder / str(event + 1), records)


def _write_event(folder: Path, records: dict[str, Record]) -> None:
    folder.mkdir(parents=True)
    for meter, record in records.items():
        for suffix, content in zip(("cfg", "dat"), write_record(record), strict=True):
            (folder / f"{quote(meter, safe='')}.{suffix}").write_bytes(content)


def write_failing_sites(
    folder: Path, feeder: Feeder, first: int, sites: int, start: datetime, rng: np.random.Generator
) -> None:
    """Adds each site's events to `events/`, numbered from `first`, and writes their truth to `sites.csv`."""
    rows: list[tuple[object, ...]] = []
    for site in range(1, sites + 1):
        spot = WeakSpot.drawn(feeder, rng)
        failure = start + _FAILING_FOR + site * _BETWEEN_EVENTS
        for time, records in record_failing_site(feeder, spot, failure, FLASHOVERS, rng):
            event = first + len(rows)
            _write_event(folder / "events" / str(event), records)
            place = feeder.sections.names[spot.section], round(spot.position, 4)
            rows.append((event, site, time, time < failure, TYPES[1 + spot.phase], *place))
    header = "event", "site", "time", "self_clearing", "fault_type", "section", "position"
    _write(folder / "sites.csv", csv_lines(header, rows))


def write_labels(path: Path, feeder: Feeder, events: Events) -> None:
    header = "event", "cause", "fault_type", "section", "position", "resistance_ohm"
    _write(path, csv_lines(header, _labels(feeder, events)))


def _labels(feeder: Feeder, events: Events) -> Iterator[tuple[object, ...]]:
    plan = events.plan
    for event, cause in enumerate(map(Cause, plan.cause)):
        place = feeder.sections.names[plan.section[event]], plan.position[event], plan.resistance_ohm[event]
        details = (place[0], *np.round(place[1:], 4)) if cause is Cause.FAULT else (None, None, None)
        yield event + 1, cause.name.lower().replace("_", " "), TYPES[plan.types[event]], *details


def _write(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(lines)
