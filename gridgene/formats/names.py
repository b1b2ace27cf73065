"""Names as people type them, matched to the names that a grid knows."""

import re
import unicodedata
from collections.abc import Iterable

_GUARDED = re.compile(r"^'(?='*[=+\-@\t\r])")
_NUMBERED = re.compile(r"(?:(?:bus|node|meter)[ _-]*)?0*(\d+)(?:[.,]0+)?")


def unguarded(text: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from taking text for a formula."""
    return _GUARDED.sub("", text.strip())


def folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def squeezed(text: str) -> str:
    """Letters and digits alone, so that `From Bus`, `from_bus` and `FromBus` are one name."""
    return re.sub(r"[\W_]+", "", folded(text))


def quoted(text: str) -> str:
    """Users' text for a message, short and on one line."""
    return repr(text if len(text) <= 60 else text[:60] + "…")


def _loose(name: str) -> str:
    """Spreadsheets turn `007` into `7` or `7.0`, and people write `Bus 7`."""
    name = folded(name)
    return match[1] if (match := _NUMBERED.fullmatch(name)) else name


class Names:
    """Finds a name in any letter case. A spelling that fits two known names fits neither."""

    def __init__(self, known: Iterable[str], noun: str) -> None:
        self.known = dict.fromkeys(known)
        self.noun = noun
        self._spellings: dict[str, str | None] | None = None

    def find(self, text: str) -> str | None:
        if text in self.known:
            return text
        if self._spellings is None:
            self._spellings = {}
            for name in self.known:
                for spelling in {folded(name), _loose(name)}:
                    self._spellings[spelling] = None if spelling in self._spellings else name
        return self._spellings.get(folded(text), self._spellings.get(_loose(text)))

    def unknown(self, text: str) -> str:
        """What to say of a name that was not found."""
        examples = ", ".join(name for name, _ in zip(self.known, range(5), strict=False))
        more = " …" if len(self.known) > 5 else ""
        return f"unknown {self.noun} {quoted(text)}; the grid has {examples or 'none'}{more}"
