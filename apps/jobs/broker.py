"""All that is said to the broker. No caller waits long for one that hangs, and none fails with it."""

import logging
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from celery import current_app
from django.conf import settings
from kombu.exceptions import ChannelError, KombuError
from redis import RedisError

PAUSE_SECONDS = 5  # after a failure, before the broker is tried again

logger = logging.getLogger(__name__)


class Unavailable(Exception):
    pass


class CircuitBreaker:
    """After a failure, calls fail at once for a while. Then one is let through to try."""

    def __init__(self) -> None:
        self._open_until = 0.0

    @contextmanager
    def guard(self) -> Iterator[None]:
        if self._open_until:
            if time.monotonic() < self._open_until:
                raise Unavailable
            self._open_until = time.monotonic() + PAUSE_SECONDS
        try:
            yield
        except (KombuError, ChannelError, RedisError, OSError) as error:
            self._open_until = time.monotonic() + PAUSE_SECONDS
            logger.warning("The broker does not answer, so jobs must wait: %s", error)
            raise Unavailable from error
        self._open_until = 0.0


_breaker = CircuitBreaker()


def send(task: str, argument: str, queue: str) -> None:
    """The message may be lost."""
    with suppress(Unavailable), _breaker.guard(), _outbox() as options:
        current_app.send_task(task, [argument], queue=queue, ignore_result=True, **options)


def length(queue: str) -> int:
    """The messages that no worker has taken. Raises `Unavailable`."""
    with _channel() as channel:
        return int(channel.queue_declare(queue).message_count)


def purge(queue: str) -> None:
    """Raises `Unavailable`."""
    with _channel() as channel:
        channel.queue_purge(queue)


def answers() -> bool:
    with suppress(Unavailable):
        length(settings.CELERY_TASK_DEFAULT_QUEUE)
        return True
    return False


@contextmanager
def _channel() -> Iterator[Any]:
    with _breaker.guard(), current_app.connection_for_write() as connection:
        yield connection.default_channel


@contextmanager
def _outbox() -> Iterator[dict[str, Any]]:
    """The options of `send_task` with which a message arrives whole.

    A worker that meets a half-written message in the embedded mode's folder stops. So each is written
    elsewhere, and then moved in.
    """
    folder = settings.BROKER_FOLDER
    if folder is None:
        yield {}
        return
    with tempfile.TemporaryDirectory(dir=folder) as drafts:
        with current_app.connection_for_write(transport_options={"data_folder_out": drafts}) as connection:
            yield {"connection": connection, "declare": []}
        for draft in Path(drafts).iterdir():
            draft.rename(folder / draft.name)
