"""The files of imports. They are kept for a week, so that a mapping can be corrected without a new upload."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any
from uuid import UUID

from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.core.errors import Conflict
from apps.history.models import Import, Upload, upload_folder, upload_path
from apps.jobs.models import UNFINISHED
from gridgene.formats.source import Source

KEPT_FOR = timedelta(days=7)
IN_FLIGHT = timedelta(hours=1)  # A younger file may belong to a transaction that has not committed yet.


def keep(row: Import, files: Sequence["File[Any]"]) -> None:
    """All or none: what was written before a disk filled would keep it full for everyone."""
    uploads = [
        Upload(source=row, position=at, name=file.name or "", file=file) for at, file in enumerate(files)
    ]
    try:
        for upload in uploads:
            upload.save()
    except BaseException:
        for upload in uploads:
            default_storage.delete(upload_path(upload, upload.name))
        raise


def sources(row: Import) -> list[Source]:
    found = [Source.from_path(Path(upload.file.path), upload.name) for upload in row.uploads.all()]
    if not found:
        raise gone()
    return found


def gone() -> Conflict:
    return Conflict(f"Files are kept for {KEPT_FOR.days} days. Upload them again.")


def remove(uploads: QuerySet[Upload]) -> None:
    for name in uploads.values_list("file", flat=True):
        transaction.on_commit(partial(default_storage.delete, name), robust=True)
    uploads.delete()


def tidy(utility_id: UUID) -> None:
    """Remove the files that are past their time, and those that a rollback or a deleted grid left behind."""
    now = timezone.now()
    uploads = Upload.objects.filter(source__utility=utility_id)
    with transaction.atomic():
        remove(
            uploads.filter(source__job__created_at__lt=now - KEPT_FOR).exclude(
                source__job__state__in=UNFINISHED
            )
        )
    folder = upload_folder(utility_id)
    if default_storage.exists(folder):
        found = {f"{folder}/{name}" for name in default_storage.listdir(folder)[1]}
        for name in found - set(uploads.values_list("file", flat=True)):
            with suppress(FileNotFoundError):
                if default_storage.get_modified_time(name) < now - IN_FLIGHT:
                    default_storage.delete(name)
