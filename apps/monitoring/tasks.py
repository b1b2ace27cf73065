"""The job of live matching, and what wakes it."""

from apps.events import services as events
from apps.events.models import Event
from apps.jobs import services as jobs
from apps.jobs.kinds import Queue, job
from apps.jobs.runner import Run
from apps.monitoring.services import matching


@job("match", "Live matching", Queue.LIVE)
def match(run: Run) -> None:
    matching.match(run)


@events.on("gene_table.published")
def match_with_the_new_version(event: Event) -> None:
    jobs.wake("match", utility_id=event.utility_id, grid_id=event.grid_id)
