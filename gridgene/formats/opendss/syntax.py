"""OpenDSS's script syntax: lines of values, each with or without a name."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gridgene.errors import InputError
from gridgene.formats.limits import MEGABYTE
from gridgene.formats.source import Source, check_size
from gridgene.formats.text import decode

SCRIPT_BYTES = 32 * MEGABYTE  # EPRI's circuit 5, with 3,000 buses, takes 1 MB.

_VALUE = r"""\([^)]*\)?|\[[^\]]*\]?|\{[^}]*\}?|"[^"]*"?|'[^']*'?|(?:[^\s,=!/]|/(?!/))++"""
_NAME = r"""[^\s,=!(\[{"']++"""
_PARAMETER = re.compile(
    rf"(?P<comment>!|//)|(?:(?P<name>{_NAME})\s*+=\s*+)?(?P<value>{_VALUE}|(?(name)|(?!)))"
)
_CLOSERS = {"(": ")", "[": "]", "{": "}", '"': '"', "'": "'"}
_CONTROLS = dict.fromkeys([*range(32), 127, 0xA0], " ")


class Parameter(NamedTuple):
    name: str
    value: str
    opener: str = ""

    @property
    def quoted(self) -> str:
        return f"{self.opener}{self.value}{_CLOSERS.get(self.opener, '')}"


def text_of(source: Source, encoding: str = "") -> str:
    check_size(source.size, SCRIPT_BYTES, "the script holds", source.name)
    try:
        return decode(source.read(), encoding, source.name)
    except InputError:
        if encoding:
            raise
        raise InputError("this is not an OpenDSS script: it is not text", file=source.name) from None


def parameters(line: str) -> list[Parameter]:
    found = []
    for comment, name, value in _PARAMETER.findall(line if line.isprintable() else line.translate(_CONTROLS)):
        if comment:
            break
        opener = value[0] if value[:1] in _CLOSERS else ""
        if opener:
            value = value[1:].removesuffix(_CLOSERS[opener])
        found.append(Parameter(name, value, opener))
    return found


def statements(source: Source, encoding: str = "") -> Iterator[tuple[int, list[Parameter]]]:
    """Each line that says something, with its number."""
    commented = False
    for row, line in enumerate(re.split(r"\r\n|\r|\n", text_of(source, encoding)), 1):
        line = line.lstrip()
        if commented or line.startswith("/*"):
            commented = "*/" not in line
        elif found := parameters(f"~ {line[1:]}" if line.startswith("~") else line):
            yield row, found
