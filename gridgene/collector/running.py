"""Running the sources, each on its own thread, and telling the server how each is doing."""

import fcntl
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from gridgene.collector.delivery import Sender
from gridgene.collector.outbox import Outbox
from gridgene.collector.server import Destination, Refused, Server, Unavailable
from gridgene.collector.settings import (
    GRID_CONTENTS,
    FileSettings,
    MqttSettings,
    Settings,
    SourceSettings,
    SqlSettings,
)
from gridgene.collector.sources.base import Source
from gridgene.collector.sources.files import Files
from gridgene.errors import InputError

MAX_BACKLOG_BYTES = 2**30  # Files and queries are not read further while so much waits for the server.
REPORT_SECONDS = 60  # at most, between reports of a source
MAX_PAUSE_SECONDS = 60  # after trouble, unless the source's own period or the server asks for longer
RETRY_SECONDS = 600  # for what was set aside for a cause that may pass
STALLED_SECONDS = 900  # Not every driver has a timeout.
MAX_REPORTED = 20  # of the parcels set aside, and of the files held back
EXTRA_LIBRARIES = ("fsspec", "paramiko", "sqlalchemy", "paho")

logger = logging.getLogger(__name__)


class Pipeline:
    """From one source, through its outbox, to the server."""

    def __init__(self, collector: Settings, settings: SourceSettings) -> None:
        self.settings = settings
        self.server = Server(collector)
        self.outbox = Outbox(collector.state / settings.name)
        with named_errors(settings.name):
            self.source = _source(collector, settings, self.outbox)
        self.errors = {"source": "", "server": ""}
        self.has_run = threading.Event()
        self._collector = collector
        self._destination: Destination | None = None
        self._retry_after = 0.0
        self._retry_at = 0.0
        self._reading_since: float | None = None
        self._status: dict[str, Any] = {}  # Replaced whole, since another thread reports it.
        self._reported: tuple[dict[str, Any], float] = ({}, 0.0)

    def run(self, after: list["Pipeline"]) -> None:
        """For good, once each of `after` has had a round."""
        if after:
            self._update_status()  # So that it is reported while it waits.
        for other in after:
            other.has_run.wait()
        troubled_rounds = 0
        while True:
            try:
                self.run_round()
            except Exception as error:  # such as a full disk under the outbox
                self._note_error("source", describe(error))
            self.has_run.set()
            troubled_rounds = min(troubled_rounds + 1, 10) if any(self.errors.values()) else 0
            pause = min(2**troubled_rounds, MAX_PAUSE_SECONDS) if troubled_rounds else 0
            time.sleep(max(self.settings.every.total_seconds(), pause, self._retry_after))

    def run_round(self) -> None:
        """Send what waits, then read on. While the server is away, what is read is kept for it."""
        self.outbox.tidy()
        if time.monotonic() >= self._retry_at:
            self._retry_at = time.monotonic() + RETRY_SECONDS
            self.outbox.retry_passing()
        can_send = self._deliver(look_up=True)
        try:
            with closing(self.source.collect()) as steps:
                while self.outbox.backlog()[1] < MAX_BACKLOG_BYTES and self._read_on(steps):
                    can_send = can_send and self._deliver()
        except Exception as error:  # Each driver has errors of its own.
            self._note_error("source", describe(error))
        else:
            self._note_error("source", "")
        if can_send:
            self._deliver()
        self._update_status()

    def report(self) -> None:
        """If anything has changed, or the server has not heard for a while."""
        status = self._status
        if (since := self._reading_since) and time.monotonic() - since > STALLED_SECONDS:
            status = status | {"error": "The source has taken the request, and does not answer."}
        earlier, reported_at = self._reported
        if not status or (status == earlier and time.monotonic() - reported_at < REPORT_SECONDS):
            return
        self._reported = (status, time.monotonic())
        body = dict(status)
        delivered_at = body.pop("delivered_at")
        # An age and not a time, since the server's clock may differ from this one.
        body["seconds_since_delivery"] = max(time.time() - float(delivered_at), 0) if delivered_at else None
        try:
            self.server.ask("POST", "sources/", json=body)
        except (Unavailable, Refused) as error:
            logger.debug("%s: the report was not taken: %s", self.settings.name, error)

    def _read_on(self, steps: Iterator[None]) -> bool:
        """Gives False once the source has no more."""
        self._update_status()
        self._reading_since = time.monotonic()
        try:
            return next(steps, False) is None
        finally:
            self._reading_since = None

    def _deliver(self, *, look_up: bool = False) -> bool:
        """Everything that waits. Gives False if the server cannot take it now."""
        self._retry_after = 0
        try:
            # Asking first tells trouble with the server, the key or the grid from trouble with a parcel.
            if self._destination is None or (look_up and (self.errors["server"] or self.outbox.next())):
                self._destination = self.server.destination(self.settings.grid)
            while parcel := self.outbox.next():
                self._update_status()
                Sender(self.settings, self.outbox, self.server, self._destination).deliver(parcel)
        except Unavailable as trouble:
            self._retry_after = trouble.retry_after
            self._note_error("server", str(trouble))
            return False
        self._note_error("server", "")
        return True

    def _note_error(self, side: str, error: str) -> None:
        if error != self.errors[side]:
            level = logging.WARNING if error else logging.INFO
            logger.log(level, "%s: %s", self.settings.name, error or f"the {side} is in order again")
            self.errors[side] = error
            self._status = self._status and self._status | {"error": self._error}

    @property
    def _error(self) -> str:
        return _cut(" ".join(filter(None, self.errors.values())))

    def _update_status(self) -> None:
        settings = self.settings
        set_aside = self.outbox.set_aside_parcels()
        self._status = {
            "collector": self._collector.name,
            "name": settings.name,
            "carries": settings.carries,
            "grid": self._destination and self._destination.grid,
            "place": _cut(self.source.place),
            "silent_after_seconds": settings.patience and settings.patience.total_seconds(),
            "delivered_at": self.outbox.recall("delivered_at"),
            "outcome": _cut(self.outbox.recall("outcome")),
            "waiting": self.outbox.backlog()[0],
            "error": self._error,
            "held_back": [_cut(line) for line in self.source.held_back[:MAX_REPORTED]],
            "set_aside_count": len(set_aside),
            "set_aside": [_cut(f"{one.label}: {one.cause}") for one in set_aside[:MAX_REPORTED]],
        }


