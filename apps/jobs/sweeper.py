"""Finds the jobs that a lost message or a dead worker left behind, and those whose time has come."""

from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from apps.jobs.kinds import KINDS
from apps.jobs.models import UNFINISHED, Job, State
from apps.jobs.runner import fail
from apps.jobs.services import announce, wake
from apps.tenants.models import Utility

RESEND_AFTER = timedelta(seconds=10)
TO_ALL_AFTER = timedelta(minutes=1)  # Longer than a live worker needs when all its grids post at once.


def sweep() -> None:
    now = timezone.now()
    for job in Job.objects.filter(state=State.RUNNING, lease_until__lt=now):
        fail(job, {"detail": "The worker stopped during this job. It may have run out of memory."})
    unsent = Q(sent_at=None) | Q(sent_at__lt=now - RESEND_AFTER)
    due = Job.objects.filter(unsent, state=State.QUEUED, run_at__lte=now)
    for job_id, kind, run_at in due.values_list("pk", "kind", "run_at")[:1000]:
        # One row at a time, so that the sweeper never holds a lock while it waits for another.
        if Job.objects.filter(pk=job_id, state=State.QUEUED).update(sent_at=now):
            announce(kind, job_id, to_all=run_at is not None and run_at < now - TO_ALL_AFTER)


def start_periodic_jobs() -> None:
    """A periodic job books its own next run. This starts it for a new utility, and after it has failed."""
    for name, kind in KINDS.items():
        if kind.every:
            booked = Job.objects.filter(kind=name, state__in=UNFINISHED).values("utility")
            for utility_id in Utility.objects.exclude(pk__in=booked).values_list("pk", flat=True):
                wake(name, utility_id=utility_id)
