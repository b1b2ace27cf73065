"""Files to download. They open safely in a spreadsheet, and import again unchanged."""

import io
import zipfile
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from itertools import chain

from django.http import StreamingHttpResponse
from django.utils.text import slugify

from apps.core.downloads import saved_as, text_download
from apps.grids.models import Grid
from apps.history.services import faults, readings
from gridgene.formats import export
from gridgene.readings import Readings

PART_READINGS = 250_000
SAMPLE_SPAN = timedelta(weeks=12)
SAMPLE_FAULTS = 30


def history(grid: Grid, start: datetime | None = None, end: datetime | None = None) -> StreamingHttpResponse:
    return _csv(grid, "history", _history_lines(readings.in_order(grid, start, end, PART_READINGS)))


def fault_log(grid: Grid) -> StreamingHttpResponse:
    return _csv(grid, "faults", [export.faults_csv(faults.read_steps(grid)).encode()])


def samples() -> StreamingHttpResponse:
    content, headers = _sample_zip(datetime.now(UTC).date()), saved_as("gridgene-samples.zip")
    return StreamingHttpResponse([content], content_type="application/zip", headers=headers)


@lru_cache(maxsize=1)
def _sample_zip(today: date) -> bytes:
    """A simulated IEEE 33-bus feeder, up to last midnight."""
    from gridgene.simulation import failures, ieee33, operation

    end = datetime.combine(today, time(), UTC)
    case, start, interval = ieee33.case(), end - SAMPLE_SPAN, timedelta(minutes=15)
    drawn = failures.random_failures(case, start, end, interval, seed=1, count=SAMPLE_FAULTS)
    run = operation.simulate_operation(case, start, end, interval, seed=1, failures=drawn)
    buffer, table = io.BytesIO(), io.BytesIO()
    export.write_history(run.samples.to_readings(), table, wide=True)
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, text in export.network_csvs(case).items():
            archive.writestr(f"network/{name}", text)
        archive.writestr("history.csv", table.getvalue())
        archive.writestr("faults.csv", export.faults_csv(run.faults))
    return buffer.getvalue()


def _history_lines(parts: Iterable[Readings]) -> Iterator[bytes]:
    for number, part in enumerate(chain([Readings.join([])], parts)):
        buffer = io.BytesIO()
        export.write_history(part, buffer, header=number == 0)
        yield buffer.getvalue()


def _csv(grid: Grid, subject: str, chunks: Iterable[bytes]) -> StreamingHttpResponse:
    return text_download(f"{slugify(grid.name, allow_unicode=True) or 'grid'}-{subject}.csv", chunks)
