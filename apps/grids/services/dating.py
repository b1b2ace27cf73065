"""The time of something that has happened."""

from datetime import datetime, timedelta

from django.utils import timezone

from gridgene.errors import InputError
from gridgene.readings import EPOCH

CLOCK_ERROR = timedelta(minutes=5)  # What is dated further ahead is refused.


def latest_allowed() -> datetime:
    return timezone.now() + CLOCK_ERROR


def happened(at: datetime | None, field: str = "at") -> datetime:
    """`at`, or now."""
    if at and at > latest_allowed():
        raise InputError("this is in the future; enter it once it has happened", field=field)
    if at and at < EPOCH:
        raise InputError("this is before 1970", field=field)
    return at or timezone.now()
