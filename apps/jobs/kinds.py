"""The kinds of job. Each app declares its own in `tasks`, so an earlier app can name a later one's."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import Any


class Queue(StrEnum):
    LIVE = "live"  # matching alone, so that nothing delays a warning
    QUICK = "quick"  # seconds at most, on threads: deliveries, diagnoses, keeping watch
    HEAVY = "heavy"  # imports, training and studies; one grid's run in the order requested


Handler = Callable[[Any], None]  # It takes a `runner.Run`.


@dataclass(frozen=True)
class Kind:
    label: str
    queue: Queue
    handler: Handler
    every: timedelta | None  # a standing job of each utility, run this often


KINDS: dict[str, Kind] = {}


def job(
    name: str, label: str, queue: Queue, *, every: timedelta | None = None
) -> Callable[[Handler], Handler]:
    """Declare a handler. It may run twice, so it writes inside `Run.finishing` or idempotently."""

    def declare(handler: Handler) -> Handler:
        KINDS[name] = Kind(label, queue, handler, every)
        return handler

    return declare


def kinds_of(queue: Queue) -> list[str]:
    return [name for name, kind in KINDS.items() if kind.queue == queue]


def recurring_kinds() -> dict[str, timedelta]:
    return {name: kind.every for name, kind in KINDS.items() if kind.every}
