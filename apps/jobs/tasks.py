"""The only Celery tasks. Every other app's work is a job that `jobs.run` runs."""

from celery import shared_task
from django.db import close_old_connections

from apps.jobs import runner, sweeper


@shared_task(name="jobs.run")
def run(job_id: str) -> None:
    close_old_connections()
    runner.run_job(job_id)


@shared_task(name="jobs.sweep")
def sweep() -> None:
    close_old_connections()
    sweeper.sweep()


@shared_task(name="jobs.start_periodic")
def start_periodic() -> None:
    close_old_connections()
    sweeper.start_periodic_jobs()
