"""Release 0.2.0 stored a few readings as bare arrays. They become Arrow streams, like all others."""

import io
import json
import struct

import numpy as np
import polars as pl
from django.db import migrations

MAX_BARE = 1000  # readings
HEAD = struct.Struct("<4sI")  # a mark and the count; the rows follow, and then the meters as JSON
ROW = np.dtype([("time", "<i8"), ("meter", "<i4"), ("v_pu", "<f4"), ("p_mw", "<f4"), ("q_mvar", "<f4")])


def as_arrow(data):
    rows = np.frombuffer(data, ROW, HEAD.unpack_from(data)[1], HEAD.size)
    names = json.loads(data[HEAD.size + rows.nbytes :])
    table = pl.DataFrame(
        [
            pl.Series("time", rows["time"].astype("datetime64[us]")),
            pl.Series("meter", names, pl.Enum(names)).gather(rows["meter"].copy()),
            *(pl.Series(name, rows[name].copy()) for name in ROW.names[2:]),
        ]
    )
    buffer = io.BytesIO()
    table.write_ipc_stream(buffer, compression="zstd")
    return buffer.getvalue()


def convert(apps, schema_editor):
    blocks = apps.get_model("history", "Block").objects.filter(count__lte=MAX_BARE)
    for rows in blocks, apps.get_model("history", "Summary").objects.all():
        for pk in list(rows.values_list("pk", flat=True)):
            data = bytes(rows.values_list("data", flat=True).get(pk=pk))
            if data.startswith(b"bare"):
                rows.filter(pk=pk).update(data=as_arrow(data))


class Migration(migrations.Migration):
    dependencies = [("history", "0004_phases_and_census")]
    operations = [migrations.RunPython(convert, migrations.RunPython.noop)]
