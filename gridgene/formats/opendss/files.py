"""The files that a model may include, and which of them is its master."""

import posixpath
import re
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import Protocol

from gridgene.errors import InputError
from gridgene.formats.opendss.syntax import text_of
from gridgene.formats.source import Source

_CIRCUIT = re.compile(r"^[ \t]*new[ \t]+(?:object *= *)?[\"']?circuit\.", re.IGNORECASE | re.MULTILINE)
_INCLUDE = re.compile(
    r"^[ \t]*(?:redirect|compile)[ \t]+(?:[\"'(\[{](.+?)[\"')\]}]|([^\s!]+))", re.IGNORECASE | re.MULTILINE
)


class Files(Protocol):
    """Names have slashes and start at the top of the upload. Letter case does not matter."""

    encoding: str  # as the user names it; empty to detect each file's

    def find(self, name: str) -> Source | None: ...

    def beside(self, name: str) -> list[Source]: ...


class Upload:
    """These files and no others."""

    def __init__(self, sources: Iterable[Source], encoding: str = "") -> None:
        self.encoding = encoding
        self._sources = {source.name.lower(): source for source in sources}
        self._has_folders = any("/" in name for name in self._sources)

    def find(self, name: str) -> Source | None:
        """A browser sends the files of a folder without their folders, so those match by name alone."""
        found = self._sources.get(name.lower())
        if found or self._has_folders:
            return found
        return self._sources.get(posixpath.basename(name.lower()))

    def beside(self, name: str) -> list[Source]:
        folder = posixpath.dirname(name.lower())
        return [source for known, source in self._sources.items() if posixpath.dirname(known) == folder]

    def master(self, name: str | None) -> Source:
        """The named file, or else the one script that builds a circuit."""
        if name:
            endings = [s for known, s in self._sources.items() if f"/{known}".endswith(f"/{name.lower()}")]
            if found := self._sources.get(name.lower()) or (endings[0] if len(endings) == 1 else None):
                return found
            raise InputError(f"no one file of the upload is named {name!r}", field="master")
        choices = self.masters()
        if len(choices) == 1:
            return self._sources[choices[0].lower()]
        if not choices:
            raise InputError("no file defines a circuit: an OpenDSS master has a `New Circuit` line")
        names = ", ".join(choices[:10])
        raise InputError(f"several files define a circuit; say which is the master: {names}", field="master")

    def masters(self) -> list[str]:
        """The names of the files that could be the master."""
        texts = {
            name: text_of(source, self.encoding)
            for name, source in self._sources.items()
            if source.suffix == ".dss"
        }
        texts = texts or {
            name: text_of(source, self.encoding)
            for name, source in self._sources.items()
            if source.suffix == ".txt"
        }
        includers: dict[str, set[str]] = {}
        for name, text in texts.items():
            for quoted, bare in _INCLUDE.findall(text):
                if found := included(self, name, quoted or bare):
                    includers.setdefault(found.name.lower(), set()).add(name)
        builders = {name for name, text in texts.items() if _CIRCUIT.search(text)}
        waiting = list(builders)
        while waiting:
            added = includers.get(waiting.pop(), set()) - builders
            builders |= added
            waiting += added
        # A study script compiles the master and then alters it, so the name comes before the nesting.
        masters = [name for name in builders if "master" in posixpath.basename(name)]
        choices = masters or [name for name in builders if name not in includers] or builders
        return sorted(self._sources[choice].name for choice in choices)


class Folder:
    """A master's folder on disk, and the `.dss` files under the folder above, where line codes are kept."""

    def __init__(self, folder: Path, encoding: str = "") -> None:
        self.encoding = encoding
        self._folder = folder.resolve()

    def find(self, name: str) -> Source | None:
        path = self._folder
        for part in name.split("/"):
            if not (path / part).exists() and path.is_dir():
                part = next((item.name for item in path.iterdir() if item.name.lower() == part.lower()), part)
            path = (path / part).resolve()
            if not path.is_relative_to(self._folder.parent):
                return None
        allowed = path.is_relative_to(self._folder) or path.suffix.lower() == ".dss"
        return Source(name, path) if allowed and path.is_file() else None

    def beside(self, name: str) -> list[Source]:
        return [found for path in sorted(self._folder.iterdir()) if (found := self.find(path.name))]


def included(files: Files, includer: str, name: str) -> Source | None:
    """The file that `includer` means by `name`. Of a full path, only the file's name counts."""
    path = PureWindowsPath(name)  # Takes both slashes, and knows drives.
    relative = path.name if path.anchor else path.as_posix()
    place = posixpath.normpath(posixpath.join(posixpath.dirname(includer), relative))
    found = files.find(place) or files.find(f"{place}.dss")
    # A stub that passes on to its namesake in another folder must not be taken for that file.
    return None if found and found.name == includer and posixpath.dirname(relative) else found
