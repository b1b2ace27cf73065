"""Finds the jobs that a lost message, a dead worker or a clock step left behind, and those now due."""

from collections import defaultdict
from datetime import datetime, timedelta

from django.db.models import F, Q, QuerySet
from django.db.models.functions import Coalesce, Least
from django.utils import timezone

from apps.jobs import broker, turns
from apps.jobs.kinds import KINDS, recurring_kinds
from apps.jobs.models import UNFINISHED, Job, State
from apps.jobs.runner import fail, lease
from apps.jobs.services import announce, destination, wake
from apps.tenants.models import Utility

RESEND_AFTER = timedelta(seconds=10)
TO_ALL_AFTER = timedelta(minutes=1)  # Longer than a live worker needs when all its grids post at once.
CLOCK_TOLERANCE = timedelta(seconds=10)  # between hosts
RESTART_AFTER = timedelta(minutes=5)  # A recurring job that has failed waits this, or its period if shorter.
OVERDUE_AFTER = timedelta(minutes=1)  # beyond two of its periods


def sweep() -> None:
    now = timezone.now()
    _follow_clock_set_back(now)
    for job in Job.objects.filter(state=State.RUNNING, lease_until__lt=now):
        fail(job, {"detail": "The worker stopped during this job. It may have run out of memory."})
    _send_missing_messages(now)


def start_periodic_jobs() -> None:
    """A periodic job books its own next run. This starts it for a new utility, and after it has failed."""
    now = timezone.now()
    for name, every in recurring_kinds().items():
        rest = min(every, RESTART_AFTER)
        is_resting = Q(state=State.FAILED, finished_at__range=(now - rest, now))
        booked = Job.objects.filter(Q(state__in=UNFINISHED) | is_resting, kind=name).values("utility")
        for utility_id in Utility.objects.exclude(pk__in=booked).values_list("pk", flat=True):
            wake(name, utility_id=utility_id)


def overdue_periodic_jobs() -> QuerySet[Job]:
    """Those that have not succeeded for two of their periods, whatever the cause."""
    now = timezone.now()
    is_overdue = Q(pk=None)
    for name, every in recurring_kinds().items():
        is_overdue |= Q(kind=name, in_order_at__lt=now - 2 * every - OVERDUE_AFTER)
    return Job.objects.annotate(in_order_at=Coalesce("succeeded_at", "created_at")).filter(is_overdue)


def _follow_clock_set_back(now: datetime) -> None:
    """A job that was booked in the future shows that the clock has been set back. Its times move with it."""
    ahead = Job.objects.filter(state__in=UNFINISHED, booked_at__gt=now + CLOCK_TOLERANCE)
    for job_id, booked_at in ahead.values_list("pk", "booked_at"):
        assert booked_at
        ahead.filter(pk=job_id, booked_at=booked_at).update(
            booked_at=now,
            run_at=F("run_at") - (booked_at - now),
            sent_at=None,
            created_at=Least("created_at", now),
        )
        Job.objects.filter(pk=job_id, succeeded_at__gt=now).update(succeeded_at=now)
    latest = now + lease()
    Job.objects.filter(state=State.RUNNING, lease_until__gt=latest + CLOCK_TOLERANCE).update(
        lease_until=latest
    )


def _send_missing_messages(now: datetime) -> None:
    """A queue is sent no more messages than it has jobs waiting, however long they wait."""
    by_queue: dict[str, list[Job]] = defaultdict(list)
    waiting = turns.ready(now).filter(kind__in=KINDS).only("kind", "run_at", "sent_at")
    for job in waiting.order_by("sent_at"):
        by_queue[destination(job.kind, job.pk, to_all=_has_waited_long(job, now))].append(job)
    for queue, jobs in by_queue.items():
        unsent = [job for job in jobs if job.sent_at is None]
        stale = [job for job in jobs if job.sent_at and abs(now - job.sent_at) > RESEND_AFTER]
        missing = len(jobs) - len(unsent) - broker.length(queue) if stale else 0
        for job in unsent + stale[: max(missing, 0)]:
            # One row at a time, so that the sweeper never holds a lock while it waits for another.
            if Job.objects.filter(pk=job.pk, state=State.QUEUED).update(sent_at=now):
                announce(job.kind, job.pk, to_all=_has_waited_long(job, now))


def _has_waited_long(job: Job, now: datetime) -> bool:
    return job.run_at is not None and job.run_at < now - TO_ALL_AFTER
