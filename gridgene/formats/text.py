"""The encoding of a text file, for every format."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, TextIO

import charset_normalizer

from gridgene.errors import InputError
from gridgene.formats import limits

# In order of preference, for a file whose few accented letters fit several.
ENCODINGS = [
    *("utf_8", "utf_16", "utf_32", "utf_16_le", "utf_16_be"),
    *("cp1252", "cp1250", "cp1251", "cp866", "gb18030", "cp932", "cp949"),
]
_SAMPLE_BYTES = 1 << 18


def decode(data: bytes, encoding: str = "", file: str = "") -> str:
    """The text, without a byte-order mark and with its line ends as they are.

    Args:
        data: The whole file.
        encoding: What the user says it is in. By default it is detected.
        file: What messages call the file.
    """
    stream = io.BytesIO(data)
    with opened(stream, encoding or detect_encoding(stream, file), file, newline="") as text:
        return text.read().removeprefix("\ufeff")


def detect_encoding(stream: BinaryIO, file: str) -> str:
    """Judged by the first stretch that is more than ASCII, however far down that is."""
    sample = stream.read(_SAMPLE_BYTES)
    if b"\0" not in sample:
        stream.seek(0)
        stretches = iter(lambda: stream.read(_SAMPLE_BYTES) + stream.readline(limits.LINE_CHARACTERS), b"")
        sample = next((stretch for stretch in stretches if not stretch.isascii()), b"")
    stream.seek(0)
    matches = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=1)
    fits = [(match.chaos, ENCODINGS.index(name)) for match in matches for name in match.could_be_from_charset]
    if not fits:
        raise InputError("this is not text in a usual encoding", file=file, field="encoding")
    # Bytes that are valid UTF-8 are hardly ever anything else.
    return ENCODINGS[min(fits, key=lambda fit: (fit[1] > 0, fit))[1]]


@contextmanager
def opened(stream: BinaryIO, encoding: str, file: str, newline: str | None = None) -> Iterator[TextIO]:
    """The stream as text. An unknown or wrong `encoding` is an `InputError`."""
    try:
        text = io.TextIOWrapper(stream, "utf_8_sig" if encoding == "utf_8" else encoding, newline=newline)
    except (LookupError, ValueError) as error:
        raise InputError(f"unknown encoding {encoding!r}", file=file, field="encoding") from error
    try:
        yield text
    except UnicodeError as error:
        cause = f"the text is not all in {encoding}; name its encoding, or save it as UTF-8"
        raise InputError(cause, file=file, field="encoding") from error
