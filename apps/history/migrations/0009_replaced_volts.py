"""A history's import keeps, for an undo, the nominal voltages that it replaced and those that it set."""

from importlib import import_module

from django.db import migrations

nominal_volts = import_module("apps.grids.migrations.0004_scales_become_nominal_volts").nominal_volts


def convert(apps, schema_editor):
    imports = apps.get_model("history", "Import").objects
    meters = apps.get_model("grids", "Meter").objects
    grids = {}  # the nominal voltages, as they are while the imports are gone through, latest first
    for pk, grid, replaced in list(
        imports.filter(kind="history").order_by("-imported_at").values_list("pk", "grid", "replaced")
    ):
        if replaced:
            if grid not in grids:
                grids[grid] = dict(meters.filter(grid=grid).values_list("name", "nominal_volts"))
            changes = {name: [nominal_volts(scales), grids[grid].get(name)] for name, scales in replaced.items()}
            grids[grid] |= {name: before for name, (before, _) in changes.items()}
            imports.filter(pk=pk).update(replaced={"volts": {str(grid): changes}})


class Migration(migrations.Migration):
    dependencies = [("grids", "0004_scales_become_nominal_volts"), ("history", "0008_completeness_and_scaling")]
    operations = [migrations.RunPython(convert, migrations.RunPython.noop)]
