"""Blocks are compressed already, so PostgreSQL need not try again. Stored rows stay as they are."""

from django.db import migrations


def store_as_they_are(apps, schema_editor):
    if schema_editor.connection.vendor == "postgresql":
        for table in "history_block", "history_summary":
            schema_editor.execute(f"ALTER TABLE {table} ALTER COLUMN data SET STORAGE EXTERNAL")


class Migration(migrations.Migration):
    dependencies = [("history", "0002_summaries")]
    operations = [migrations.RunPython(store_as_they_are, migrations.RunPython.noop)]
