"""When to try again, for webhooks and e-mail alike."""

from datetime import datetime, timedelta
from typing import Any

from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.integrations.models import Sending

FIRST_DELAY = timedelta(seconds=5)
LONGEST_DELAY = timedelta(hours=1)
DOUBLINGS = 10  # by which the first delay has reached the longest
TRIED_FOR = timedelta(days=3)  # A receiver that fails on Friday evening is mended on Monday.
CLOCK_SKEW = timedelta(seconds=5)  # between the machines of one installation


def outcome(error: str, failures: int, since: datetime) -> dict[str, object]:
    """The fields of an `Owed` after an attempt. It had `failures` before, and has waited `since`."""
    now = timezone.now()
    if not error:
        return {"state": Sending.SENT, "sent_at": now, "error": ""}
    return {
        "state": Sending.PENDING if now - since < TRIED_FOR else Sending.FAILED,
        "due_at": now + _delay(failures),
        "failures": failures + 1,
        "error": error,
    }


def forgive_clock(pending: QuerySet[Any]) -> None:
    """Make due now what was queued or put off while the clock ran ahead, before it was set back."""
    now = timezone.now()
    ahead = Q(created_at__gt=now + CLOCK_SKEW, failures=0)
    for failures in range(DOUBLINGS):
        ahead |= Q(failures=failures + 1, due_at__gt=now + _delay(failures) + CLOCK_SKEW)
    ahead |= Q(due_at__gt=now + LONGEST_DELAY + CLOCK_SKEW)
    pending.filter(ahead, due_at__gt=now).update(due_at=now)


def _delay(failures: int) -> timedelta:
    return min(FIRST_DELAY * 2 ** min(failures, DOUBLINGS), LONGEST_DELAY)
