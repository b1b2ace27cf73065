"""A named file, whether on disk, uploaded or inside a zip."""

import io
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import BinaryIO

from gridgene.errors import InputError
from gridgene.formats import limits

_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
_ZIP_ENTRY = b"PK\x01\x02"


@dataclass(frozen=True)
class Source:
    """`name` is what messages call the file. In a folder or zip it is the path from there, with slashes."""

    name: str
    content: Path | bytes = field(repr=False)

    def __post_init__(self) -> None:
        check_size(self.size, limits.FILE_BYTES, "the file holds", self.name)

    @classmethod
    def from_path(cls, path: Path | str, name: str = "") -> "Source":
        path = Path(path)
        if path.exists() and not path.is_file():  # A pipe can be read only once.
            with path.open("rb") as pipe:
                return cls(name or path.name, pipe.read(limits.FILE_BYTES + 1))
        return cls(name or path.name, path)

    @classmethod
    def from_bytes(cls, name: str, data: bytes) -> "Source":
        return cls(name, data)

    @property
    def size(self) -> int:
        return self.content.stat().st_size if isinstance(self.content, Path) else len(self.content)

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def suffix(self) -> str:
        """In lower case, with its dot."""
        return PurePosixPath(self.name).suffix.lower()

    def open(self) -> BinaryIO:
        return self.content.open("rb") if isinstance(self.content, Path) else io.BytesIO(self.content)

    def read(self, size: int = -1) -> bytes:
        with self.open() as file:
            return file.read(size)


def check_size(size: int, limit: int, subject: str, file: str) -> None:
    if size > limit:
        megabytes = -(-size // limits.MEGABYTE)
        cause = f"{subject} {megabytes:,} MB, and the limit is {limit // limits.MEGABYTE:,} MB; split it"
        raise InputError(cause, file=file)


@contextmanager
def checked_zip(source: Source, unpacked_limit: int) -> Iterator[zipfile.ZipFile]:
    """The zip, if it is within the limits. Read a member up to its `file_size`, which is what was checked."""
    with source.open() as file:
        # Counted before `zipfile` makes an object of each.
        if (
            sum(block.count(_ZIP_ENTRY) for block in iter(lambda: file.read(1 << 22), b""))
            > limits.ZIP_MEMBERS
        ):
            raise InputError(f"a zip may hold at most {limits.ZIP_MEMBERS:,} files", file=source.name)
        try:
            with zipfile.ZipFile(file) as archive:
                members = archive.infolist()
                check_size(sum(m.file_size for m in members), unpacked_limit, "it unpacks to", source.name)
                if any(member.flag_bits & 1 for member in members):
                    raise InputError("the zip has a password; save it without one", file=source.name)
                # `zipfile` bounds the output of these two methods alone.
                if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
                    raise InputError("save the zip with the usual method, Deflate", file=source.name)
                yield archive
        except InputError:
            raise
        except _ZIP_ERRORS as error:
            raise InputError(f"the file is damaged or cut short ({error})", file=source.name) from error


def open_zip(source: Source) -> list[Source]:
    """The files in a zip, by name, without those that operating systems add. Inner zips stay closed."""
    files = []
    with checked_zip(source, limits.ZIP_UNPACKED_BYTES) as archive:
        for member in archive.infolist():
            path = PureWindowsPath(member.filename)  # Takes both slashes, and knows drives.
            if path.anchor or ".." in path.parts:
                raise InputError(f"{member.filename!r} points outside the zip", file=source.name)
            if not member.filename.endswith(("/", "\\")) and not _is_clutter(path.parts):
                with archive.open(member) as file:
                    files.append(Source(path.as_posix(), file.read(member.file_size)))
    return sorted(files, key=lambda file: file.name)


def unzipped(sources: Iterable[Source]) -> list[Source]:
    """`sources`, with each `.zip` replaced by its files."""
    files: list[Source] = []
    unpacked = 0
    for source in sources:
        if source.suffix == ".zip":
            members = open_zip(source)
            unpacked += sum(member.size for member in members)
            check_size(unpacked, limits.ZIP_UNPACKED_BYTES, "the zips together unpack to", source.name)
            files += members
        else:
            files.append(source)
    return files


def sources_at(path: Path | str) -> list[Source]:
    """The files in a folder and those below it, the files in a zip, or the one file."""
    path = Path(path)
    if not path.is_dir():
        return unzipped([Source.from_path(path)])
    found = (file.relative_to(path) for file in sorted(path.rglob("*")) if file.is_file())
    return [Source.from_path(path / file, file.as_posix()) for file in found if not _is_clutter(file.parts)]


def _is_clutter(parts: tuple[str, ...]) -> bool:
    return any(
        part.startswith((".", "~$")) or part.lower() in ("__macosx", "thumbs.db", "desktop.ini")
        for part in parts
    )
