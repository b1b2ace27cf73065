"""An installation in one zip: every row, as JSON lines that suit either database, and every upload.

The zip names the migrations that its rows fit. Restoring migrates to those, loads the rows, and migrates on,
so a later release opens it.
"""

import base64
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date
from itertools import islice
from pathlib import Path
from typing import IO, Any

from django.apps import apps as installed
from django.apps.registry import Apps
from django.conf import settings
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import connection, models, transaction
from django.db.migrations.executor import MigrationExecutor

from apps.tenants.models import Utility
from gridgene.errors import InputError

MANIFEST = "gridgene-backup.json"
UPLOADS = "uploads/"
# Made again by `migrate`, or of no use afterwards.
LEFT_OUT = {"auth", "contenttypes", "core", "sessions"}
BATCH_ROWS = 100  # A row may be a block of readings, or a model.


def back_up(file: IO[bytes]) -> None:
    """A consistent copy, taken while the installation runs."""
    executor = MigrationExecutor(connection)
    leaves = executor.loader.graph.leaf_nodes()
    if executor.migration_plan(leaves):
        raise InputError("the database is not up to date; run `gridgene migrate` first")
    with zipfile.ZipFile(
        file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        archive.writestr(MANIFEST, json.dumps({"migrations": leaves}))
        with _snapshot():
            for model in _models(installed):
                with archive.open(_member(model), "w", force_zip64=True) as lines:
                    names = [field.attname for field in model._meta.local_concrete_fields]
                    for row in model._base_manager.order_by().values(*names).iterator(BATCH_ROWS):
                        lines.write(json.dumps(row, default=_as_text).encode() + b"\n")
        for path in Path(settings.MEDIA_ROOT).rglob("*"):
            with suppress(FileNotFoundError):  # Old uploads are tidied away meanwhile.
                if path.is_file():
                    archive.write(path, UPLOADS + path.relative_to(settings.MEDIA_ROOT).as_posix())


def restore(path: Path) -> None:
    """Into a database that holds no utility, so that nothing is overwritten."""
    try:
        with zipfile.ZipFile(path) as archive:
            if MANIFEST not in archive.namelist():
                raise InputError("this is not a GridGene backup", file=path.name)
            registry = _migrate_to([tuple(leaf) for leaf in json.loads(archive.read(MANIFEST))["migrations"]])
            with transaction.atomic():
                for model in _models(registry):
                    _insert(model, archive.open(_member(model)))
                for statement in connection.ops.sequence_reset_sql(no_style(), _models(registry)):
                    connection.cursor().execute(statement)
                archive.extractall(settings.HOME, [n for n in archive.namelist() if n.startswith(UPLOADS)])
    except (zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"the backup is damaged ({error})", file=path.name) from error
    call_command("migrate", verbosity=0)


@contextmanager
def _snapshot() -> Iterator[None]:
    """Not `atomic` on SQLite, whose transactions here take the write lock."""
    if connection.vendor == "postgresql":
        with transaction.atomic():
            connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
    else:
        connection.cursor().execute("BEGIN DEFERRED")
        try:
            yield
        finally:
            connection.cursor().execute("ROLLBACK")


def _models(registry: Apps) -> list[type[models.Model]]:
    found = registry.get_models(include_auto_created=True)
    return [model for model in found if model._meta.app_label not in LEFT_OUT and not model._meta.proxy]


def _member(model: type[models.Model]) -> str:
    return f"tables/{model._meta.db_table}.jsonl"


def _as_text(value: Any) -> str:
    """In the spelling that each field's `to_python` reads. Django's own encoder drops microseconds."""
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    return value.isoformat() if isinstance(value, date) else str(value)


def _migrate_to(leaves: list[Any]) -> Apps:
    executor = MigrationExecutor(connection)
    if not executor.loader.graph.nodes.keys() >= set(leaves):
        raise InputError("the backup was made by a newer GridGene; upgrade to restore it")
    if Utility._meta.db_table in connection.introspection.table_names() and Utility.objects.exists():
        raise InputError("the database is in use; restore into an empty one")
    executor.migrate(leaves)
    return executor.loader.project_state(leaves).apps


def _insert(model: type[models.Model], lines: IO[bytes]) -> None:
    """With plain SQL, since saving a model would set its creation time anew."""
    fields = model._meta.local_concrete_fields
    quote = connection.ops.quote_name
    columns = ", ".join(quote(str(field.column)) for field in fields)
    marks = ", ".join(["%s"] * len(fields))
    with lines, connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM {quote(model._meta.db_table)}")
        while rows := [json.loads(line) for line in islice(lines, BATCH_ROWS)]:
            values = [
                [f.get_db_prep_save(f.to_python(row[f.attname]), connection) for f in fields] for row in rows
            ]
            cursor.executemany(
                f"INSERT INTO {quote(model._meta.db_table)} ({columns}) VALUES ({marks})", values
            )
