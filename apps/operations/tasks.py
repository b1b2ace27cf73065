"""The jobs of running an installation."""

from datetime import timedelta

from apps.jobs.kinds import Queue, job
from apps.jobs.runner import Run
from apps.operations import tidying


@job("tidy", "Removing old jobs, sessions and models", Queue.QUICK, every=timedelta(hours=1))
def tidy(run: Run) -> None:
    tidying.remove_finished_jobs(run.job.utility_id)
    tidying.remove_discarded_models(run.job.utility_id)
    tidying.remove_expired_sessions()
