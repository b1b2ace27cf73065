"""Running a job: claim it, keep its lease, and record how it ended."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import cache
from typing import Any
from uuid import UUID, uuid4

from django.conf import settings
from django.db import Error, connection, transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from apps.core.errors import describe
from apps.jobs.kinds import KINDS, Queue
from apps.jobs.models import UNFINISHED, Job, State
from apps.jobs.services import announce
from apps.tenants.prepared import Update, prepared, prepared_update
from gridgene.errors import InputError

MAX_ATTEMPTS = 3
RETRY_DELAY = timedelta(seconds=2)  # times the attempts made
PROGRESS_SECONDS = 0.3  # between writes of one step's progress

logger = logging.getLogger(__name__)
_running: set["Run"] = set()


class Superseded(Exception):
    """The job was cancelled, or its lease ran out and another worker has it."""


class Run:
    """One attempt at a job, as its handler sees it."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.result: dict[str, Any] = {}
        self.again_at: datetime | None = None  # A standing job's handler may set it.
        self.is_finished = False
        self._reported = ("", 0.0)

    @property
    def grid(self) -> Any:
        """The job's grid. Its app comes after this one, so its type cannot be named."""
        return self.job.grid

    @property
    def claimed(self) -> QuerySet[Job]:
        return Job.objects.filter(pk=self.job.pk, claim=self.job.claim)

    def progress(self, share: float, step: str) -> None:
        """A `gridgene.progress.Progress`."""
        if step != self._reported[0] or time.monotonic() - self._reported[1] >= PROGRESS_SECONDS:
            self._reported = (step, time.monotonic())
            if not self.claimed.update(progress=share, step=step):
                raise Superseded

    @contextmanager
    def finishing(self) -> Iterator[None]:
        """A transaction that commits with the job's success, so that what it writes is written once."""
        with transaction.atomic():
            yield
            now, every = timezone.now(), KINDS[self.job.kind].every
            run_at = min(filter(None, [self.again_at, now + every if every else None]), default=None)
            if not self._succeed(_end_unless_woken, run_at, now):
                # It was woken while it ran, or it is no longer ours.
                woken = self.claimed.select_for_update().values_list("run_at", flat=True).first()
                if woken is None:
                    raise Superseded
                self._succeed(_end, min(woken, run_at or woken), now)
        self.is_finished = True

    def _succeed(self, end: Callable[..., int], run_at: datetime | None, now: datetime) -> bool:
        is_due = run_at is not None and run_at <= now
        changed = end(
            self.job.pk,
            self.job.claim,
            state=State.QUEUED if run_at else State.SUCCEEDED,
            run_at=run_at,
            sent_at=now if is_due else None,
            claim=None,
            attempts=0 if self.job.key else self.job.attempts,
            progress=1,
            step="",
            result=self.result,
            error=None,
            finished_at=now,
        )
        if changed and is_due:
            announce(self.job.kind, self.job.pk)
        return bool(changed)


def run_job(job_id: str) -> None:
    """Harmless if the job is not due, or is another worker's: a message may arrive twice."""
    job = _claim(UUID(str(job_id)))
    if job is None:
        return
    run = Run(job)
    try:
        with _leased(run):
            KINDS[job.kind].handler(run)
            if not run.is_finished:
                with run.finishing():
                    pass
    except Superseded:
        logger.info("Job %s was cancelled or taken over", job.pk)
    except InputError as error:
        fail(job, describe(error), retry=False)
    except Exception as error:
        logger.exception("Job %s (%s) crashed", job.pk, job.kind)
        fail(job, {"detail": f"GridGene met an internal error ({type(error).__name__}). The log has more."})
    if (following := _first_in_line(job)) and following != job:
        announce(following.kind, following.pk)


def fail(job: Job, error: dict[str, Any], *, retry: bool = True) -> None:
    """End the attempt that `job` was read in. It is tried again unless its attempts are spent."""
    now = timezone.now()
    retry = retry and job.attempts < MAX_ATTEMPTS
    Job.objects.filter(pk=job.pk, claim=job.claim, state=State.RUNNING).update(
        state=State.QUEUED if retry else State.FAILED,
        run_at=now + RETRY_DELAY * job.attempts if retry else None,
        finished_at=None if retry else now,
        sent_at=None,
        claim=None,
        error=error,
    )


def _claim(job_id: UUID) -> Job | None:
    now = timezone.now()
    job = next(iter(_read_due(job_id, now)), None)
    if job is None or _first_in_line(job) not in (None, job):
        return None
    job.claim, job.attempts = uuid4(), job.attempts + 1
    return job if _take(job_id, now, claim=job.claim, lease_until=now + _lease()) else None


def _due(job_id: UUID, now: datetime) -> QuerySet[Job]:
    return Job.objects.filter(pk=job_id, state=State.QUEUED, run_at__lte=now)


@prepared
def _read_due(job_id: UUID, now: datetime) -> QuerySet[Job]:
    return _due(job_id, now).select_related("grid")


@prepared_update
def _take(job_id: UUID, now: datetime, **values: Any) -> Update:
    return _due(job_id, now), {
        "state": State.RUNNING,
        "attempts": F("attempts") + 1,
        "run_at": None,
        **values,
    }


@prepared_update
def _end(job_id: UUID, own_claim: UUID, **values: Any) -> Update:
    return Job.objects.filter(pk=job_id, claim=own_claim), values


@prepared_update
def _end_unless_woken(job_id: UUID, own_claim: UUID, **values: Any) -> Update:
    return Job.objects.filter(pk=job_id, claim=own_claim, run_at=None), values


def _first_in_line(job: Job) -> Job | None:
    """A grid's heavy requests take turns, so that a training sees the imports asked for before it."""
    if job.key or job.grid_id is None or KINDS[job.kind].queue != Queue.HEAVY:
        return None
    heavy = [name for name, kind in KINDS.items() if kind.queue == Queue.HEAVY]
    line = Job.objects.filter(grid=job.grid_id, key="", kind__in=heavy, state__in=UNFINISHED)
    return line.order_by("created_at").first()


def _lease() -> timedelta:
    return timedelta(seconds=settings.JOB_LEASE_SECONDS)


@contextmanager
def _leased(run: Run) -> Iterator[None]:
    _start_renewing()
    _running.add(run)
    try:
        yield
    finally:
        _running.discard(run)


@cache
def _start_renewing() -> None:
    """From a thread, so that a lease runs out only when the process is gone."""

    def renew() -> None:
        while True:
            began = set(_running)
            time.sleep(_lease().total_seconds() / 5)
            for run in began.intersection(set(_running)):
                with suppress(Error):  # The next round may find the database back.
                    run.claimed.update(lease_until=timezone.now() + _lease())
            connection.close()

    threading.Thread(target=renew, daemon=True).start()
