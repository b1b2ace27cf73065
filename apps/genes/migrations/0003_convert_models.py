"""Converts what 0.2.0 trained.

A classic model gets a catalogue of channels, and matches as before. A signature model is retired: its versions
and genes stay, and a grid whose live version has one refits itself.
"""

import hashlib
import io
import json
from datetime import datetime
from typing import Any

import numpy as np
from django.db import migrations

# 0.2.0 told a modelled gene's defect only in its key. Any other was a bad contact.
DEFECTS = {
    "leak": "leakage",
    "extra load": "extra_load",
    "over-excitation": "over_excitation",
    "under-excitation": "under_excitation",
}


def convert_models(apps: Any, schema_editor: Any) -> None:
    for model in apps.get_model("genes", "TrainedModel").objects.all():
        model.settings = model.basis["settings"]
        model.sampling = model.basis["sampling"]
        model.trained_until = datetime.fromisoformat(model.basis["trained_until"])
        model.is_retired = model.method != "classic"
        model.save()
        for row in apps.get_model("genes", "ModelData").objects.filter(model=model):
            if model.is_retired:
                row.delete()
            else:
                meters = apps.get_model("grids", "Meter").objects.filter(grid=model.grid_id)
                row.data = with_catalogue(bytes(row.data), dict(meters.values_list("name", "bus")))
                row.save()


def with_catalogue(data: bytes, buses: dict[str, str]) -> bytes:
    with np.load(io.BytesIO(data), allow_pickle=False) as file:
        arrays = dict(file)
    stored = json.loads(arrays["json"].tobytes())
    basis = stored["value"]["basis"]
    names = basis.pop("meters")
    sampling = basis.pop("sampling")
    basis["catalogue"] = {
        "meters": [{"name": name, "bus": buses.get(name, name)} for name in names],
        "intervals": [sampling["interval"]] * len(names),
        "channels": [{"meter": name, "quantity": one} for name in names for one in ("v_pu", "p_mw", "q_mvar")],
        "sampling": sampling,
    }
    arrays["json"] = np.frombuffer(json.dumps(stored).encode(), np.uint8)
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def name_defects(apps: Any, schema_editor: Any) -> None:
    genes = apps.get_model("genes", "Gene").objects.filter(origin="modelled").exclude(component=None)
    rows = list(genes.select_related("component").defer("signature"))
    for row in rows:
        keys = {_key(f"{row.component.kind} {row.component.name}  {name}"): DEFECTS[name] for name in DEFECTS}
        row.defect = keys.get(row.key, "bad_contact")
    genes.model.objects.bulk_update(rows, ["defect"], batch_size=500)


def _key(source: str) -> str:
    return f"modelled-{hashlib.sha256(source.encode()).hexdigest()[:16]}"


class Migration(migrations.Migration):
    dependencies = [("genes", "0002_channels_and_defects")]

    operations = [migrations.RunPython(convert_models), migrations.RunPython(name_defects)]
