"""The objects in CIM's RDF XML files, and the references between them."""

import gzip
import io
import math
import re
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from gridgene.errors import InputError
from gridgene.formats.limits import MEGABYTE
from gridgene.formats.source import Source, check_size
from gridgene.formats.text import decode

MODEL_BYTES = 300 * MEGABYTE  # The IEEE 123-bus feeder takes 1 MB.

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_START_BYTES = 1 << 14
_FEW_NEIGHBOURS = 30
_GZIP = b"\x1f\x8b"
_GZIP_ERRORS = (OSError, EOFError, zlib.error)
_CIM_NAMESPACE = re.compile(rb"iec\.ch/TC57|cim\.ucaiug\.io|xmlns:cim\b")
_DECLARED_ENCODING = re.compile(rb"\A\s*<\?xml[^>]*encoding=[\"']((?!utf)[\w.-]+)", re.IGNORECASE)


@dataclass(eq=False, slots=True)
class Item:
    """A CIM object. Properties go by their own name, without their class's: `r` for `ACLineSegment.r`."""

    identifier: str
    kind: str
    file: str
    values: dict[str, str] = field(default_factory=dict)  # An enumeration's value is its last word.
    references: dict[str, "Item"] = field(default_factory=dict)
    neighbours: list["Item"] = field(default_factory=list)  # by references in either direction
    _by_kinds: dict[tuple[str, ...], list["Item"]] | None = None

    @property
    def mrid(self) -> str:
        return self.values.get("mRID", self.identifier)

    @property
    def name(self) -> str:
        return self.values.get("name") or self.mrid

    @property
    def place(self) -> str:
        """How messages find it."""
        return f"{self.file}, {self.kind} {self.name[:80]!r}"

    def error(self, cause: str, field: str = "") -> InputError:
        return InputError(cause, file=self.place, field=field)

    def number(self, *names: str, default: float | None = None) -> float:
        """The first of these properties that it has. Without a `default`, it must have one."""
        name = next((name for name in names if name in self.values), None)
        if name is None:
            if default is None:
                raise self.error("this is missing; export it too, with every file of the model", names[0])
            return default
        try:
            value = float(self.values[name])
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.error(f"{self.values[name][:40]!r} is not a number", name)
        return value

    def positive(self, *names: str) -> float:
        if (value := self.number(*names)) <= 0:
            raise self.error("this must be above zero", names[0])
        return value

    def flag(self, *names: str, default: bool = False) -> bool:
        text = next((self.values[name] for name in names if name in self.values), None)
        return default if text is None else text.lower() in ("true", "1")

    def related(self, *kinds: str) -> list["Item"]:
        """Its neighbours of these classes, in the order of their sequence or end numbers."""
        found = dict.fromkeys(self._of_kinds(kinds))
        return sorted(found, key=lambda item: item.number("sequenceNumber", "endNumber", default=0))

    def one(self, *kinds: str) -> "Item | None":
        return next(iter(self._of_kinds(kinds)), None)

    def _of_kinds(self, kinds: tuple[str, ...]) -> list["Item"]:
        """What many share, such as a line code, is asked by each of them, so its answers are cached."""
        cached = self._by_kinds or {}
        if kinds not in cached:
            cached[kinds] = [item for item in self.neighbours if item.kind in kinds]
        if len(self.neighbours) > _FEW_NEIGHBOURS:
            self._by_kinds = cached
        return cached[kinds]

    def datasheet(self, *kinds: str) -> "Item | None":
        """Its catalogue entry, which older exports attach through an `Asset`."""
        holders = [self, *self.related("Asset")]
        return next((found for holder in holders if (found := holder.one(*kinds))), None)


@dataclass(frozen=True)
class Graph:
    name: str  # of its first file
    by_kind: dict[str, list[Item]]
    is_european: bool  # It follows ENTSO-E's profiles, which are in kV, MW and km.

    def items(self, *kinds: str) -> list[Item]:
        return [item for kind in kinds for item in self.by_kind.get(kind, ())]


