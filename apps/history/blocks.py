"""The bytes of a block: an Arrow stream with a row per reading, which any Arrow library can open."""

import io

import numpy as np
import polars as pl

from gridgene.readings import QUANTITIES, Readings


def encode(readings: Readings) -> bytes:
    used, places = np.unique(readings.meter_index, return_inverse=True)
    names = [readings.meters[index] for index in used]
    table = pl.DataFrame(
        [
            pl.Series("time", readings.times),
            pl.Series("meter", names, pl.Enum(names)).gather(places),
            *(pl.Series(name, readings.values[:, column]) for column, name in enumerate(QUANTITIES)),
        ]
    )
    buffer = io.BytesIO()
    table.write_ipc_stream(buffer, compression="zstd")
    return buffer.getvalue()


def decode(data: bytes | memoryview) -> Readings:
    time, meter, *quantities = pl.read_ipc_stream(bytes(data)).get_columns()
    assert isinstance(meter.dtype, pl.Enum)
    return Readings(
        time.to_numpy(),
        meter.to_physical().to_numpy().astype(np.int32),
        np.column_stack([column.to_numpy() for column in quantities]),
        tuple(meter.dtype.categories),
    )
