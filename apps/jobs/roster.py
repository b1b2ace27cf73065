"""Which live worker is told of a grid's readings: the same one each time, since it has the grid's matcher.

This only saves work. Any worker may run any job, and one that waits too long is offered to them all.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import lru_cache
from uuid import UUID, uuid4, uuid5

from django.db import Error
from django.utils import timezone

from apps.jobs import broker
from apps.jobs.kinds import Queue
from apps.jobs.models import Presence
from apps.jobs.presence import heard_within, report_presence

ROLE = "inbox"  # A row of it is named for a queue that one live worker alone reads.
DROPPED_AFTER = timedelta(seconds=12)
JOINS_AFTER_SECONDS = 15  # A worker that this one replaces has been dropped by then.
READ_EVERY_SECONDS = 2
FORGOTTEN_AFTER = timedelta(hours=1)


@contextmanager
def enrolled() -> Iterator[str]:
    """Gives the name of a queue for this worker alone."""
    inbox = f"{Queue.LIVE}-{uuid4().hex[:12]}"
    report_presence(ROLE, name=inbox, after_seconds=JOINS_AFTER_SECONDS)
    try:
        yield inbox
    finally:
        with suppress(Error):
            Presence.objects.filter(name=inbox).update(seen_at=timezone.now() - DROPPED_AFTER)


def queue_of(job_id: UUID) -> str:
    """By rendezvous hashing, so a worker that comes or goes moves no grid between the others."""
    inboxes = _inboxes(int(time.monotonic() / READ_EVERY_SECONDS))
    return max(inboxes, key=lambda inbox: uuid5(job_id, inbox)) if len(inboxes) > 1 else Queue.LIVE.value


def forget_departed() -> None:
    """Of any role. The sweeper has long since sent elsewhere the messages that were left for them."""
    for row in Presence.objects.filter(seen_at__lt=timezone.now() - FORGOTTEN_AFTER):
        if row.role == ROLE:
            broker.purge(row.name)
        row.delete()


@lru_cache(maxsize=1)
def _inboxes(turn: int) -> list[str]:
    return list(heard_within(DROPPED_AFTER).filter(role=ROLE).values_list("name", flat=True))
