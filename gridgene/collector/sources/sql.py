"""A query against a historian or a meter-data system, asked again and again from a moving cursor.

Rows commit out of order, and many share one time. So each query starts an overlap behind the cursor, and the
rows in that overlap which have been taken are known by their digests.
"""

import hashlib
import json
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import sqlalchemy

from gridgene.collector.outbox import Outbox
from gridgene.collector.rows import write_rows
from gridgene.collector.settings import Cursor, SqlSettings, without_credentials
from gridgene.collector.sources.base import Source
from gridgene.errors import InputError

BATCH_ROWS = 20_000
TIME_OVERLAP = timedelta(hours=1)  # It also covers the hour that a local clock repeats in autumn.
NUMBER_OVERLAP = 10_000
TIME_COLUMNS = ("timestamp", "time")  # A cursor of any other name is no part of the data.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS rows_taken (digest BLOB PRIMARY KEY, position REAL) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS rows_by_position ON rows_taken (position);
"""

Batch = tuple[list[str], list[tuple[Cursor, list[Any]]]]  # the header, and each row with its cursor


class Query(Source):
    def __init__(self, settings: SqlSettings, outbox: Outbox) -> None:
        super().__init__(outbox)
        self._settings = settings
        self.place = without_credentials(settings.database)
        self._is_by_time = isinstance(settings.start, datetime)
        self._overlap: Any = settings.overlap or (TIME_OVERLAP if self._is_by_time else NUMBER_OVERLAP)
        if isinstance(self._overlap, timedelta) != self._is_by_time:
            raise InputError("give a duration if start is a time, and otherwise a number", field="overlap")
        if ":cursor" not in settings.query:
            raise InputError(f"it needs a condition such as {settings.cursor} > :cursor", field="query")
        outbox.database.executescript(_SCHEMA)

    def collect(self) -> Generator[None, None, None]:
        with closing(self._batches()) as batches:
            for header, rows in batches:
                with self.outbox.packing() as parcel:
                    new = [row for cursor, row in rows if self._note_taken(cursor, row)]
                    if new:
                        write_rows(parcel, header, new)
                        self.outbox.add(parcel, f"{len(new):,} rows up to {rows[-1][0]} ({parcel.name[:6]})")
                    self._advance(rows[-1][0])
                yield

    def preview(self) -> Iterator[str]:
        query = "SELECT 1 FROM rows_taken WHERE digest = ?"
        with closing(self._batches()) as batches:
            for header, rows in batches:
                database = self.outbox.database
                new = [row for at, row in rows if not database.execute(query, [_digest(at, row)]).fetchone()]
                if new:
                    yield from (", ".join(map(str, row)) for row in (header, *new))
                    return

    def _batches(self) -> Generator[Batch, None, None]:
        settings = self._settings
        url = sqlalchemy.make_url(settings.database)
        url = url.set(password=settings.password) if settings.password else url
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        cursor = self._cursor()
        since = settings.start
        if cursor is not None:
            since = max(since, cursor - self._overlap, key=_position)
        query = sqlalchemy.text(settings.query).bindparams(cursor=since)
        try:
            with engine.connect() as connection:  # It never commits.
                result = connection.execution_options(yield_per=BATCH_ROWS).execute(query)
                yield from self._checked(list(result.keys()), result.partitions(BATCH_ROWS), since)
        except sqlalchemy.exc.DBAPIError as error:
            raise ConnectionError(str(error.orig).strip().splitlines()[0]) from error

    def _checked(self, names: list[str], parts: Iterator[Sequence[Any]], since: Cursor) -> Iterator[Batch]:
        wanted = self._settings.cursor.lower()
        if wanted not in (folded := [name.lower() for name in names]):
            raise InputError(f"the query has no such column, only {', '.join(names)}", field="cursor")
        column = folded.index(wanted)
        kept = [index for index in range(len(names)) if index != column or wanted in TIME_COLUMNS]
        # Rows up to here may have been taken, and their digests forgotten.
        floor = float("-inf") if since is self._settings.start else _position(since)
        last = float("-inf")
        for part in parts:
            rows = []
            for row in part:
                cursor = self._as_cursor(row[column])
                if _position(cursor) < last:
                    raise InputError(f"it must end with ORDER BY {self._settings.cursor}", field="query")
                last = _position(cursor)
                if last > floor:
                    rows.append((cursor, [row[index] for index in kept]))
            if rows:
                yield [names[index] for index in kept], rows

    def _as_cursor(self, value: Any) -> Cursor:
        if not self._is_by_time and isinstance(value, int | float | Decimal):
            return int(value)
        if self._is_by_time and isinstance(value, date):
            return value if isinstance(value, datetime) else datetime.combine(value, time())
        if self._is_by_time and isinstance(value, str):  # as SQLite gives times
            return datetime.fromisoformat(value)
        raise InputError(f"its value {value!r} is not of the same kind as start", field="cursor")

    def _cursor(self) -> Cursor | None:
        stored = self.outbox.recall(self._cursor_note)
        return self._as_cursor(json.loads(stored)) if stored else None

    @property
    def _cursor_note(self) -> str:
        """A new `start`, or another column, begins afresh."""
        return f"cursor {self._settings.cursor} from {self._settings.start}"

    def _advance(self, cursor: Cursor) -> None:
        if isinstance(cursor, datetime):  # One row dated next year must not hide those of today.
            cursor = min(cursor, datetime.now(cursor.tzinfo))
        earlier = self._cursor()
        if earlier is None or _position(cursor) > _position(earlier):
            self.outbox.remember(self._cursor_note, json.dumps(cursor, default=str))
            floor = _position(cursor - self._overlap)
            self.outbox.database.execute("DELETE FROM rows_taken WHERE position <= ?", [floor])

    def _note_taken(self, cursor: Cursor, row: list[Any]) -> bool:
        """Gives False if it had been."""
        values = [_digest(cursor, row), _position(cursor)]
        return bool(
            self.outbox.database.execute("INSERT OR IGNORE INTO rows_taken VALUES (?, ?)", values).rowcount
        )


def _position(cursor: Cursor) -> float:
    """A number that orders cursors, whether or not their times carry a zone."""
    if isinstance(cursor, datetime):
        return cursor.replace(tzinfo=cursor.tzinfo or UTC).timestamp()
    return cursor


def _digest(cursor: Cursor, row: list[Any]) -> bytes:
    return hashlib.blake2b(ascii([str(value) for value in (cursor, *row)]).encode(), digest_size=16).digest()
