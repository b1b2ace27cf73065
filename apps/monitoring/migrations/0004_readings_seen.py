from typing import Any

from django.db import migrations
from django.db.models import Max


def mark_as_seen(apps: Any, schema_editor: Any) -> None:
    """Otherwise the last days' readings would count as late, and every meter as one that lags."""
    for monitor in apps.get_model("monitoring", "Monitor").objects.all():
        blocks = apps.get_model("history", "Block").objects.filter(grid=monitor.grid_id)
        monitor.last_block = blocks.aggregate(last=Max("pk", default=0))["last"]
        monitor.save(update_fields=["last_block"])


class Migration(migrations.Migration):
    dependencies = [("history", "0001_initial"), ("monitoring", "0003_late_readings_and_findings")]

    operations = [migrations.RunPython(mark_as_seen)]
