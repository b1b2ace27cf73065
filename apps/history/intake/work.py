"""The jobs of an import."""

from typing import Any

from django.utils import timezone

from apps.history.intake import memory
from apps.history.intake.batch import Batch
from apps.history.intake.previews import preview, record
from apps.history.intake.readers import READERS
from apps.history.intake.routing import read_unrouted
from apps.history.models import Import
from apps.jobs.runner import Run
from gridgene.errors import InputError


def run_preview(run: Run) -> None:
    with _open(run) as batch:
        shown = preview(batch)
    with run.finishing():
        _save(batch.row, shown, shown["summary"], run)


def run_import(run: Run) -> None:
    with _open(run) as batch:
        _import(run, batch)


def run_routing(run: Run) -> None:
    with _open(run) as batch:
        row = batch.row
        delivery = read_unrouted(batch)
        with run.finishing():
            report = row.report or {}
            summary = delivery.store(report)
            row.report = _storable(report)
            _save(row, row.preview or {}, summary, run)


def _import(run: Run, batch: Batch) -> None:
    row = batch.row
    try:
        contents = READERS[row.kind](batch)
        shown = record(batch, contents)
        with run.finishing():
            summary = contents.store() or contents.summary
            row.imported_at, row.report = timezone.now(), _storable(contents.report)
            _save(row, shown, summary, run)
    except InputError as error:
        # The page can then ask its question, however late in the file it arose.
        shown = _storable(preview(batch, question=error))
        Import.objects.filter(job=run.job).update(
            preview=shown, options=row.options, headings=memory.headings_of(shown), summary=""
        )
        raise


def _open(run: Run) -> Batch:
    row = Import.objects.select_related("grid", "job").get(job=run.job)
    run.progress(0, "Reading the files")
    batch = Batch(row, run.progress)
    if row.headings is None:
        row.options = memory.recall(batch) | row.options
    return batch


def _save(row: Import, shown: dict[str, Any], summary: str, run: Run) -> None:
    row.preview, row.summary = _storable(shown), summary
    row.headings = memory.headings_of(row.preview)
    row.save()
    run.result = {"summary": summary, "import": str(row.pk), "url": row.get_absolute_url()}


def _storable(plain: Any) -> Any:
    """PostgreSQL's JSON takes no NUL, which a binary file's cells may hold."""
    if isinstance(plain, str):
        return plain.replace("\0", "\ufffd")
    if isinstance(plain, dict):
        return {_storable(key): _storable(value) for key, value in plain.items()}
    return list(map(_storable, plain)) if isinstance(plain, list | tuple) else plain