def is_cim(source: Source) -> bool:
    start = _start(source)
    return start.lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").startswith(b"<") and bool(
        _CIM_NAMESPACE.search(start)
    )


def read_graph(sources: Sequence[Source], encoding: str = "") -> Graph:
    """Files may describe the same object, as equipment and state profiles do. They are merged."""
    if not sources:
        raise InputError("no file is CIM RDF XML")
    items: dict[str, Item] = {}
    links: list[tuple[Item, str, str]] = []
    total = 0
    for source in sources:
        data = _content(source, MODEL_BYTES - total + 1)
        total += max(len(data), source.size)
        check_size(total, MODEL_BYTES, "the CIM model holds at least", source.name)
        for element in _objects(data, source.name, encoding):
            _add(element, source.name, items, links)
    for item, name, identifier in links:
        if other := items.get(identifier):
            item.references.setdefault(name, other)
            item.neighbours.append(other)
            other.neighbours.append(item)
    by_kind = defaultdict(list)
    for item in items.values():
        by_kind[item.kind].append(item)
    return Graph(sources[0].name, by_kind, any(b"entsoe.eu" in _start(source) for source in sources))


def _start(source: Source) -> bytes:
    """Its first bytes, as ASCII even if it is in UTF-16."""
    try:
        return _content(source, _START_BYTES).replace(b"\0", b"")
    except InputError:
        return b""


def _content(source: Source, size: int) -> bytes:
    if source.read(2) != _GZIP:
        return source.read(size)
    try:
        with source.open() as file, gzip.open(file) as unpacked:
            return unpacked.read(size)
    except _GZIP_ERRORS as error:
        raise InputError(f"the file is damaged or cut short ({error})", file=source.name) from error


def _objects(data: bytes, file: str, encoding: str) -> Iterator[Element]:
    """The root's children, one at a time. A DTD is refused, and with it every entity."""
    declared = _DECLARED_ENCODING.match(data)
    text = decode(data, encoding or (declared[1].decode() if declared else ""), file)
    open_elements: list[Element] = []
    try:
        for event, element in iterparse(io.StringIO(text.lstrip()), ("start", "end"), forbid_dtd=True):
            if event == "start":
                open_elements.append(element)
                continue
            open_elements.pop()
            if len(open_elements) == 1:
                yield element
                open_elements[0].clear()
    except ParseError as error:
        cause = f"the XML is damaged or cut short ({str(error).partition(':')[0]})"
        raise InputError(cause, file=file, row=error.position[0]) from None
    except DefusedXmlException:
        raise InputError("a CIM file may not have a DOCTYPE or entities; remove them", file=file) from None


def _add(element: Element, file: str, items: dict[str, Item], links: list[tuple[Item, str, str]]) -> None:
    identifier = _identifier(element.get(f"{_RDF}ID") or element.get(f"{_RDF}about") or "")
    if not identifier:
        return
    kind = _last_word(element.tag)
    item = items.setdefault(identifier.lower(), Item(identifier, kind, file))
    # A further file may call the object by a parent class, such as Switch, and only the first says its name.
    if any(_last_word(child.tag) == "name" for child in element) and kind != "Description":
        item.kind = kind
        item.file = file
    for child in element:
        name = _last_word(child.tag)
        resource = child.get(f"{_RDF}resource")
        if resource is None:
            if text := (child.text or "").strip():
                item.values[name] = text
        elif child.tag == f"{_RDF}type":
            item.kind = _last_word(resource)
        else:
            item.values[name] = _last_word(resource)
            links.append((item, name, _identifier(resource).lower()))


def _identifier(text: str) -> str:
    """`_x`, `#_x`, `urn:uuid:x` and `file.xml#_x` are one object."""
    return text.rpartition("#")[2].removeprefix("urn:uuid:").removeprefix("_")


def _last_word(text: str) -> str:
    return text.rpartition("}")[2].rpartition("#")[2].rpartition(".")[2]
