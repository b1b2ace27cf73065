"""What admins do to webhooks and their deliveries."""

import base64
import secrets
from collections.abc import Collection
from contextlib import suppress
from datetime import timedelta
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from django.db import transaction
from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce
from django.dispatch import receiver
from django.utils import timezone

from apps.core.access import Actor
from apps.core.errors import Conflict
from apps.core.rows import save
from apps.events.types import check_patterns
from apps.grids.models import Grid
from apps.integrations import outbound
from apps.integrations.models import Delivery, Sending, Webhook
from apps.integrations.services.dispatch import wake_dispatch
from apps.tenants.models import Membership, Utility
from apps.tenants.services.audit import audit
from apps.tenants.services.people import trust_withdrawn
from gridgene.errors import InputError

MAX_WEBHOOKS = 20  # to a utility; each may hold a thread
SECRET_OVERLAP = timedelta(days=1)


def with_counts() -> QuerySet[Webhook]:
    """Each with the number of its deliveries that are `pending` and `failed`."""

    def count(state: Sending) -> Coalesce:
        rows = Delivery.objects.filter(webhook=OuterRef("pk"), state=state).values("webhook")
        return Coalesce(Subquery(rows.annotate(count=Count("*")).values("count")), 0)

    rows = Webhook.objects.prefetch_related("grids")
    return rows.annotate(pending=count(Sending.PENDING), failed=count(Sending.FAILED))


@transaction.atomic
def create_webhook(*, actor: Actor, **values: Any) -> Webhook:
    utility = Utility.objects.select_for_update(no_key=True).get(pk=actor.utility.pk)
    if utility.webhooks.count() >= MAX_WEBHOOKS:
        raise Conflict(f"A utility may have {MAX_WEBHOOKS} webhooks. Remove one first.")
    webhook = _save(Webhook(utility=utility, secret=_new_secret()), actor=actor, **values)
    _audit(actor, "webhook.created", webhook)
    return webhook


@transaction.atomic
def change_webhook(webhook: Webhook, *, actor: Actor, **values: Any) -> Webhook:
    """What waits is tried at once, since the change may be its cure."""
    webhook = _save(_lock(webhook), actor=actor, **values)
    _audit(actor, "webhook.changed", webhook)
    webhook.deliveries.filter(state=Sending.PENDING).update(due_at=timezone.now())
    _send_now(webhook)
    return webhook


@transaction.atomic
def remove_webhook(webhook: Webhook, *, actor: Actor) -> None:
    audit(actor, "webhook.removed", webhook)
    _lock(webhook).delete()


@transaction.atomic
def replace_secret(webhook: Webhook, *, actor: Actor) -> Webhook:
    """Deliveries carry the former secret's signature too for a day, so the receiver misses none."""
    webhook = _lock(webhook)
    until = timezone.now() + SECRET_OVERLAP
    audit(actor, "webhook.secret_replaced", webhook)
    return save(webhook, secret=_new_secret(), former_secret=webhook.secret, former_secret_until=until)


@transaction.atomic
def send_test(webhook: Webhook, *, actor: Actor) -> Delivery:
    if _lock(webhook).is_paused:
        raise Conflict("This webhook is paused. Resume it first.")
    audit(actor, "webhook.tested", webhook)
    _send_now(webhook)
    return webhook.deliveries.create()


@transaction.atomic
def resend(webhook: Webhook, *, actor: Actor, delivery: Delivery | None = None) -> int:
    """One delivery or else, tests apart, all that have not arrived. Gives their number."""
    now = timezone.now()
    rows = _lock(webhook).deliveries
    chosen = rows.filter(pk=delivery.pk) if delivery else rows.exclude(state=Sending.SENT).exclude(event=None)
    count = chosen.update(state=Sending.PENDING, queued_at=now, due_at=now, failures=0)
    audit(actor, "webhook.resent", webhook, deliveries=count)
    _send_now(webhook)
    return count


@receiver(trust_withdrawn)
def _pause_their_webhooks(member: Membership, actor: Actor, reason: str, **details: Any) -> None:
    """They chose where these post, and may still be reading there."""
    for webhook in member.utility.webhooks.filter(set_up_by=member.user.email).order_by("pk"):
        Webhook.objects.filter(pk=webhook.pk).update(is_paused=True, pause_reason=reason)
        audit(actor, "webhook.paused", webhook, reason=reason)


def _lock(webhook: Webhook) -> Webhook:
    held = Webhook.objects.select_for_update().filter(pk=webhook.pk).first()
    if held is None:
        raise Conflict("This webhook has been removed.")
    return held


def _send_now(webhook: Webhook) -> None:
    """An admin's word goes before the receiver's `Retry-After`."""
    Webhook.objects.filter(pk=webhook.pk).update(retry_after=None)
    wake_dispatch(webhook.utility_id)


def _save(
    webhook: Webhook,
    *,
    actor: Actor,
    grids: Collection[Grid] | None = None,
    every_grid: bool | None = None,
    **values: Any,
) -> Webhook:
    check_patterns(values.get("types", ()), "types")
    is_resumed = webhook.is_paused and values.get("is_paused") is False
    if is_resumed or values.get("url", webhook.url) != webhook.url:
        values["set_up_by"] = actor.person
    if is_resumed:
        values["pause_reason"] = ""
    save(webhook, **values)
    if "url" in values:
        _check_address(webhook.url)
    webhook.choose(grids, every_grid, Grid.visible_to(actor))
    return webhook


def _check_address(url: str) -> None:
    """What can be told without asking anyone. A name is checked each time that it is connected to."""
    parts = urlsplit(url)
    if parts.username is not None:
        raise InputError("may hold no user name or password. The signature proves the sender", field="url")
    try:
        parts.port  # noqa: B018
    except ValueError as error:
        raise InputError(str(error), field="url") from error
    address = None
    with suppress(ValueError):
        address = ip_address(parts.hostname or "")
    if address and not outbound.is_allowed(address):
        raise InputError(f"{address} {outbound.PRIVATE}", field="url")


def _audit(actor: Actor, action: str, webhook: Webhook) -> None:
    host = urlsplit(webhook.url).hostname
    audit(
        actor,
        action,
        webhook,
        host=host,
        types=webhook.types,
        grids=webhook.grid_names(),
        paused=webhook.is_paused,
    )


def _new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"
