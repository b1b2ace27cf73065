"""Asking for work. A job is written in the caller's transaction, and announced once that commits."""

import logging
from datetime import datetime
from typing import Any
from uuid import NAMESPACE_OID, UUID, uuid5

from celery import current_app
from django.db import transaction
from django.db.models import Case, F, Q, When
from django.utils import timezone
from kombu.exceptions import OperationalError

from apps.core.access import Actor
from apps.core.errors import Conflict
from apps.jobs import roster
from apps.jobs.kinds import KINDS, Queue
from apps.jobs.models import UNFINISHED, Job, State
from apps.tenants.prepared import Update, prepared_update
from apps.tenants.services.audit import audit

logger = logging.getLogger(__name__)


def request(kind: str, *, actor: Actor, grid_id: UUID | None = None, **arguments: Any) -> Job:
    """A job that runs once. `arguments` are JSON values."""
    now = timezone.now()
    job = Job.objects.create(
        kind=kind,
        utility=actor.utility,
        grid_id=grid_id,
        arguments=arguments,
        requested_by=actor.name,
        run_at=now,
        sent_at=now,
    )
    announce(kind, job.pk)
    return job


def wake(kind: str, *, utility_id: UUID, grid_id: UUID | None = None, at: datetime | None = None) -> None:
    """Have the standing job of a grid or a utility run by `at`, or now.

    Calls that come before it starts share one run. A call that comes while it runs makes it run again.
    """
    now = timezone.now()
    due = at or now
    key = str(grid_id or utility_id)
    job_id = uuid5(NAMESPACE_OID, f"{kind}/{key}")
    # Either update locks the row, so no run can start before the caller's own changes are visible.
    sent_at = now if due <= now else None
    while not _rouse(job_id, due, sent_at):
        if _ask_again(job_id, due):
            return
        idle = Job(
            pk=job_id, kind=kind, key=key, utility_id=utility_id, grid_id=grid_id, state=State.SUCCEEDED
        )
        Job.objects.bulk_create([idle], ignore_conflicts=True)
    if sent_at:
        announce(kind, job_id)


def _asleep(due: datetime) -> Q:
    """A job that waits to retry is not: it keeps its back-off."""
    return ~Q(state__in=UNFINISHED) | Q(state=State.QUEUED, run_at__gt=due, attempts=0)


@prepared_update
def _rouse(job_id: UUID, due: datetime, sent_at: datetime | None) -> Update:
    values = {"state": State.QUEUED, "run_at": due, "sent_at": sent_at, "attempts": 0}
    return Job.objects.filter(_asleep(due), pk=job_id), values


@prepared_update
def _ask_again(job_id: UUID, due: datetime) -> Update:
    sooner = When(Q(run_at=None) | Q(run_at__gt=due), state=State.RUNNING, then=due)
    return Job.objects.filter(~_asleep(due), pk=job_id), {"run_at": Case(sooner, default=F("run_at"))}


@transaction.atomic
def cancel(job: Job, *, actor: Actor) -> None:
    """A running job stops at its next report of progress, and stores nothing."""
    unfinished = Job.objects.filter(pk=job.pk, key="", state__in=UNFINISHED)
    if not unfinished.update(state=State.CANCELLED, claim=None, run_at=None, finished_at=timezone.now()):
        raise Conflict("This job can no longer be cancelled.")
    audit(actor, "job.cancelled", job)


def announce(kind: str, job_id: UUID, *, to_all: bool = False) -> None:
    """Wake a worker. The message may be lost: the sweeper sends it again."""

    def send() -> None:
        common = KINDS[kind].queue
        queue = roster.queue_of(job_id) if common == Queue.LIVE and not to_all else common.value
        try:
            current_app.send_task("jobs.run", args=[str(job_id)], queue=queue, ignore_result=True)
        except OperationalError as error:
            logger.warning("The broker took no message for job %s: %s", job_id, error)

    transaction.on_commit(send, robust=True)
