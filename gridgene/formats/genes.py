"""Gene tables as files: JSON, which loses nothing, and FASTA, which holds the letters."""

import dataclasses
import io
import json
import re
import textwrap
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, TypeVar
from urllib.parse import quote, unquote

import numpy as np

from gridgene.errors import InputError
from gridgene.formats.limits import MEGABYTE
from gridgene.formats.source import Source, check_size
from gridgene.genes import LETTERS, MAX_GENE_LENGTH, MAX_KEY_LENGTH, NO_LETTER, Gene, Origin
from gridgene.network.model import Component, Kind

FORMAT = "gridgene-genes"
VERSION = 1
MAX_BYTES = 200 * MEGABYTE
MAX_GENES = 100_000
MAX_SOURCE_LENGTH = 300

_NOT_A_LETTER = re.compile(f"[^{LETTERS}{NO_LETTER}]")
_Choice = TypeVar("_Choice", bound=StrEnum)


class Standing(StrEnum):
    """Only an active gene can raise a warning."""

    ACTIVE = "active"
    DISABLED = "disabled"
    LAPSED = "lapsed"  # A curator decided on it, but this model finds no precursor. The next one may.
    FOREIGN = "foreign"  # Another grid's: it has a kind and letters, and no component.


@dataclass(frozen=True)
class Mark:
    """What curators decided of a gene."""

    standing: Standing = Standing.ACTIVE
    trimmed_start: int = 0  # letters cut off
    trimmed_end: int = 0
    source: str = ""  # of a foreign gene


@dataclass(frozen=True, eq=False)
class GeneFile:
    genes: tuple[Gene, ...]
    model: str = ""  # names the trained model that encoded the genes; their signatures fit no other
    marks: Mapping[str, Mark] = dataclasses.field(default_factory=dict)  # of the curated genes, by key
    removed: tuple[str, ...] = ()  # the keys of those that curators took out


def for_sharing(genes: Iterable[Gene]) -> list[Gene]:
    """Only kinds and letters, in an order that says nothing of time: all that may leave a utility."""
    shared = sorted((gene.component.kind, gene.letters) for gene in genes if gene.letters)
    return [
        Gene(f"shared-{number}", Component(kind, ""), Origin.OBSERVED, letters)
        for number, (kind, letters) in enumerate(shared, 1)
    ]


def write_json(
    genes: Iterable[Gene],
    model: str = "",
    marks: Mapping[str, Mark] | None = None,
    removed: Iterable[str] = (),
) -> str:
    """With a gene on each line, so that two versions can be compared as text."""
    records = (_to_record(gene, marks.get(gene.key) if marks else None) for gene in genes)
    lines = ",\n".join(json.dumps(record, ensure_ascii=False) for record in records)
    head = f'"format": "{FORMAT}", "version": {VERSION}, "model": {json.dumps(model)}'
    return f'{{{head}, "genes": [\n{lines}\n], "removed": {json.dumps(list(removed))}}}\n'


def write_fasta(genes: Iterable[Gene]) -> str:
    """Genes without letters are left out."""
    return "".join(
        f">{quote(gene.key)} kind={gene.component.kind} component={quote(gene.component.name)} "
        f"origin={gene.origin}\n{textwrap.fill(gene.letters, 80)}\n"
        for gene in genes
        if gene.letters
    )


def read_genes(source: Source) -> GeneFile:
    """Either format, whatever the file is called."""
    check_size(source.size, MAX_BYTES, "the gene table holds", source.name)
    data = source.read()
    with _at(source.name):
        try:
            text = data.decode(json.detect_encoding(data))
        except UnicodeDecodeError as error:
            raise InputError("this is not Unicode text; save it as UTF-8") from error
        table = _read_json(text) if text.lstrip().startswith(("{", "[")) else _read_fasta(text)
        repeated = [key for key, count in Counter(gene.key for gene in table.genes).items() if count > 1]
        if repeated:
            raise InputError(f"more than one gene has the key {repeated[0]!r}")
        return table


def _to_record(gene: Gene, mark: Mark | None) -> dict[str, Any]:
    return {
        "key": gene.key,
        "kind": gene.component.kind,
        "component": gene.component.name,
        "origin": gene.origin,
        "letters": gene.letters,
        "fault_times": [time.isoformat() for time in gene.fault_times],
        "signature": None if gene.signature is None else _encode_signature(gene.signature),
        "curated": mark and asdict(mark),
    }


def _encode_signature(signature: np.ndarray) -> dict[str, Any]:
    """Exact, and a quarter of the size of decimals."""
    return {"shape": signature.shape, "float32": b64encode(signature.astype("<f4").tobytes()).decode()}


def _read_json(text: str) -> GeneFile:
    # Parsed, a small value takes many times its own size. A gene has under 25, and one for each fault.
    if text.count(",") + text.count("[") + text.count("{") > 50 * MAX_GENES:
        raise InputError(f"a table may hold at most {MAX_GENES:,} genes")
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"this is not valid JSON: {error.msg}", row=error.lineno) from error
    except (RecursionError, ValueError) as error:
        raise InputError("this JSON is nested too deeply or has too long a number") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f'this is not a gene table: it lacks "format": "{FORMAT}"')
    if _text(document, "version") != str(VERSION):
        raise InputError(f"this GridGene reads version {VERSION} of the format only", field="version")
    records = document.get("genes")
    if not isinstance(records, list) or len(records) > MAX_GENES:
        raise InputError(f"must be a list of at most {MAX_GENES:,} genes", field="genes")
    genes, marks = [], {}
    for number, record in enumerate(records, 1):
        with _at(subject=f"gene {number}"):
            genes.append(_to_gene(record))
            if record.get("curated") is not None:
                marks[genes[-1].key] = _mark(record["curated"])
    removed = document.get("removed") or []
    if not isinstance(removed, list) or not all(_is_text(key, MAX_KEY_LENGTH) for key in removed):
        raise InputError("must be a list of keys", field="removed")
    return GeneFile(tuple(genes), _text(document, "model"), marks, tuple(removed))


