"""The times that people enter."""

from datetime import datetime, timedelta

from django.utils import timezone

from gridgene.errors import InputError

CLOCK_ERROR = timedelta(minutes=5)  # What is dated further ahead is refused.
YEARS = range(1970, 2100)


def latest_allowed() -> datetime:
    return timezone.now() + CLOCK_ERROR


def happened(at: datetime | None, field: str = "at") -> datetime:
    """`at`, or now."""
    if at and at > latest_allowed():
        raise InputError("this is in the future; enter it once it has happened", field=field)
    check_times(**{field: at})
    return at or timezone.now()


def check_times(**times: datetime | None) -> None:
    """Catches a mistyped year."""
    for field, time in times.items():
        if time and time.year not in YEARS:
            raise InputError(f"the year must be from {YEARS[0]} to {YEARS[-1]}", field=field)
