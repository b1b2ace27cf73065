"""Sending deliveries. Each webhook gets a thread of its own, so a slow receiver holds up no worker.

The thread holds a lease on the webhook's row. If its process dies, the lease runs out and another starts.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from http import HTTPStatus
from uuid import UUID

from django.db import connection, transaction
from django.db.models import Min, Q, QuerySet
from django.utils import timezone
from rest_framework.renderers import JSONRenderer
from standardwebhooks import Webhook as Signer

from apps.events.serializers import EventSerializer
from apps.integrations import outbound
from apps.integrations.models import Delivery, Sending, Webhook
from apps.integrations.services import retries
from apps.integrations.services.dispatch import wake_dispatch

LEASE = timedelta(seconds=3 * outbound.TIMEOUT_SECONDS)
BATCH = 200
BATCH_SECONDS = 1  # of sending, after which the answers are stored, and a pause or a new URL is seen
MAX_RETRY_AFTER_SECONDS = 86_400
ATTEMPTS_LOGGED = 20
GATEWAY_STATUSES = (502, 503, 504)

logger = logging.getLogger(__name__)
_connections = threading.Semaphore(4)


def start_senders(utility_id: UUID) -> datetime | None:
    """For the webhooks that have a delivery due. Gives the time when the next of the others has."""
    now = timezone.now()
    # A lease that ends later than any can was taken while the clock ran ahead.
    is_held = Q(busy_until__range=(now, now + LEASE + retries.CLOCK_SKEW))
    idle = Webhook.objects.filter(~is_held, utility=utility_id, is_paused=False)
    waiting = Delivery.objects.filter(state=Sending.PENDING, webhook__in=idle)
    retries.forgive_clock(waiting)
    firsts = waiting.values_list("webhook", "webhook__retry_after").annotate(Min("due_at"))
    due = {webhook_id: max(due_at, retry_after or due_at) for webhook_id, retry_after, due_at in firsts}
    for webhook_id, due_at in due.items():
        if due_at <= now and idle.filter(pk=webhook_id).update(busy_until=now + LEASE):
            Sender(utility_id, webhook_id, now + LEASE).start()
    return min((due_at for due_at in due.values() if due_at > now), default=None)


def body_of(delivery: Delivery) -> bytes:
    return JSONRenderer().render(EventSerializer(delivery.content).data)


class Sender(threading.Thread):
    def __init__(self, utility_id: UUID, webhook_id: UUID, lease: datetime) -> None:
        super().__init__(daemon=True)
        self.utility_id = utility_id
        self.webhook_id = webhook_id
        self.lease = lease

    @property
    def held(self) -> QuerySet[Webhook]:
        return Webhook.objects.filter(pk=self.webhook_id, busy_until=self.lease)

    def run(self) -> None:
        try:
            with _database():
                batch = self._take()
            while batch:
                answers = _send_some(batch)
                with _database():
                    _record(self.webhook_id, answers)
                    batch = self._take()
        except Exception:
            logger.exception("Sending to webhook %s stopped. It resumes once its lease ends", self.webhook_id)

    def _take(self) -> list[Delivery]:
        """The oldest that are due, with the lease renewed. With none, the lease is given up."""
        now = timezone.now()
        webhook = self.held.filter(is_paused=False).exclude(retry_after__gt=now).first()
        if webhook:
            due = webhook.deliveries.filter(state=Sending.PENDING, due_at__lte=now).select_related("event")
            batch = list(due.order_by("created_at", "event__number")[:BATCH])
            if batch and self.held.update(busy_until=now + LEASE):
                self.lease = now + LEASE
                return batch
        self.held.update(busy_until=None)
        wake_dispatch(self.utility_id)  # to book the retries
        return []


@contextmanager
def _database() -> Iterator[None]:
    """However many senders wait for their receivers, they take few of the database's connections."""
    with _connections:
        try:
            with transaction.atomic():
                yield
        finally:
            connection.close()


def _send_some(batch: list[Delivery]) -> dict[Delivery, outbound.Answer]:
    """Up to the first failure, or for `BATCH_SECONDS`. The database costs more than a quick receiver."""
    answers = {}
    end = time.monotonic() + BATCH_SECONDS
    for delivery in batch:
        answers[delivery] = _send(delivery)
        if answers[delivery].error or time.monotonic() > end:
            break
    return answers


def _send(delivery: Delivery) -> outbound.Answer:
    body = body_of(delivery)
    message_id = str(delivery.content.pk)
    now = timezone.now()
    secrets = delivery.webhook.signing_secrets
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "GridGene",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(Signer(one).sign(message_id, now, body.decode()) for one in secrets),
    }
    return outbound.post(delivery.webhook.url, body, headers)


def _record(webhook_id: UUID, answers: dict[Delivery, outbound.Answer]) -> None:
    # The webhook is locked first, as everyone does.
    webhook = Webhook.objects.filter(pk=webhook_id).select_for_update(no_key=True).first()
    if webhook is None:
        return
    now = timezone.now()
    for delivery, answer in answers.items():
        if answer.error:
            _note_failure(webhook, answer)
        elif webhook.failing_since:
            _note_recovery(webhook)
        outcome = retries.outcome(answer.error, delivery.failures, delivery.queued_at)
        if answer.error and delivery.event is None:
            outcome["state"] = Sending.FAILED  # Whoever sent a test waits for its result.
        attempt = {
            "at": now.isoformat(),
            "status": answer.status,
            "error": answer.error,
            "seconds": answer.seconds,
        }
        attempts = [*delivery.attempts, attempt][-ATTEMPTS_LOGGED:]
        Delivery.objects.filter(pk=delivery.pk).update(status=answer.status, attempts=attempts, **outcome)


def _note_failure(webhook: Webhook, answer: outbound.Answer) -> None:
    """Standard Webhooks asks a sender to stop at 410, and to heed `Retry-After`."""
    now = timezone.now()
    webhook.failing_since = webhook.failing_since or now
    if answer.status == HTTPStatus.GONE:
        webhook.is_paused = True
        webhook.pause_reason = "its receiver answered 410 Gone"
    elif answer.retry_after_seconds:
        webhook.retry_after = now + timedelta(
            seconds=min(answer.retry_after_seconds, MAX_RETRY_AFTER_SECONDS)
        )
    webhook.save(update_fields=["failing_since", "is_paused", "pause_reason", "retry_after"])


def _note_recovery(webhook: Webhook) -> None:
    """What the receiver missed while it was away need not wait out its delay."""
    now = timezone.now()
    webhook.failing_since = None
    webhook.save(update_fields=["failing_since"])
    missed = Q(status=None) | Q(status__in=GATEWAY_STATUSES)
    webhook.deliveries.filter(missed, state=Sending.PENDING, due_at__gt=now).update(due_at=now)
