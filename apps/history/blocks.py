"""The bytes of a block: an Arrow stream with a row per reading or, for a few readings, their bare arrays.

Arrow costs a kilobyte and a tenth of a millisecond whatever it holds, and each live post makes a block.
"""

import io
import json
import struct
from itertools import compress

import numpy as np
import polars as pl

from gridgene.readings import QUANTITIES, TIME, Readings

MOST_BARE = 1000  # readings
# A mark that no Arrow stream begins with, and the count. The rows follow, and then the meters as JSON.
_BARE, _HEAD = b"bare", struct.Struct("<4sI")
_ROW = np.dtype([("time", "<i8"), ("meter", "<i4"), ("values", "<f4", len(QUANTITIES))])


def encode(readings: Readings) -> bytes:
    is_used = np.bincount(readings.meter_index) > 0
    names = list(compress(readings.meters, is_used))
    places = (np.cumsum(is_used) - 1)[readings.meter_index]
    if len(readings) <= MOST_BARE:
        rows = np.empty(len(readings), _ROW)
        rows["time"], rows["meter"], rows["values"] = readings.times.view(np.int64), places, readings.values
        return _HEAD.pack(_BARE, len(rows)) + rows.tobytes() + json.dumps(names).encode()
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
    data = bytes(data)
    if data.startswith(_BARE):
        rows = np.frombuffer(data, _ROW, _HEAD.unpack_from(data)[1], _HEAD.size)
        names = tuple(json.loads(data[_HEAD.size + rows.nbytes :]))
        return Readings(rows["time"].astype(TIME), rows["meter"].copy(), rows["values"].copy(), names)
    time, meter, *quantities = pl.read_ipc_stream(data).get_columns()
    kind = meter.dtype
    assert isinstance(kind, pl.Enum)
    return Readings(
        time.to_numpy(),
        meter.to_physical().to_numpy().astype(np.int32),
        np.column_stack([column.to_numpy() for column in quantities]),
        tuple(kind.categories.to_list()),
    )
