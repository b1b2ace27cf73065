"""The jobs of readings and imports."""

from datetime import timedelta

from apps.grids.models import Grid
from apps.history.intake import work
from apps.history.services import census, compaction, completeness, coverage, retention, summaries, uploads
from apps.jobs.kinds import Queue, job
from apps.jobs.runner import Run


@job("preview", "Preview of an import", Queue.QUICK)
def run_preview(run: Run) -> None:
    work.run_preview(run)


@job("import", "Import", Queue.HEAVY)
def run_import(run: Run) -> None:
    work.run_import(run)


@job("routing", "Routing readings to their grids", Queue.HEAVY)
def run_routing(run: Run) -> None:
    work.run_routing(run)


@job("coverage", "Estimating what the meters see", Queue.HEAVY)
def estimate_coverage(run: Run) -> None:
    coverage.estimate(run)


@job("completeness", "Finding gaps in the readings", Queue.HEAVY)
def count_gaps(run: Run) -> None:
    completeness.count(run)


@job("compact", "Compacting readings", Queue.QUICK, every=timedelta(minutes=10))
def compact(run: Run) -> None:
    compaction.compact_utility(run.job.utility_id)
    summaries.summarise_where_due(run.job.utility_id)


@job("census", "Counting readings", Queue.HEAVY)
def count_readings(run: Run) -> None:
    census.current(run.grid)


@job("summarise", "Summarising readings", Queue.QUICK)
def summarise(run: Run) -> None:
    summaries.summarise(run)


@job("tidy_uploads", "Removing old uploads", Queue.QUICK, every=timedelta(hours=1))
def tidy_uploads(run: Run) -> None:
    uploads.tidy(run.job.utility_id)


@job("retention", "Removing old readings", Queue.HEAVY, every=timedelta(days=1))
def remove_old_readings(run: Run) -> None:
    grids = Grid.objects.filter(utility=run.job.utility_id, retention_days__isnull=False)
    run.result = {"summary": f"{sum(map(retention.remove_old_readings, grids)):,} readings removed"}