def _mark(record: object) -> Mark:
    if not isinstance(record, dict):
        raise InputError("must be an object", field="curated")
    start, end = record.get("trimmed_start", 0), record.get("trimmed_end", 0)
    if not all(type(count) is int and 0 <= count <= MAX_GENE_LENGTH for count in (start, end)):
        raise InputError(f"trims must be whole numbers from 0 to {MAX_GENE_LENGTH:,}", field="curated")
    if not _is_text(source := _text(record, "source"), MAX_SOURCE_LENGTH):
        raise InputError(f"must have at most {MAX_SOURCE_LENGTH} printable characters", field="source")
    return Mark(_choice(Standing, _text(record, "standing"), "standing"), start, end, source)


def _is_text(value: object, most: int) -> bool:
    return isinstance(value, str) and len(value) <= most and value.isprintable()


def _read_fasta(text: str) -> GeneFile:
    entries: list[tuple[int, str, list[str]]] = []
    for row, line in enumerate(io.StringIO(text, newline=None), 1):
        line = line.strip()
        if line.startswith(">"):
            entries.append((row, line[1:], []))
        elif line and not line.startswith((";", "#")):
            if not entries:
                raise InputError("a gene table starts with { if it is JSON, or > if it is FASTA", row=row)
            with _at(row=row):
                entries[-1][2].append(_letters(line))
            if len(entries[-1][2]) > MAX_GENE_LENGTH:
                break  # Too long already, which `_from_fasta` reports.
        if len(entries) > MAX_GENES:
            raise InputError(f"a table may hold at most {MAX_GENES:,} genes", row=row)
    if not entries:
        raise InputError("the file holds no genes")
    return GeneFile(tuple(_from_fasta(row, header, "".join(lines)) for row, header, lines in entries))


def _from_fasta(row: int, header: str, letters: str) -> Gene:
    with _at(row=row):
        if not letters:
            raise InputError("this gene has no letters")
        key, *words = header.split() or [""]
        pairs = [word.partition("=") for word in words]
        if strays := [name for name, equals, _ in pairs if not equals]:
            raise InputError(f"{strays[0]!r} is not of the form name=value; write a space in a name as %20")
        record = {name.lower(): unquote(value) for name, _, value in pairs}
        return _to_gene(record | {"key": unquote(key), "letters": letters})


def _to_gene(record: object) -> Gene:
    if not isinstance(record, dict):
        raise InputError("must be an object")
    key, name = _text(record, "key"), _text(record, "component")
    for field, text, least in ("key", key, 1), ("component", name, 0):
        if len(text) < least or not _is_text(text, MAX_KEY_LENGTH):
            raise InputError(f"must have {least} to {MAX_KEY_LENGTH} printable characters", field=field)
    return Gene(
        key,
        Component(_choice(Kind, _text(record, "kind"), "kind"), name),
        _choice(Origin, _text(record, "origin") or Origin.OBSERVED, "origin"),
        _letters(_text(record, "letters")),
        _signature(record.get("signature")),
        _times(record.get("fault_times") or []),
    )


def _text(record: Mapping[str, Any], field: str) -> str:
    value = record.get(field)
    if not isinstance(value, str | int | None) or isinstance(value, bool):
        raise InputError("must be text", field=field)
    return "" if value is None else str(value)


def _choice(choices: type[_Choice], text: str, field: str) -> _Choice:
    try:
        return choices(text.strip().lower())
    except ValueError:
        raise InputError(f"must be one of {', '.join(choices)}, not {text[:40]!r}", field=field) from None


def _letters(text: str) -> str:
    letters = re.sub(r"\s+", "", text).upper()
    if stray := _NOT_A_LETTER.search(letters):
        raise InputError(f"{stray[0]!r} is not one of E, G, M and B", field="letters")
    if len(letters) > MAX_GENE_LENGTH:
        raise InputError(f"a gene has at most {MAX_GENE_LENGTH:,} letters", field="letters")
    return letters


def _signature(stored: Any) -> np.ndarray | None:
    if stored is None:
        return None
    try:
        signature = np.frombuffer(b64decode(stored["float32"], validate=True), "<f4").reshape(stored["shape"])
    except (KeyError, TypeError, ValueError) as error:
        raise InputError("is damaged; export the table again", field="signature") from error
    if not np.isfinite(signature).all():
        raise InputError("must hold finite numbers only", field="signature")
    return signature.astype(np.float32)


def _times(texts: Any) -> tuple[datetime, ...]:
    rule = InputError("must be a list of ISO 8601 times with their zones", field="fault_times")
    try:
        times = tuple(datetime.fromisoformat(text) for text in texts)
        if not all(time.tzinfo for time in times):
            raise rule
        return tuple(time.astimezone(UTC) for time in times)
    except (TypeError, ValueError, OverflowError):
        raise rule from None


@contextmanager
def _at(file: str = "", row: int | None = None, subject: str = "") -> Iterator[None]:
    """Add the place to any error."""
    try:
        yield
    except InputError as error:
        error.file, error.row = error.file or file, error.row or row
        error.field = ", ".join(filter(None, (subject, error.field)))
        raise
