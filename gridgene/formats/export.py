"""Files to download. They open safely in a spreadsheet, and import again unchanged."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, replace
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import BinaryIO

import numpy as np
import polars as pl

from gridgene.faults import Fault
from gridgene.formats.history.ordering import merged
from gridgene.formats.names import guarded
from gridgene.network.model import Network
from gridgene.readings import (
    QUANTITIES,
    TOTALS,
    Channel,
    Measurand,
    Meter,
    Readings,
    in_standard_order,
    value_type,
)
from gridgene.totals import with_totals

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
    header = "timestamp component_kind component restored_at cause onset customers device feeder phase"
    rows = (
        (
            fault.time,
            *(astuple(fault.component) if fault.component else (None, None)),
            *(fault.restored_at, fault.cause, fault.onset, fault.customers, fault.device, fault.feeder),
            fault.phase,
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
    """Every channel, as it was reported. A long CSV can be written in parts, with one `header`."""
    frame = _wide(readings) if wide else _long(readings)
    if parquet:
        frame.write_parquet(file)
    else:
        frame.write_csv(file, include_header=header, datetime_format=_TIME_FORMAT)


def history_csv(
    parts: Iterable[Readings],
    measurands: Iterable[Measurand],
    meters: Sequence[Meter] = (),
    *,
    intervals: Mapping[str, timedelta] | None = None,
    channels: Collection[Channel] = (),
) -> Iterator[bytes]:
    """A download, a part at a time: each meter's totals, and then every channel that it reported.

    Its `sign` column overrules what is remembered of other files. Its `derived` column names the totals that
    were worked out, and that an import therefore passes over.

    Args:
        parts: With at most one row for each meter and time.
        measurands: All that the parts hold.
        meters, intervals, channels: As `with_totals` takes them.
    """
    others = tuple(one for one in in_standard_order(measurands) if one not in TOTALS)
    columns = (*TOTALS, *others)
    for number, part in enumerate(chain([Readings.join([])], parts)):
        reported = replace(part, values=part.values_of(columns), measurands=columns)
        full = with_totals(reported, meters, intervals=intervals, channels=channels)
        frame = _long(full).with_columns(sign=pl.lit("injection"))
        if others:
            is_derived = np.isnan(reported.values_of(TOTALS)) & ~np.isnan(full.values_of(TOTALS))
            names = (
                pl.when(pl.Series(is_derived[:, at])).then(pl.lit(name)) for at, name in enumerate(QUANTITIES)
            )
            derived = pl.concat_str(names, separator=" ", ignore_nulls=True).replace("", None)
            frame = frame.with_columns(derived=derived)
        yield frame.write_csv(include_header=number == 0, datetime_format=_TIME_FORMAT).encode()


def _times(times: np.ndarray) -> pl.Series:
    return pl.Series("timestamp", times).dt.replace_time_zone("UTC")


def _values(name: str, measurand: Measurand, values: np.ndarray) -> pl.Series:
    return pl.Series(name, values.astype(value_type([measurand])), nan_to_null=True)


def _long(readings: Readings) -> pl.DataFrame:
    meters = pl.Series("meter", list(map(guarded, readings.meters)), pl.String).gather(readings.meter_index)
    values = (_values(str(one), one, readings.values[:, at]) for at, one in enumerate(readings.measurands))
    return pl.DataFrame([_times(readings.times), meters, *values])


def _wide(readings: Readings) -> pl.DataFrame:
    """A column for each channel. Readings of nothing but totals have all three for each meter."""
    readings = merged(readings)
    times, rows = np.unique(readings.times, return_inverse=True)
    shape = len(readings.meters), len(readings.measurands), len(times)
    cells = np.full(shape, np.nan, readings.values.dtype)
    cells[readings.meter_index, :, rows] = readings.values
    columns = (
        _values(f"{guarded(name)}.{measurand}", measurand, cells[meter, at])
        for meter, name in enumerate(readings.meters)
        for at, measurand in enumerate(readings.measurands)
        if readings.measurands == TOTALS or not np.isnan(cells[meter, at]).all()
    )
    return pl.DataFrame([_times(times), *columns])
