"""Sending notifications, gathered so that nobody is flooded."""

import threading
import time
from datetime import datetime, timedelta
from uuid import UUID

from django.db.models import Min, QuerySet
from django.utils import timezone

from apps.cases.models import Case, State
from apps.core import mail
from apps.integrations.models import Notification, Sending, Topic
from apps.integrations.services import emails, retries
from apps.integrations.services.audience import Reader, readers

PROMPT_AN_HOUR = 4  # A member's further e-mails are spaced.
SPACING = timedelta(minutes=15)
ESCALATION_SPACING = timedelta(minutes=2)
TURN_SECONDS = 5  # before other utilities get theirs
MAX_ITEMS_IN_A_MAIL = 2000

_turns = threading.Semaphore(3)  # A mail server that hangs holds no more of a worker's threads.


def send_due(utility_id: UUID) -> datetime | None:
    """Gives the time when more is due."""
    waiting = Notification.objects.filter(state=Sending.PENDING, member__utility=utility_id)
    retries.forgive_clock(waiting)
    first_due = dict(waiting.values_list("member").annotate(Min("due_at")))
    if not first_due:
        return None
    if not _turns.acquire(blocking=False):
        return timezone.now() + timedelta(seconds=TURN_SECONDS)
    try:
        end = time.monotonic() + TURN_SECONDS
        times = []
        owed = [reader for reader in readers(utility_id) if reader.member.pk in first_due]
        for reader in sorted(owed, key=lambda reader: first_due[reader.member.pk]):
            if time.monotonic() > end:
                return timezone.now()
            if (at := _next_mail_at(reader)) and at <= timezone.now():
                _send(reader)
                at = _next_mail_at(reader)
            times.append(at)
        return min(filter(None, times), default=None)
    finally:
        _turns.release()


def _pending(reader: Reader) -> QuerySet[Notification]:
    return reader.member.notifications.filter(state=Sending.PENDING)


def _next_mail_at(reader: Reader) -> datetime | None:
    due = dict(_pending(reader).values_list("topic").annotate(Min("due_at")))
    now = timezone.now()
    lately = reader.member.notifications.filter(sent_at__range=(now - timedelta(hours=1), now))
    sent = list(lately.values_list("sent_at", flat=True).distinct())
    if len(sent) >= PROMPT_AN_HOUR:
        last = max(filter(None, sent))
        for topic, at in due.items():
            due[topic] = max(at, last + (ESCALATION_SPACING if topic == Topic.ESCALATIONS else SPACING))
    return min(due.values(), default=None)


def _send(reader: Reader) -> None:
    """All that waits goes together, but a storm's part only when its digest is due."""
    pending = _pending(reader)
    if not pending.filter(in_storm=True, due_at__lte=timezone.now()).exists():
        pending = pending.filter(in_storm=False)
    rows = _still_wanted(reader, list(pending.select_related("event").order_by("pk")[:MAX_ITEMS_IN_A_MAIL]))
    if not rows:
        return
    error = mail.send(emails.compose(reader.member, rows))
    # By the newest, so that fresh news is not given up along with stale.
    outcome = retries.outcome(error, rows[-1].failures, rows[-1].created_at)
    if error == mail.NO_SERVER:
        outcome["state"] = Sending.FAILED  # A second attempt would only write it to the folder again.
    Notification.objects.filter(pk__in=[row.pk for row in rows]).update(**outcome)


def _still_wanted(reader: Reader, rows: list[Notification]) -> list[Notification]:
    """While they waited, the member may have lost the grid or unsubscribed, or a case been shelved."""
    cases = Case.objects.filter(pk__in={row.about for row in rows}, state=State.SHELVED)
    shelved = set(cases.values_list("pk", flat=True))
    wanted = [row for row in rows if reader.wants(row.topic, row.event.grid_id) and row.about not in shelved]
    Notification.objects.filter(pk__in={row.pk for row in rows} - {row.pk for row in wanted}).delete()
    return wanted
