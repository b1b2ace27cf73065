"""The bytes of a block: a compressed Arrow stream with a row per reading and a column per measurand."""

import io
from itertools import compress

import numpy as np
import polars as pl

from gridgene.readings import MEASURANDS, Readings, value_type


def encode(readings: Readings) -> bytes:
    is_used = np.bincount(readings.meter_index) > 0
    names = list(compress(readings.meters, is_used))
    places = (np.cumsum(is_used) - 1)[readings.meter_index]
    table = pl.DataFrame(
        [
            pl.Series("time", readings.times),
            pl.Series("meter", names, pl.Enum(names)).gather(places),
            *value_columns(readings),
        ]
    )
    buffer = io.BytesIO()
    table.write_ipc_stream(buffer, compression="zstd")
    return buffer.getvalue()


def value_columns(readings: Readings) -> list[pl.Series]:
    """Only a register needs 64 bits."""
    return [
        pl.Series(str(measurand), column.astype(value_type([measurand])))
        for measurand, column in zip(readings.measurands, readings.values.T, strict=True)
    ]


def decode(data: bytes | memoryview) -> Readings:
    time, meter, *columns = pl.read_ipc_stream(bytes(data)).get_columns()
    kind = meter.dtype
    assert isinstance(kind, pl.Enum)
    return Readings(
        time.to_numpy(),
        meter.to_physical().to_numpy().astype(np.int32),
        np.column_stack([column.to_numpy() for column in columns]),
        tuple(kind.categories.to_list()),
        tuple(MEASURANDS[column.name] for column in columns),
    )
