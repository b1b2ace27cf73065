"""Messages from an MQTT broker. Each is acknowledged only once it is on the disk.

The session is persistent, so the broker keeps what is published with QoS 1 or 2 while the collector is away.
"""

import json
import logging
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion

from gridgene.collector.outbox import Outbox
from gridgene.collector.rows import write_rows
from gridgene.collector.settings import MqttSettings, without_credentials
from gridgene.collector.sources.base import Source
from gridgene.errors import InputError

PORTS = {"mqtt": 1883, "mqtts": 8883}
BATCH_MESSAGES = 5000
CONNECT_SECONDS = 30
LISTEN_SECONDS = 2  # after connecting, for what the broker has kept
_SCHEMA = "CREATE TABLE IF NOT EXISTS messages (id INTEGER PRIMARY KEY, topic TEXT, payload BLOB)"

logging.getLogger("paho").setLevel(logging.CRITICAL)  # Its trouble is reported as the source's.

Row = dict[str, Any]


class Subscription(Source):
    def __init__(self, settings: MqttSettings, outbox: Outbox, client_id: str) -> None:
        super().__init__(outbox)
        self._settings = settings
        self._client_id = client_id
        self._connection: Connection | None = None
        self.place = without_credentials(settings.broker)
        if urlsplit(settings.broker).scheme not in PORTS:
            raise InputError("give an address such as mqtts://user@host", field="broker")
        if not settings.topics:
            raise InputError("name at least one", field="topics")
        outbox.database.execute(_SCHEMA)
        self._inbox = outbox.connect()  # for the connection's thread

    def collect(self) -> Generator[None, None, None]:
        try:
            self._stay_connected()
        finally:
            while self._pack():
                pass
        yield

    def preview(self) -> Iterator[str]:
        heard: list[tuple[str, bytes]] = []
        Connection(self._settings, "", lambda topic, payload: heard.append((topic, payload))).close()
        for topic, payload in heard:
            try:
                yield from (json.dumps(row) for row in rows_of(topic, payload, self._settings.topics))
            except InputError as error:
                self.held_back.append(f"{topic}: {error}")

    def _stay_connected(self) -> None:
        if self._connection and self._connection.trouble:
            self._connection.close()
            self._connection = None
        if self._connection is None:
            self._connection = Connection(self._settings, self._client_id, self._keep)

    def _keep(self, topic: str, payload: bytes) -> None:
        with self._inbox:
            self._inbox.execute("INSERT INTO messages (topic, payload) VALUES (?, ?)", [topic, payload])

    def _pack(self) -> bool:
        """A table for each set of fields among the oldest messages. Gives True if more may wait."""
        database = self.outbox.database
        messages = database.execute(f"SELECT * FROM messages ORDER BY id LIMIT {BATCH_MESSAGES}").fetchall()
        if not messages:
            return False
        tables: dict[tuple[str, ...], list[Row]] = defaultdict(list)
        unread: dict[str, list[tuple[str, str]]] = defaultdict(list)  # by cause
        for _, topic, payload in messages:
            try:
                for row in rows_of(topic, payload, self._settings.topics):
                    tables[tuple(sorted(row))].append(row)
            except InputError as error:
                unread[str(error)].append((topic, payload.decode(errors="replace")))
        with ExitStack() as stack, database:
            for header, rows in tables.items():
                parcel = stack.enter_context(self.outbox.packing())
                write_rows(parcel, header, ([row[name] for name in header] for row in rows))
                self.outbox.add(parcel, f"{len(rows):,} rows ({parcel.name[:6]})")
            for cause, bad in unread.items():
                parcel = stack.enter_context(self.outbox.packing())
                write_rows(parcel, ("topic", "payload"), bad)
                self.outbox.add(parcel, f"{len(bad):,} messages, the first on {bad[0][0]}", cause=cause)
            database.execute("DELETE FROM messages WHERE id <= ?", [messages[-1][0]])
        return len(messages) == BATCH_MESSAGES


def rows_of(topic: str, payload: bytes, patterns: list[str]) -> list[Row]:
    """A JSON object or a list of them. A level that a pattern names, as `{meter}`, becomes a field."""
    if not payload:  # It only clears a retained message.
        return []
    try:
        value = json.loads(payload)
    except (ValueError, RecursionError):
        raise InputError("the payload is not JSON") from None
    rows = value if isinstance(value, list) else [value]
    if not all(isinstance(row, dict) and row for row in rows):
        raise InputError("the payload is neither a JSON object nor a list of them")
    if any(isinstance(cell, dict | list) for row in rows for cell in row.values()):
        raise InputError("the payload's fields must be numbers or text")
    pattern = next((one for one in patterns if paho.topic_matches_sub(_filter(one), topic)), "")
    levels = zip(pattern.split("/"), topic.split("/"), strict=False)
    named = {name[1:-1]: level for name, level in levels if _is_field(name)}
    return [named | row for row in rows]


def _is_field(level: str) -> bool:
    return level.startswith("{") and level.endswith("}")


def _filter(pattern: str) -> str:
    return "/".join("+" if _is_field(level) else level for level in pattern.split("/"))


class Connection:
    """One connection, on a thread of its own. Once it has `trouble` it is of no more use.

    With no `client_id`, its session is not kept and takes nothing from the collector's own.
    """

    def __init__(self, settings: MqttSettings, client_id: str, keep: Callable[[str, bytes], None]) -> None:
        self.trouble = ""
        self._settings = settings
        self._keep = keep
        self._answered = threading.Event()
        url = urlsplit(settings.broker)
        self._client = client = paho.Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=not client_id,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        if url.username:
            client.username_pw_set(unquote(url.username), settings.password or unquote(url.password or ""))
        if url.scheme == "mqtts":
            client.tls_set(str(settings.ca_file) if settings.ca_file else None)
        client.on_connect = self._subscribe
        client.on_subscribe = self._check_subscriptions
        client.on_message = self._take
        client.on_disconnect = lambda *details: self._fail("the broker closed the connection")
        client.connect(url.hostname or "", url.port or PORTS[url.scheme])
        client.loop_start()
        if not self._answered.wait(CONNECT_SECONDS) or self.trouble:
            cause = self.trouble or "the broker does not answer"
            self.close()
            raise ConnectionError(cause)
        time.sleep(LISTEN_SECONDS)

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _fail(self, cause: str) -> None:
        self.trouble = self.trouble or cause
        self._answered.set()

    def _subscribe(self, client: paho.Client, user: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            self._fail(f"the broker refused the connection: {reason}")
            return
        try:
            client.subscribe([(_filter(topic), 1) for topic in self._settings.topics])
        except ValueError as error:
            self._fail(f"topics: {error}")

    def _check_subscriptions(
        self, client: Any, user: Any, number: int, reasons: Any, properties: Any
    ) -> None:
        for topic, reason in zip(self._settings.topics, reasons, strict=True):
            if reason.is_failure:
                self._fail(f"the broker refused the topic {topic}")
        self._answered.set()

    def _take(self, client: paho.Client, user: Any, message: paho.MQTTMessage) -> None:
        try:
            self._keep(message.topic, bytes(message.payload))
        except sqlite3.Error as error:  # The broker sends it again on the next connection.
            self._fail(f"a message could not be kept: {error}")
        else:
            client.ack(message.mid, message.qos)
