"""The import of a grid's first network learns which change it made, so that it can be undone."""

from django.db import migrations


def link(apps, schema_editor):
    imports = apps.get_model("history", "Import").objects
    changes = apps.get_model("grids", "NetworkChange").objects
    for row in imports.filter(kind="network", network_change=None, imported_at__isnull=False):
        # An import makes its change after it is asked for, and before it is marked as imported.
        made = changes.filter(grid=row.grid_id, kind="model", created_at__range=(row.created_at, row.imported_at))
        first = made.order_by("created_at").last()
        if first and not imports.filter(network_change=first).exists():
            imports.filter(pk=row.pk).update(network_change=first)


class Migration(migrations.Migration):
    dependencies = [("history", "0006_restoration_steps")]
    operations = [migrations.RunPython(link, migrations.RunPython.noop)]
