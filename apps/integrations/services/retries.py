"""When to try again, for webhooks and e-mail alike."""

from datetime import datetime, timedelta

from django.utils import timezone

from apps.integrations.models import Sending

FIRST_DELAY = timedelta(seconds=5)
LONGEST_DELAY = timedelta(hours=1)
TRIED_FOR = timedelta(days=3)  # A receiver that fails on Friday evening is mended on Monday.


def outcome(error: str, failures: int, since: datetime) -> dict[str, object]:
    """The fields of an `Owed` after an attempt. It had `failures` before, and has waited `since`."""
    now = timezone.now()
    if not error:
        return {"state": Sending.SENT, "sent_at": now, "error": ""}
    return {
        "state": Sending.PENDING if now - since < TRIED_FOR else Sending.FAILED,
        "due_at": now + min(FIRST_DELAY * 2 ** min(failures, 20), LONGEST_DELAY),
        "failures": failures + 1,
        "error": error,
    }
