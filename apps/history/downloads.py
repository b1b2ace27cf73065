"""Files to download. They open safely in a spreadsheet, and import again unchanged."""

import io
import zipfile
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache

from django.http import StreamingHttpResponse

from apps.core.downloads import saved_as, text_download
from apps.grids.models import Grid
from apps.grids.services.equipment import equipment
from apps.history.services import census, faults, readings
from gridgene.formats import export

PART_READINGS = 250_000
SAMPLE_SPAN = timedelta(weeks=12)
SAMPLE_FAULTS = 30


def history(grid: Grid, start: datetime | None = None, end: datetime | None = None) -> StreamingHttpResponse:
    """Of every meter that has readings, removed ones too."""
    tally = census.current(grid)
    lines = export.history_csv(
        readings.in_order(grid, start, end, PART_READINGS),
        tally.recent.measurands,
        equipment(grid).meters,
        intervals=tally.intervals,
        channels=tally.channels,
    )
    return text_download(grid.file_name("history"), lines)


def fault_log(grid: Grid) -> StreamingHttpResponse:
    return text_download(grid.file_name("faults"), [export.faults_csv(faults.read_steps(grid)).encode()])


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
