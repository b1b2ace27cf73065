"""Files in a folder. Each is sent when it is whole, and again if its content changes. None is moved."""

import hashlib
import os
import zipfile
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from time import sleep
from typing import Any

from gridgene.collector.outbox import Outbox
from gridgene.collector.settings import Content, FileSettings, without_credentials
from gridgene.collector.sources.base import Source
from gridgene.collector.sources.folders import Entry, Folder, LocalFolder
from gridgene.formats import limits

MODEL = "model.zip"  # the files of a folder of models that are not zips themselves
RECORD_HALVES = {".cfg", ".dat"}
RECORD_EXTRAS = {".hdr", ".inf"}  # They hold nothing that a diagnosis needs.
_SCHEMA = "CREATE TABLE IF NOT EXISTS files (label TEXT PRIMARY KEY, signature TEXT, digest TEXT)"


@dataclass(frozen=True)
class Group:
    """Files that are of use only together."""

    label: str
    entries: tuple[Entry, ...]
    is_model: bool = False

    @property
    def signature(self) -> str:
        """It changes when a file does."""
        facts = [(str(entry.path), entry.size, entry.modified) for entry in self.entries]
        return hashlib.sha256(ascii(facts).encode()).hexdigest()

    @property
    def size(self) -> int:
        return sum(entry.size for entry in self.entries)


class Changed(Exception):
    """A file was written to while it was copied."""


class Files(Source):
    def __init__(self, settings: FileSettings, outbox: Outbox) -> None:
        super().__init__(outbox)
        self._settings = settings
        self.place = without_credentials(settings.folder) if settings.is_remote else settings.folder
        outbox.database.execute(_SCHEMA)

    def collect(self) -> Generator[None, None, None]:
        with closing(self._open()) as folder:
            earlier = set(self._new_groups(folder))
            if not earlier:
                return
            sleep(self._settings.settle.total_seconds())
            trouble = None
            for group in self._new_groups(folder):
                try:
                    if group not in earlier:
                        raise Changed
                    self._take(folder, group)
                except (Changed, FileNotFoundError):
                    self.held_back.append(f"{group.label}: it is still being written")
                except TimeoutError:
                    raise
                except OSError as error:  # One file that cannot be read holds up no other.
                    self.held_back.append(f"{group.label}: {error.strerror or error}")
                    trouble = error
                else:
                    yield
            if trouble:
                raise trouble

    def preview(self) -> Iterator[str]:
        with closing(self._open()) as folder:
            for group in self._new_groups(folder):
                names = ", ".join(_shown(entry.path) for entry in group.entries[:5])
                more = f" and {len(group.entries) - 5:,} more" if len(group.entries) > 5 else ""
                yield f"{names}{more} ({group.size:,} bytes)"

    def _open(self) -> Folder:
        if not self._settings.is_remote:
            return LocalFolder(Path(self._settings.folder))
        from gridgene.collector.sources.sftp import SftpFolder

        return SftpFolder(self._settings)

    def _new_groups(self, folder: Folder) -> list[Group]:
        """Those that are complete and have not been taken as they now are, the oldest first."""
        held_back: list[str] = []
        groups = _grouped(folder.walk(held_back), self._settings)
        taken = dict(self.outbox.database.execute("SELECT label, signature FROM files"))
        new = []
        for group in groups:
            if taken.get(group.label) == group.signature:
                continue
            if lack := self._lack(group):
                held_back.append(f"{group.label}: {lack}")
            else:
                new.append(group)
        self.held_back = held_back
        return sorted(new, key=lambda group: (max(entry.modified for entry in group.entries), group.label))

    def _lack(self, group: Group) -> str:
        if group.size > limits.FILE_BYTES:
            return f"it is over the limit of {limits.FILE_BYTES // limits.MEGABYTE:,} MB; split it"
        halves = {entry.path.suffix.lower() for entry in group.entries} & RECORD_HALVES
        if self._settings.carries == Content.RECORDINGS and len(halves) == 1:
            return f"its {(RECORD_HALVES - halves).pop()} file has not come"
        if not group.is_model and not all(entry.size for entry in group.entries):
            return "it is empty"
        return ""

    def _take(self, folder: Folder, group: Group) -> None:
        with self.outbox.packing() as parcel:
            _copy(folder, group, parcel)
            if any(folder.look_at(entry.path) != entry for entry in group.entries):
                raise Changed
            digest = _digest(parcel)
            query = "SELECT digest FROM files WHERE label = ?"
            if self.outbox.database.execute(query, [group.label]).fetchone() != (digest,):
                self.outbox.add(parcel, group.label)
            self.outbox.database.execute(
                "INSERT OR REPLACE INTO files VALUES (?, ?, ?)", [group.label, group.signature, digest]
            )


def _grouped(entries: Iterable[Entry], settings: FileSettings) -> list[Group]:
    """A record's `.cfg` and `.dat` go together, and so do the files of a model."""
    members: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in sorted(entries, key=lambda entry: entry.path):
        suffix = entry.path.suffix.lower()
        if settings.carries == Content.MODELS and suffix != ".zip":
            members["model", ""].append(entry)
        elif settings.carries == Content.RECORDINGS and suffix in RECORD_HALVES:
            members["record", str(entry.path.with_suffix("")).lower()].append(entry)
        elif not (settings.carries == Content.RECORDINGS and suffix in RECORD_EXTRAS):
            members["file", str(entry.path)].append(entry)
    groups = []
    for (kind, _), own in members.items():
        matching = [entry for entry in own if _matches(entry.path, settings.pattern)]
        if matching and kind == "model":
            groups.append(Group("the folder's files", tuple(matching), is_model=True))
        elif matching:
            groups.append(Group(_shown(own[0].path), tuple(own)))
    return groups


def _matches(path: PurePosixPath, pattern: str) -> bool:
    """A pattern with a slash is for the path from the folder, and any other for the name."""
    return fnmatchcase((str(path) if "/" in pattern else path.name).lower(), pattern.lower())


def _copy(folder: Folder, group: Group, parcel: Path) -> None:
    target: Any
    if not group.is_model:
        for entry in group.entries:
            with (parcel / _shown(PurePosixPath(entry.path.name))).open("wb") as target:
                folder.copy(entry.path, target)
        return
    with zipfile.ZipFile(parcel / MODEL, "w") as archive:
        for entry in group.entries:
            member = zipfile.ZipInfo(_shown(entry.path))  # With no date, so the same files give the same zip.
            member.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(member, "w") as target:
                folder.copy(entry.path, target)


def _digest(parcel: Path) -> str:
    digests = []
    for path in sorted(parcel.iterdir()):
        with path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest())
    return " ".join(digests)


def _shown(path: PurePosixPath) -> str:
    """A name need not be in UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace").replace("\\x", "%")
