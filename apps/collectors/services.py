"""Taking collectors' reports, and announcing that a source has fallen silent or is back."""

from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from apps.collectors.models import Source
from apps.core.access import Actor
from apps.core.errors import Conflict
from apps.core.links import site_link
from apps.events import services as events
from apps.tenants.services.audit import audit

MAX_SOURCES = 2000  # of a utility


@transaction.atomic
def report(
    *, actor: Actor, collector: str, name: str, seconds_since_delivery: float | None = None, **values: Any
) -> Source:
    """The first report of a source adds it."""
    now = timezone.now()
    theirs = Source.objects.filter(utility=actor.utility)
    source, is_new = theirs.select_for_update().get_or_create(
        utility=actor.utility, collector=collector, name=name, defaults={"reported_at": now}
    )
    if is_new and theirs.count() > MAX_SOURCES:
        raise Conflict(f"A utility may have {MAX_SOURCES:,} sources. Remove those that are no longer used.")
    if not (is_new or Source.visible_to(actor).filter(pk=source.pk).exists()):
        raise Conflict("Another collector has a source of this name.", field="name")
    for field, value in values.items():
        setattr(source, field, value)
    source.api_key = actor.key
    source.reported_at = now
    source.failing_since = (source.failing_since or now) if source.error else None
    if seconds_since_delivery is not None:
        source.delivered_at = now - timedelta(seconds=seconds_since_delivery)
    source.save()
    _announce_change(source)
    return source


def keep_watch(utility_id: UUID) -> None:
    for seen in Source.objects.filter(utility=utility_id):
        if bool(seen.silence) != seen.is_announced_silent:
            with transaction.atomic():
                for source in Source.objects.filter(pk=seen.pk).select_for_update():
                    _announce_change(source)


@transaction.atomic
def remove(source: Source, *, actor: Actor) -> None:
    """What it delivered stays. If its collector still reports it, it comes back."""
    audit(actor, "source.removed", source)
    source.delete()


def _announce_change(source: Source) -> None:
    """The event holds no error's text, since everyone in the utility may read one that has no grid."""
    silence = source.silence
    if bool(silence) == source.is_announced_silent:
        return
    source.is_announced_silent = bool(silence)
    source.save(update_fields=["is_announced_silent"])
    data = {
        "id": str(source.pk),
        "name": source.name,
        "collector": source.collector,
        "title": f"Source {source} is {'silent' if silence else 'back'}",
        "reason": silence.label if silence else "It is in order again.",
        "since": (source.silent_since or timezone.now()).isoformat(),
        "url": site_link(source.get_absolute_url()),
    }
    kind = "source.silent" if silence else "source.resumed"
    events.record(kind, data, utility_id=source.utility_id, grid_id=source.grid_id)
