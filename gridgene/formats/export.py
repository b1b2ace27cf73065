"""Files to download. They open safely in a spreadsheet, and import again unchanged."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple
from datetime import UTC, datetime
from itertools import chain
from typing import BinaryIO

import numpy as np
import polars as pl

from gridgene.faults import Fault
from gridgene.formats.history.merging import merged
from gridgene.formats.names import guarded
from gridgene.network.model import Network
from gridgene.readings import QUANTITIES, Readings

BYTE_ORDER_MARK = "\ufeff"  # Without it, Excel reads UTF-8 as the local code page.
_TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%.fZ"


def _cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat().replace("+00:00", "Z")
    if isinstance(value, bool | np.bool_):
        return int(value)
    if isinstance(value, int | float | np.number):
        return None if value != value else value
    return None if value is None else guarded(str(value))


def csv_lines(header: Sequence[str], rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """A line at a time. Times are written in UTC, and `None` and NaN as empty cells."""
    line = io.StringIO()
    writer = csv.writer(line)
    for row in chain([header], rows):
        writer.writerow(map(_cell, row))
        yield line.getvalue()
        line.seek(0)
        line.truncate()


def faults_csv(faults: Iterable[Fault]) -> str:
    header = "timestamp component_kind component restored_at cause onset customers device feeder"
    rows = (
        (
            fault.time,
            *(astuple(fault.component) if fault.component else (None, None)),
            *(fault.restored_at, fault.cause, fault.onset, fault.customers, fault.device, fault.feeder),
        )
        for fault in faults
    )
    return "".join(csv_lines(header.split(), rows))


def network_csvs(network: Network) -> dict[str, str]:
    """The two tables, by file name."""
    buses = "bus base_kv generator has_load shunt_b_pu x y"
    branches = "branch from_bus to_bus r_pu x_pu b_pu tap is_transformer breaker length_km is_switch closed"
    return {
        "buses.csv": "".join(csv_lines(buses.split(), (astuple(bus)[:-1] for bus in network.buses))),
        "branches.csv": "".join(csv_lines(branches.split(), map(astuple, network.branches))),
    }


def write_history(
    readings: Readings, file: BinaryIO, *, wide: bool = False, parquet: bool = False, header: bool = True
) -> None:
    """A long CSV can be streamed in parts, with the `header` on the first alone."""
    names = [guarded(name) for name in readings.meters]
    frame = _wide(readings, names) if wide else _long(readings, names)
    if parquet:
        frame.write_parquet(file)
    else:
        frame.write_csv(file, include_header=header, datetime_format=_TIME_FORMAT)


def _times(times: np.ndarray) -> pl.Series:
    return pl.Series("timestamp", times).dt.replace_time_zone("UTC")


def _long(readings: Readings, names: list[str]) -> pl.DataFrame:
    meters = pl.Series("meter", names, pl.String).gather(readings.meter_index)
    values = (pl.Series(name, readings.values[:, at], nan_to_null=True) for at, name in enumerate(QUANTITIES))
    return pl.DataFrame([_times(readings.times), meters, *values])


def _wide(readings: Readings, names: list[str]) -> pl.DataFrame:
    stamps, meter_index, values = merged(readings.times, readings.meter_index, readings.values)
    times, rows = np.unique(stamps, return_inverse=True)
    cells = np.full((len(names), len(QUANTITIES), len(times)), np.nan, np.float32)
    cells[meter_index, :, rows] = values
    columns = (
        pl.Series(f"{name}.{quantity}", cells[meter, at], nan_to_null=True)
        for meter, name in enumerate(names)
        for at, quantity in enumerate(QUANTITIES)
    )
    return pl.DataFrame([_times(times), *columns])
