"""A folder on this machine or on an SFTP server, as a list of files to copy."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import BinaryIO

UNFINISHED_SUFFIXES = (".part", ".partial", ".filepart", ".tmp", ".temp", ".crdownload")


@dataclass(frozen=True)
class Entry:
    path: PurePosixPath  # from the source's folder
    is_folder: bool
    size: int
    modified: float


class Folder(ABC):
    def walk(self, unreadable: list[str], below: PurePosixPath | None = None) -> Iterator[Entry]:
        """Every file but hidden and unfinished ones. Subfolders that cannot be listed go in `unreadable`."""
        for entry in self.entries(below or PurePosixPath()):
            name = entry.path.name.lower()
            if name.startswith((".", "~$")) or name in ("thumbs.db", "desktop.ini", "lost+found"):
                continue
            if entry.is_folder:
                try:
                    yield from self.walk(unreadable, entry.path)
                except (PermissionError, FileNotFoundError) as error:
                    unreadable.append(f"{entry.path}: {error.strerror}")
            elif not name.endswith(UNFINISHED_SUFFIXES):
                yield entry

    @abstractmethod
    def entries(self, below: PurePosixPath) -> list[Entry]:
        """The files and subfolders of one folder. A link to a folder is not followed."""

    @abstractmethod
    def copy(self, path: PurePosixPath, target: BinaryIO) -> None: ...

    @abstractmethod
    def look_at(self, path: PurePosixPath) -> Entry: ...

    @abstractmethod
    def close(self) -> None: ...


class LocalFolder(Folder):
    def __init__(self, root: Path) -> None:
        self._root = root

    def entries(self, below: PurePosixPath) -> list[Entry]:
        found = []
        with os.scandir(self._root / below) as listing:
            for one in listing:
                try:
                    if one.is_file() or one.is_dir(follow_symlinks=False):
                        found.append(self.look_at(below / one.name))
                except FileNotFoundError:  # It has just been renamed.
                    continue
        return found

    def copy(self, path: PurePosixPath, target: BinaryIO) -> None:
        with (self._root / path).open("rb") as file:
            shutil.copyfileobj(file, target)

    def look_at(self, path: PurePosixPath) -> Entry:
        full = self._root / path
        facts = full.stat()
        return Entry(path, full.is_dir(), facts.st_size, facts.st_mtime)

    def close(self) -> None:
        """Nothing is held open."""
