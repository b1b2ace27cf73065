"""The job that notices a silent source."""

from datetime import timedelta

from apps.collectors import services
from apps.jobs.kinds import Queue, job
from apps.jobs.runner import Run


@job("watch_sources", "Looking for silent sources", Queue.QUICK, every=timedelta(minutes=1))
def watch_sources(run: Run) -> None:
    services.keep_watch(run.job.utility_id)