def run_forever(pipelines: list[Pipeline]) -> None:
    """The threads are not waited for at the end, since they may be killed at any moment."""
    describing = [pipeline for pipeline in pipelines if pipeline.settings.carries in GRID_CONTENTS]
    for pipeline in pipelines:
        # Data that the server must route waits until it knows the grids and their meters.
        after = [] if pipeline.settings.grid or pipeline in describing else describing
        threading.Thread(target=pipeline.run, args=[after], daemon=True).start()
    while True:
        time.sleep(1)
        for pipeline in pipelines:
            pipeline.report()


@contextmanager
def sole_use(settings: Settings) -> Iterator[None]:
    """Two collectors on one state would each send everything."""
    with (settings.state / ".lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"another collector is using {settings.state}") from None
        yield


@contextmanager
def named_errors(source: str) -> Iterator[None]:
    try:
        yield
    except (InputError, ImportError) as error:
        raise InputError(describe(error), field=source) from error


def describe(error: Exception) -> str:
    if isinstance(error, ImportError) and (error.name or "").partition(".")[0] in EXTRA_LIBRARIES:
        return "this kind of source needs the `collector` extra; install GridGene as '.[collector]'"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) or type(error).__name__


def _source(collector: Settings, settings: SourceSettings, outbox: Outbox) -> Source:
    """The libraries of the other kinds are imported only if they are used."""
    if isinstance(settings, SqlSettings):
        from gridgene.collector.sources.sql import Query

        return Query(settings, outbox)
    if isinstance(settings, MqttSettings):
        from gridgene.collector.sources.mqtt import Subscription

        return Subscription(settings, outbox, f"gridgene-{collector.name}-{settings.name}")
    assert isinstance(settings, FileSettings)
    return Files(settings, outbox)


def _cut(text: str) -> str:
    """As the server takes it."""
    return text.replace("\0", "").encode(errors="replace").decode()[:500]
