"""Recording events, reacting to them, and reading them in order."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet

from apps.events.models import Counter, Event

ANY = "*"
NUMBERING_BATCH = 2000

Listener = Callable[[Event], None]
_listeners: dict[str, list[Listener]] = defaultdict(list)


def on(*kinds: str) -> Callable[[Listener], Listener]:
    """Declare, in an app's `tasks`, what follows from an event. It runs in the event's transaction."""

    def declare(listener: Listener) -> Listener:
        for kind in kinds:
            _listeners[kind].append(listener)
        return listener

    return declare


def record(kind: str, data: dict[str, Any], *, utility_id: UUID, grid_id: UUID | None = None) -> None:
    """Call it in the transaction of the change that it announces. `kind` reads `noun.verb`."""
    event = Event.objects.create(kind=kind, data=data, utility_id=utility_id, grid_id=grid_id)
    for listener in _listeners[kind] + _listeners[ANY]:
        listener(event)


def feed(utility_id: UUID, *, after: int = 0) -> QuerySet[Event]:
    """A utility's events after a number, in order. Reading on from the last number seen skips none."""
    _number_committed(utility_id)
    return Event.objects.filter(utility=utility_id, number__gt=after).order_by("number")


def last_number(utility_id: UUID) -> int:
    return Counter.objects.filter(utility=utility_id).values_list("last", flat=True).first() or 0


def unnumbered(utility_id: UUID) -> QuerySet[Event]:
    """Those that a later call of `feed` will add to it."""
    return Event.objects.filter(utility=utility_id, number=None)


def _number_committed(utility_id: UUID) -> None:
    # Numbers drawn while writing would commit out of order, or make every writer queue for the counter.
    waiting = unnumbered(utility_id).order_by("created_at").only("pk")
    if not waiting.exists():
        return
    with transaction.atomic():
        counter, _ = Counter.objects.select_for_update().get_or_create(utility_id=utility_id)
        events = list(waiting[:NUMBERING_BATCH])
        for event in events:
            event.number = counter.last = counter.last + 1
        Event.objects.bulk_update(events, ["number"], batch_size=200)
        counter.save()
