"""Turns the feed into deliveries and notifications.

It reads on from a bookmark, outside the transactions that record events, so those wait for nobody.
"""

from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from apps.events import services as events
from apps.events.models import Event
from apps.events.types import is_chosen
from apps.integrations.models import Bookmark, Delivery, Notification, Webhook
from apps.integrations.services import audience
from apps.jobs import services as jobs

BATCH = 200
LOGGED_FOR = timedelta(days=30)
# Notifications say who is owed the all-clear of a notice that stands for long.
TOLD_FOR = timedelta(days=365)


def wake_dispatch(utility_id: UUID) -> None:
    """Once the transaction has committed. If the process dies first, the job's next round makes up for it.

    It is urgent, or in a storm it would wait behind every recording that is to be diagnosed.
    """
    transaction.on_commit(lambda: jobs.wake("dispatch", utility_id=utility_id, urgent=True), robust=True)


def dispatch(utility_id: UUID) -> bool:
    """One batch. Says whether there may be more."""
    number = Bookmark.objects.get_or_create(utility_id=utility_id)[0].number
    batch = list(events.feed(utility_id, after=number)[:BATCH])
    if batch:
        with transaction.atomic():
            if Bookmark.objects.filter(utility=utility_id, number=number).update(number=batch[-1].number):
                _queue_deliveries(utility_id, batch)
                audience.queue_notifications(utility_id, batch)
    return len(batch) == BATCH


def forget_old(utility_id: UUID) -> None:
    now = timezone.now()
    Delivery.objects.filter(webhook__utility=utility_id, queued_at__lt=now - LOGGED_FOR).delete()
    Notification.objects.filter(member__utility=utility_id, created_at__lt=now - TOLD_FOR).delete()


def _queue_deliveries(utility_id: UUID, batch: Sequence[Event]) -> None:
    webhooks = Webhook.objects.filter(utility=utility_id).order_by("pk").select_for_update(no_key=True)
    Delivery.objects.bulk_create(
        Delivery(webhook=webhook, event=event)
        for webhook in webhooks.prefetch_related("grids")
        for event in batch
        if event.created_at >= webhook.created_at
        and webhook.covers(event.grid_id)
        and is_chosen(event.kind, webhook.types)
    )
