"""The bytes of a block: a compressed Arrow stream with a row per reading and a column per measurand."""

import io

import numpy as np
import polars as pl
import pyarrow as pa

from gridgene.readings import MEASURANDS, Readings, value_type

_ON_THIS_THREAD = pa.ipc.IpcReadOptions(use_threads=False)


def encode(readings: Readings) -> bytes:
    readings = readings.of_meters(np.bincount(readings.meter_index, minlength=len(readings.meters)) > 0)
    names = list(readings.meters)
    table = pl.DataFrame(
        [
            pl.Series("time", readings.times),
            pl.Series("meter", names, pl.Enum(names)).gather(readings.meter_index),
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
    """With pyarrow, which takes half of polars' time to hand a block to NumPy."""
    table = pa.ipc.open_stream(data, options=_ON_THIS_THREAD).read_all()
    time, meter, *columns = map(_in_one_piece, table.columns)
    return Readings(
        time.to_numpy(),
        meter.indices.to_numpy().astype(np.int32),
        np.column_stack([column.to_numpy() for column in columns]),
        tuple(meter.dictionary.to_pylist()),
        tuple(MEASURANDS[name] for name in table.schema.names[2:]),
    )


def _in_one_piece(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
