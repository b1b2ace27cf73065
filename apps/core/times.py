"""Times in sentences. Services write them in UTC, and each reader is shown them in their own zone."""

import re
from datetime import UTC, datetime

from django.utils import timezone

_WRITTEN_TIME = re.compile(r"\b(\d{4}-\d\d-\d\d \d\d:\d\d(:\d\d)?) UTC\b")


def written(time: datetime, *, seconds: bool = False) -> str:
    """For a message or a stored sentence: `2024-11-03 05:30 UTC`."""
    return _format(time.astimezone(UTC), seconds)


def in_readers_zone(text: object) -> str:
    """The text, with each time that `written` gave in the current zone."""
    return _WRITTEN_TIME.sub(_localised, str(text))


def _localised(match: re.Match[str]) -> str:
    try:
        time = timezone.localtime(datetime.fromisoformat(match[1]).replace(tzinfo=UTC))
    except (ValueError, OverflowError):  # A user's own text may only look like a time.
        return match[0]
    return _format(time, seconds=bool(match[2]))


def _format(time: datetime, seconds: bool) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S %Z}" if seconds else f"{time:%Y-%m-%d %H:%M %Z}"
