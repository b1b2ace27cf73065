"""The jobs of grids."""

from apps.grids.services import periods
from apps.jobs.kinds import Queue, job
from apps.jobs.runner import Run


@job("periods", "Starting and ending periods", Queue.QUICK)
def announce_periods(run: Run) -> None:
    with run.finishing():
        run.again_at = periods.announce_due(run.grid)
