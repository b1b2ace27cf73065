"""A meter's volts that are 1 pu, which release 0.2.0 kept for each wiring, become its one nominal voltage."""

from django.db import migrations


def nominal_volts(scales):
    """`scales` has, by wiring, the reading that was 1 pu and the network's base at the time."""
    for wiring, per_nominal in ("unstated", 1), ("to earth", 1), ("between phases", 3**0.5):
        if wiring in scales:
            return scales[wiring][0] / per_nominal
    return None


def convert(apps, schema_editor):
    meters = apps.get_model("grids", "Meter").objects
    for pk, scales in list(meters.filter(nominal_volts=None).values_list("pk", "scales")):
        if scales:
            meters.filter(pk=pk).update(nominal_volts=nominal_volts(scales))


class Migration(migrations.Migration):
    dependencies = [("grids", "0003_asset_phase")]
    operations = [migrations.RunPython(convert), migrations.RemoveField("meter", "scales")]
