"""Which workers, and whether the scheduler, have been heard from lately."""

import socket
import threading
import time
from contextlib import suppress
from datetime import timedelta

from django.db import Error, connection
from django.db.models import QuerySet
from django.utils import timezone

from apps.jobs.models import Presence

SCHEDULER = "scheduler"
EVERY_SECONDS = 5
ABSENT_AFTER = timedelta(seconds=30)


def mark_present(role: str, name: str = "") -> None:
    Presence(name=name or f"{role}@{socket.gethostname()}", role=role, seen_at=timezone.now()).save()


def report_presence(role: str, *, name: str = "", after_seconds: float = EVERY_SECONDS) -> None:
    """From a thread, since a worker may be busy with one job for minutes."""

    def report() -> None:
        time.sleep(after_seconds)
        while True:
            with suppress(Error):  # The next round may find the database back.
                mark_present(role, name)
            connection.close()
            time.sleep(EVERY_SECONDS)

    threading.Thread(target=report, daemon=True).start()


def heard_within(span: timedelta) -> QuerySet[Presence]:
    """A time far in the future was written before the clock was set back, and says nothing of now."""
    now = timezone.now()
    return Presence.objects.filter(seen_at__gt=now - span, seen_at__lt=now + ABSENT_AFTER)


def present_roles(host: str = "") -> set[str]:
    rows = heard_within(ABSENT_AFTER).filter(name__endswith=f"@{host}" if host else "")
    return set(rows.values_list("role", flat=True))
