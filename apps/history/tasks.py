"""The jobs of readings and imports."""

from datetime import timedelta

from apps.grids.models import Grid
from apps.history.services import compaction, imports
from apps.jobs.kinds import Queue, job
from apps.jobs.runner import Run


@job("import", "Import", Queue.HEAVY)
def run_import(run: Run) -> None:
    imports.run_import(run)


@job("compact", "Compacting readings", Queue.QUICK, every=timedelta(minutes=10))
def compact(run: Run) -> None:
    for grid_id in Grid.objects.filter(utility=run.job.utility_id).values_list("pk", flat=True):
        compaction.compact(grid_id)
