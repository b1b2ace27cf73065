"""Asking for work. A job is written in the caller's transaction, and announced once that commits."""

from datetime import datetime
from typing import Any
from uuid import NAMESPACE_OID, UUID, uuid5

from django.db import transaction
from django.utils import timezone

from apps.core.access import Actor
from apps.core.errors import Conflict
from apps.jobs import broker, roster
from apps.jobs.kinds import KINDS, Queue
from apps.jobs.models import UNFINISHED, Job, State
from apps.tenants.services.audit import audit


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
        booked_at=now,
        sent_at=now,
    )
    announce(kind, job.pk)
    return job


@transaction.atomic(savepoint=False)
def wake(
    kind: str,
    *,
    utility_id: UUID,
    grid_id: UUID | None = None,
    at: datetime | None = None,
    urgent: bool = False,
) -> None:
    """Have the standing job of a grid or a utility run by `at`, or now.

    Calls that come before it starts share one run. A call that comes while it runs makes it run again.
    An `urgent` job, which a fault is waiting for, goes before all others of its queue.
    """
    now = timezone.now()
    due = at or now
    key = str(grid_id or utility_id)
    job_id = uuid5(NAMESPACE_OID, f"{kind}/{key}")
    row = Job.objects.filter(pk=job_id)
    # The lock keeps a run from starting before the caller's own changes are visible.
    locked = row.select_for_update(no_key=True).values_list("state", "run_at", "attempts", "is_urgent")
    while not (found := list(locked.all())):
        idle = Job(
            pk=job_id, kind=kind, key=key, utility_id=utility_id, grid_id=grid_id, state=State.SUCCEEDED
        )
        Job.objects.bulk_create([idle], ignore_conflicts=True)
    [(state, run_at, attempts, is_urgent)] = found
    is_sooner = run_at is None or due < run_at
    changes: dict[str, Any] = {"is_urgent": True} if urgent and not is_urgent else {}
    # A job that waits to retry is not asleep: it keeps its back-off.
    if state not in UNFINISHED or (state == State.QUEUED and is_sooner and not attempts):
        sent_at = now if due <= now else None
        changes |= {"state": State.QUEUED, "run_at": due, "sent_at": sent_at, "attempts": 0, "booked_at": now}
    elif state == State.RUNNING and is_sooner:
        changes |= {"run_at": due, "booked_at": now}
    if changes:
        row.update(**changes)
    if changes.get("sent_at"):
        announce(kind, job_id)


@transaction.atomic
def cancel(job: Job, *, actor: Actor) -> None:
    """A running job stops at its next report of progress, and stores nothing."""
    unfinished = Job.objects.filter(pk=job.pk, key="", state__in=UNFINISHED)
    if not unfinished.update(state=State.CANCELLED, claim=None, run_at=None, finished_at=timezone.now()):
        raise Conflict("This job can no longer be cancelled.")
    audit(actor, "job.cancelled", job)


def announce(kind: str, job_id: UUID, *, to_all: bool = False) -> None:
    """Wake a worker. The message may be lost: the sweeper sends it again.

    A live worker is told which job to run. Any other is told only to run the next, and chooses it by turns.
    """

    def send() -> None:
        queue = destination(kind, job_id, to_all=to_all)
        if KINDS[kind].queue == Queue.LIVE:
            broker.send("jobs.run", str(job_id), queue)
        else:
            broker.send("jobs.run_next", queue, queue)

    transaction.on_commit(send, robust=True)


def destination(kind: str, job_id: UUID, *, to_all: bool = False) -> str:
    """The broker's queue for a job's message."""
    common = KINDS[kind].queue
    return roster.queue_of(job_id) if common == Queue.LIVE and not to_all else common.value
