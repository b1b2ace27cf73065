"""The only Celery tasks. Every other app's work is a job that `jobs.run` runs."""

from typing import Any

from celery import shared_task, signals
from django.db import close_old_connections

from apps.jobs import presence, roster, runner, sweeper


@signals.task_prerun.connect
def _drop_broken_connection(**details: Any) -> None:
    close_old_connections()


@shared_task(name="jobs.run")
def run(job_id: str) -> None:
    runner.run_job(job_id)


@shared_task(name="jobs.sweep")
def sweep() -> None:
    sweeper.sweep()


@shared_task(name="jobs.start_periodic")
def start_periodic() -> None:
    presence.mark_present(presence.SCHEDULER)
    sweeper.start_periodic_jobs()
    roster.forget_departed()
