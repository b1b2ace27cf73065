"""Sending deliveries. Each webhook gets a thread of its own, so a slow receiver holds up no worker.

The thread holds a lease on the webhook's row. If its process dies, the lease runs out and another starts.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime, timedelta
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
ATTEMPTS_LOGGED = 20
GATEWAY_STATUSES = (502, 503, 504)

logger = logging.getLogger(__name__)
_connections = threading.Semaphore(4)


def start_senders(utility_id: UUID) -> datetime | None:
    """For the webhooks that have a delivery due. Gives the time when the next of the others has."""
    now = timezone.now()
    idle = Webhook.objects.filter(
        Q(busy_until=None) | Q(busy_until__lt=now), utility=utility_id, is_paused=False
    )
    waiting = Delivery.objects.filter(state=Sending.PENDING, webhook__in=idle)
    due = dict(waiting.values_list("webhook").annotate(Min("due_at")))
    for webhook_id, due_at in due.items():
        if due_at <= now and idle.filter(pk=webhook_id).update(busy_until=now + LEASE):
            Sender(utility_id, webhook_id, now + LEASE).start()
    return min((due_at for due_at in due.values() if due_at > now), default=None)


def body_of(delivery: Delivery) -> bytes:
    return JSONRenderer().render(EventSerializer(delivery.content).data)


class Sender(threading.Thread):
    def __init__(self, utility_id: UUID, webhook_id: UUID, lease: datetime) -> None:
        super().__init__(daemon=True)
        self.utility_id, self.webhook_id, self.lease = utility_id, webhook_id, lease

    @property
    def held(self) -> QuerySet[Webhook]:
        return Webhook.objects.filter(pk=self.webhook_id, busy_until=self.lease)

    def run(self) -> None:
        try:
            with _database():
                delivery = self._take()
            while delivery:
                answer = _send(delivery)
                with _database():
                    _record(delivery, answer)
                    delivery = self._take()
        except Exception:
            logger.exception("Sending to webhook %s stopped. It resumes once its lease ends", self.webhook_id)

    def _take(self) -> Delivery | None:
        """The oldest that is due, with the lease renewed. With none, the lease is given up."""
        now = timezone.now()
        due = Delivery.objects.filter(
            webhook=self.webhook_id, webhook__is_paused=False, state=Sending.PENDING, due_at__lte=now
        )
        delivery = due.select_related("webhook", "event").order_by("created_at", "event__number").first()
        if delivery and self.held.update(busy_until=now + LEASE):
            self.lease = now + LEASE
            return delivery
        self.held.update(busy_until=None)
        wake_dispatch(self.utility_id)  # to book the retries
        return None


@contextmanager
def _database() -> Iterator[None]:
    """However many senders wait for their receivers, they take few of the database's connections."""
    with _connections:
        try:
            with transaction.atomic():
                yield
        finally:
            connection.close()


def _send(delivery: Delivery) -> outbound.Answer:
    body, message_id, now = body_of(delivery), str(delivery.content.pk), timezone.now()
    secrets = delivery.webhook.signing_secrets
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "GridGene",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": " ".join(Signer(one).sign(message_id, now, body.decode()) for one in secrets),
    }
    return outbound.post(delivery.webhook.url, body, headers)


def _record(delivery: Delivery, answer: outbound.Answer) -> None:
    now, webhook = timezone.now(), Webhook.objects.filter(pk=delivery.webhook_id)
    if not webhook.select_for_update(no_key=True).first():  # The webhook first, as everyone locks.
        return
    deliveries = Delivery.objects.filter(webhook=delivery.webhook_id)
    if answer.error:
        webhook.filter(failing_since=None).update(failing_since=now)
    elif webhook.exclude(failing_since=None).update(failing_since=None):
        # The receiver is back, so what it missed while it was away need not wait out its delay.
        missed = Q(status=None) | Q(status__in=GATEWAY_STATUSES)
        deliveries.filter(missed, state=Sending.PENDING, due_at__gt=now).update(due_at=now)
    outcome = retries.outcome(answer.error, delivery.failures, delivery.queued_at)
    if answer.error and delivery.event is None:
        outcome["state"] = Sending.FAILED  # Whoever sent a test waits for its result.
    attempts = [*delivery.attempts, {"at": now.isoformat(), **asdict(answer)}][-ATTEMPTS_LOGGED:]
    deliveries.filter(pk=delivery.pk).update(status=answer.status, attempts=attempts, **outcome)
