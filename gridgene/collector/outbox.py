"""What a source has read and the server has not yet stored. It outlasts a kill at any moment."""

import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

_SCHEMA = """
CREATE TABLE IF NOT EXISTS parcels (
    id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT, label TEXT, size INTEGER,
    job TEXT DEFAULT '', failures INTEGER DEFAULT 0, cause TEXT DEFAULT '', set_aside_at REAL,
    may_pass INTEGER DEFAULT 0
);
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value TEXT);
"""


@dataclass(frozen=True)
class Parcel:
    """Files that go to the server in one request."""

    id: int
    folder: Path  # Its name is the parcel's idempotency key.
    label: str  # what the user knows it by
    job: str  # the id of the server's job that is reading it
    failures: int  # the server's internal errors on it
    cause: str  # why it was set aside

    @property
    def key(self) -> str:
        return self.folder.name

    @property
    def files(self) -> list[Path]:
        return sorted(self.folder.iterdir())


class Outbox:
    """One source's folder. The source keeps its own tables in `database` too, so that both commit together.

    Use it from one thread at a time.
    """

    def __init__(self, folder: Path) -> None:
        self._parcels = folder / "parcels"
        self._parcels.mkdir(parents=True, exist_ok=True)
        self._path = folder / "state.sqlite3"
        self.database = self.connect()
        self.database.executescript(_SCHEMA)

    def connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._path, timeout=60, check_same_thread=False)

    @contextmanager
    def packing(self) -> Iterator[Path]:
        """An empty folder to fill and then `add`, in a transaction. If it is not added, it is removed."""
        folder = self._parcels / uuid4().hex
        folder.mkdir()
        try:
            with self.database:
                yield folder
        finally:
            if not self.database.execute("SELECT 1 FROM parcels WHERE key = ?", [folder.name]).fetchone():
                shutil.rmtree(folder)

    def add(self, folder: Path, label: str, *, cause: str = "") -> None:
        """With a `cause`, it is set aside at once. Otherwise it replaces any so labelled that was."""
        if not cause:
            self._drop_set_aside(label)
        self.database.execute(
            "INSERT INTO parcels (key, label, size, cause, set_aside_at) VALUES (?, ?, ?, ?, ?)",
            [folder.name, label, _flush(folder), cause, time.time() if cause else None],
        )

    def replace(self, parcel: Parcel, folder: Path, *, failures: int) -> None:
        """The folder takes the parcel's place in the order, as a new request."""
        self.database.execute(
            "UPDATE parcels SET key = ?, size = ?, job = '', failures = ?, cause = '', set_aside_at = NULL "
            "WHERE id = ?",
            [folder.name, _flush(folder), failures, parcel.id],
        )

    def renew(self, parcel: Parcel, *, failures: int = 0) -> None:
        """Have it sent under a new key, since the server would answer the old one as it did before."""
        with self.packing() as folder:
            for file in parcel.files:
                shutil.copyfile(file, folder / file.name)
            self.replace(parcel, folder, failures=failures)
        shutil.rmtree(parcel.folder)

    def next(self) -> Parcel | None:
        return next(iter(self._select("cause = '' ORDER BY id LIMIT 1")), None)

    def set_aside_parcels(self) -> list[Parcel]:
        """The newest first."""
        return self._select("cause != '' ORDER BY set_aside_at DESC, id DESC")

    def backlog(self) -> tuple[int, int]:
        """The number of parcels that wait, and their bytes."""
        query = "SELECT count(*), total(size) FROM parcels WHERE cause = ''"
        count, size = self.database.execute(query).fetchone()
        return count, int(size)

    def note_job(self, parcel: Parcel, job: str) -> None:
        with self.database:
            self.database.execute("UPDATE parcels SET job = ? WHERE id = ?", [job, parcel.id])

    def note_failure(self, parcel: Parcel) -> None:
        with self.database:
            self.database.execute("UPDATE parcels SET failures = failures + 1 WHERE id = ?", [parcel.id])

    def note_delivery(self, parcel: Parcel, outcome: str) -> None:
        with self.database:
            self.database.execute("DELETE FROM parcels WHERE id = ?", [parcel.id])
            self._drop_set_aside(parcel.label)
            self.remember("delivered_at", str(time.time()))
            self.remember("outcome", f"{parcel.label}: {outcome}")
        shutil.rmtree(parcel.folder)

    def set_aside(self, parcel: Parcel, cause: str, *, may_pass: bool) -> None:
        with self.database:
            self.database.execute(
                "UPDATE parcels SET cause = ?, may_pass = ?, set_aside_at = coalesce(set_aside_at, ?) "
                "WHERE id = ?",
                [cause, may_pass, time.time(), parcel.id],
            )

    def retry_passing(self) -> None:
        """Put back in line what was set aside for a cause that may pass, such as an unknown station."""
        with self.database:
            self.database.execute("UPDATE parcels SET cause = '', may_pass = 0 WHERE may_pass")

    def remember(self, name: str, value: str) -> None:
        self.database.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", [name, value])

    def recall(self, name: str) -> str:
        row = self.database.execute("SELECT value FROM notes WHERE name = ?", [name]).fetchone()
        return str(row[0]) if row else ""

    def tidy(self) -> None:
        """Forget what was set aside if the user has deleted its folder, and remove the folders of no parcel.

        Nothing that was refused is removed for its age, since this may be its only copy.
        """
        deleted = [[parcel.id] for parcel in self.set_aside_parcels() if not parcel.folder.exists()]
        with self.database:
            self.database.executemany("DELETE FROM parcels WHERE id = ?", deleted)
        keys = {key for (key,) in self.database.execute("SELECT key FROM parcels")}
        for folder in self._parcels.iterdir():
            if folder.is_dir() and folder.name not in keys:
                shutil.rmtree(folder)

    def _drop_set_aside(self, label: str) -> None:
        """An earlier version of a file must not be sent, by a retry, after a later one."""
        self.database.execute("DELETE FROM parcels WHERE label = ? AND cause != ''", [label])

    def _select(self, condition: str) -> list[Parcel]:
        query = f"SELECT id, key, label, job, failures, cause FROM parcels WHERE {condition}"
        return [
            Parcel(number, self._parcels / key, *rest) for number, key, *rest in self.database.execute(query)
        ]


def _flush(folder: Path) -> int:
    """Put a parcel's files on the disk before its row says that they are there. Gives their bytes."""
    files = list(folder.iterdir())
    for path in *files, folder, folder.parent:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    return sum(file.stat().st_size for file in files)
