"""Tables of switch states. Only changes are sent, however often a state is polled or a log is read again."""

import hashlib
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache

import cattrs

from gridgene.collector.outbox import Outbox, Parcel
from gridgene.collector.server import Destination, Refused, Server, Unavailable
from gridgene.collector.settings import SourceSettings
from gridgene.errors import InputError
from gridgene.formats.fields import read_fields
from gridgene.formats.options import ReadOptions
from gridgene.formats.source import Source

FIELDS = {
    "timestamp": "time, date time, event time, at, ts, time of day",
    "date": "event date, day",
    "switch": "switch name, switch id, device, device name, device id, breaker, line, name",
    "closed": "is closed, state, status, position, value",
    "feeder": "feeder name, feeder id, circuit, grid",
}
REPEATS_KEPT_FOR = timedelta(days=7)  # A late entry can turn a repeated state into a change.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS switches (
    grid TEXT, switch TEXT, at REAL, time TEXT, is_closed INTEGER, is_sent INTEGER DEFAULT 0,
    PRIMARY KEY (grid, switch, at)
)
"""


@dataclass(frozen=True, order=True)
class Entry:
    """In order of time and, within an instant, the openings first, so that no loop is formed on the way."""

    time: datetime
    is_closed: bool
    switch: str
    feeder: str


def read_switching(source: Source, options: ReadOptions, *, by_feeder: bool) -> list[Entry]:
    required = ["switch", "closed", *(["feeder"] if by_feeder else [])]
    fields = read_fields(source, FIELDS, required=required, options=options)
    if "timestamp" not in fields and "date" not in fields:
        raise fields.table.lacks("the time")
    fields.text("closed", required=True)
    columns = zip(
        fields.times("date", "timestamp", required=True),
        fields.flags("closed", default=False),
        fields.text("switch", required=True),
        fields.text("feeder", required=by_feeder),
        strict=True,
    )
    return sorted(Entry(time, closed, name, feeder) for time, closed, name, feeder in columns if time)


def send_switching(
    parcel: Parcel, source: SourceSettings, to: Destination, outbox: Outbox, server: Server
) -> str:
    """An entry that the server refuses does not hold up the others. The parcel is refused after them."""
    [file] = parcel.files
    try:
        options = cattrs.structure({"zone": to.time_zone} | source.options, ReadOptions)
        entries = read_switching(Source.from_path(file), options, by_feeder=not to.grid)
    except InputError as error:
        raise Refused(str(error), error.row) from error
    log = SwitchLog(outbox, server, parcel.key, f"From the collector's source {source.name}")
    grid_of = cache(lambda feeder: to.grid or _grid_named(feeder, server))
    refusals: dict[tuple[str, str, bool], str] = {}
    for entry in entries:
        if (which := (entry.feeder, entry.switch, entry.is_closed)) not in refusals:
            try:
                log.enter(grid_of(entry.feeder), entry)
            except Refused as refusal:
                refusals[which] = str(refusal)
    if entries:
        log.forget_repeats(entries[-1].time - REPEATS_KEPT_FOR)
    if refusals:
        raise Refused(f"{next(iter(refusals.values()))} ({log.sent:,} other changes were stored)")
    return f"{log.sent:,} changes stored"


def _grid_named(feeder: str, server: Server) -> str:
    try:
        return str(server.destination(feeder).grid)
    except Unavailable as trouble:
        if trouble.status == 404:
            raise Refused(f"The key reaches no grid named {feeder}.") from trouble
        raise


class SwitchLog:
    """The states that a source has seen, and which of them the server has."""

    def __init__(self, outbox: Outbox, server: Server, key: str, note: str) -> None:
        self._database = outbox.database
        self._database.execute(_SCHEMA)
        self._server = server
        self._key = key
        self._note = note
        self.sent = 0

    def enter(self, grid: str, entry: Entry) -> None:
        """Send it if it is a change, and the entry after it if that has now become one."""
        place = {"grid": grid, "switch": entry.switch, "at": entry.time.timestamp()}
        own = "FROM switches WHERE grid = :grid AND switch = :switch"
        same = self._database.execute(f"SELECT is_closed, is_sent {own} AND at = :at", place).fetchone()
        if same == (entry.is_closed, True):
            return
        before = self._database.execute(f"SELECT is_closed {own} AND at < :at ORDER BY at DESC", place)
        corrects = same is not None and same[1]
        is_change = corrects or before.fetchone() != (entry.is_closed,)
        after = self._database.execute(
            f"SELECT at, time, is_closed, is_sent {own} AND at > :at ORDER BY at LIMIT 1", place
        ).fetchone()
        with self._database:
            if is_change:
                self._send(grid, entry.switch, entry.time.isoformat(), entry.is_closed)
            if after and after[2] != entry.is_closed and not after[3]:
                self._send(grid, entry.switch, after[1], bool(after[2]))
                self._keep(place | {"at": after[0]}, after[1], after[2], is_sent=True)
            self._keep(place, entry.time.isoformat(), entry.is_closed, is_sent=is_change)

    def forget_repeats(self, before: datetime) -> None:
        with self._database:
            self._database.execute("DELETE FROM switches WHERE NOT is_sent AND at < ?", [before.timestamp()])

    def _keep(self, place: dict[str, object], time: str, is_closed: bool, *, is_sent: bool) -> None:
        self._database.execute(
            "INSERT OR REPLACE INTO switches VALUES (:grid, :switch, :at, :time, :is_closed, :is_sent)",
            place | {"time": time, "is_closed": is_closed, "is_sent": is_sent},
        )

    def _send(self, grid: str, switch: str, time: str, is_closed: bool) -> None:
        key = hashlib.sha256(repr((self._key, grid, switch, time, is_closed)).encode()).hexdigest()
        self._server.ask(
            "POST",
            f"grids/{grid}/network-changes/switching/",
            json={"switches": {switch: is_closed}, "at": time, "note": self._note},
            headers={"Idempotency-Key": key},
        )
        self.sent += 1
