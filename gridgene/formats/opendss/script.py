"""A model's files as one script, rewritten from the allowed words alone.

OpenDSS is handed this script and no file, so a model can name no path, program or library to it.
"""

import math
import re
from dataclasses import dataclass, field, replace

from gridgene.errors import InputError
from gridgene.formats.opendss import vocabulary
from gridgene.formats.opendss.files import Files, included
from gridgene.formats.opendss.syntax import SCRIPT_BYTES, Parameter, parameters, statements
from gridgene.formats.opendss.vocabulary import spell_out
from gridgene.formats.source import Source, check_size

MOST_NESTING = 20
MOST_INCLUDES = 5000
_PASSED_OVER = frozenset(vocabulary.PASSED_OVER.split())
_BUS_PROPERTIES = ("bus", "bus1", "bus2", "buses")
_SWITCHGEAR_PROPERTIES = ("monitoredobj", "monitoredterm", "switchedobj", "switchedterm", "action", "state")
_COORDINATE_FILE = re.compile(r"(coord|xy|latlon)[^/]*\.(csv|dat|txt|dss)$", re.IGNORECASE)
_VARIABLE = re.compile(r"@\w+")


@dataclass(frozen=True)
class Statement:
    text: str
    file: str
    row: int


@dataclass
class Script:
    """Keys are in lower case, as OpenDSS has them; `spellings` gives names back as they were typed."""

    master: str
    statements: list[Statement] = field(default_factory=list)
    spellings: dict[str, str] = field(default_factory=dict)
    coordinates: dict[str, tuple[float, float]] = field(default_factory=dict)
    switchgear: dict[str, dict[str, str]] = field(default_factory=dict)

    def spelling(self, key: str) -> str:
        """The name of `class.name`, as it was typed."""
        return self.spellings.get(key, key.partition(".")[2])


def read_script(files: Files, master: Source) -> Script:
    reader = _Reader(files, master.name)
    reader.include(master)
    script = reader.script
    if not any(statement.text.startswith("new circuit.") for statement in script.statements):
        raise InputError("this is not an OpenDSS master: it has no `New Circuit` line", file=master.name)
    if not script.coordinates:
        tables = [_coordinates(s) for s in files.beside(master.name) if _COORDINATE_FILE.search(s.name)]
        script.coordinates = max(
            tables, key=lambda table: sum(f"bus.{bus}" in script.spellings for bus in table), default={}
        )
    return script


class _Reader:
    def __init__(self, files: Files, master: str) -> None:
        self.script = Script(master)
        self._files = files
        self._open_files: list[str] = []
        self._includes = 0
        self._bytes = 0
        self._row = 0
        self._variables: dict[str, Parameter] = {}
        self._active = ""  # the object that `~` goes on with

    def include(self, source: Source) -> None:
        self._includes += 1
        if source.name.lower() in map(str.lower, self._open_files):
            raise InputError(f"{source.name} includes itself")
        if len(self._open_files) >= MOST_NESTING or self._includes > MOST_INCLUDES:
            raise InputError(f"a model may have {MOST_INCLUDES:,} includes, nested {MOST_NESTING} deep")
        self._count(source.size)
        self._open_files.append(source.name)
        for row, words in statements(source):
            self._row = row
            try:
                self._read([self._substitute(word) for word in words])
            except InputError as error:
                if error.file:
                    raise
                raise InputError(error.cause, file=source.name, row=row, field=error.field) from None
        self._open_files.pop()

    def _count(self, size: int) -> None:
        self._bytes += size
        check_size(self._bytes, SCRIPT_BYTES, "with its includes the model holds", self.script.master)

    def _emit(self, text: str) -> None:
        self.script.statements.append(Statement(text, self._open_files[-1], self._row))

    def _substitute(self, word: Parameter) -> Parameter:
        match = _VARIABLE.match(word.value)
        if not match or not (known := self._variables.get(match[0].lower())):
            return word
        self._count(len(known.value))
        return Parameter(word.name, known.value + word.value[match.end() :], word.opener or known.opener)

    def _read(self, words: list[Parameter]) -> None:
        first, *rest = words
        if first.name:  # Class.name.property=value
            target, _, name = first.name.rpartition(".")
            self._define("edit", target or self._active, [replace(first, name=name), *rest])
            return
        command = spell_out(first.value, vocabulary.COMMANDS)
        if command is None:
            raise InputError(f"the command {first.value[:40]!r} is not allowed in a model")
        if command not in _PASSED_OVER:
            self._carry_out(command, rest)

    def _carry_out(self, command: str, words: list[Parameter]) -> None:
        subject = words[0].value if words else ""
        match command:
            case "new" | "edit" | "batchedit" | "select":
                self._define(command.replace("select", "edit"), subject, words[1:] * (command != "select"))
            case "more" | "m" | "~":
                self._define("~", self._active, words)
            case "enable" | "disable" | "open" | "close":
                if subject.partition(".")[0].lower() in vocabulary.PROPERTIES:
                    self._emit(" ".join([command, *(_safe(word) for word in words)]))
            case "redirect" | "compile":
                self.include(self._find(subject) or self._missing(subject))
            case "buscoords" | "latlongcoords":
                self._place_buses(self._find(subject), swap=command == "latlongcoords")
            case "setbusxy":
                self.script.coordinates |= _coordinate(_in_order(words, ("bus", "x", "y")))
            case "set" | "solve":
                self._set(words)
                if command == "solve":
                    self._emit("solve")
            case "var":
                self._variables |= {word.name.lower(): word for word in words}
            case "setkvbase":
                values = (f"{word.name}={_safe(word)}" if word.name else _safe(word) for word in words)
                self._emit(" ".join([command, *values]))
            case "clear" | "clearall":
                self.script.switchgear.clear()
                self._emit("clear")
            case _:
                self._emit(command)

    def _find(self, name: str) -> Source | None:
        return included(self._files, self._open_files[-1], name)

    def _missing(self, name: str) -> Source:
        raise InputError(f"the included file {name!r} is missing; it must come with the model, as in one zip")

    def _place_buses(self, source: Source | None, *, swap: bool) -> None:
        """A model is whole without its drawing, so a missing file of coordinates is no error."""
        if source:
            self._count(source.size)
            table = _coordinates(source)
            self.script.coordinates |= {bus: (y, x) if swap else (x, y) for bus, (x, y) in table.items()}

    def _set(self, words: list[Parameter]) -> None:
        for word in words:
            if len(word.name) > 3 and (option := spell_out(word.name, vocabulary.OPTIONS)):
                self._emit(f"set {option}={_safe(word)}")

    def _define(self, command: str, target: str, words: list[Parameter]) -> None:
        if "." not in target:  # OpenDSS then stays with the class that it was at.
            target = f"{self._active.partition('.')[0]}.{target}"
        kind, _, name = target.partition(".")
        kind = kind.lower()
        self._active = "vsource.source" if kind == "circuit" else f"{kind}.{name}"
        if kind in vocabulary.PASSED_OVER_CLASSES:
            return
        self.script.spellings.setdefault(f"{kind}.{name.lower()}", name)
        if kind in vocabulary.SWITCHGEAR:
            self._note_switchgear(kind, words)
            return
        settings = self._properties(self._active.partition(".")[0], words)
        if command == "~":
            self._emit(" ".join(["~", *settings]))
        else:
            self._emit(" ".join([command, _safe(_as_one_value(f"{kind}.{name}")), *settings]))

    def _note_switchgear(self, kind: str, words: list[Parameter]) -> None:
        order = _SWITCHGEAR_PROPERTIES[2:] if kind == "swtcontrol" else _SWITCHGEAR_PROPERTIES
        noted = self.script.switchgear.setdefault(self._active.lower(), {})
        for word, place in zip(words, [*order, *[""] * len(words)], strict=False):
            if name := spell_out(word.name, (*order, "enabled")) if word.name else place:
                noted[name] = word.value.lower()

    def _properties(self, kind: str, words: list[Parameter]) -> list[str]:
        if kind not in vocabulary.PROPERTIES:
            raise InputError(f"objects of class {kind[:40]!r} are not supported")
        known, place, settings = vocabulary.PROPERTIES[kind], -1, []
        for word in words:
            name = spell_out(word.name, known) if word.name else next(iter(known[place + 1 :]), None)
            if name is None:
                raise InputError(f"a {kind} has no property {(word.name or word.value)[:40]!r}")
            place, mark = known.index(name), vocabulary.MARKS.get((kind, name))
            if mark == "!" and word.value:
                raise InputError("a model may not load a library", field=name)
            if name in _BUS_PROPERTIES:
                for bus in parameters(word.value):
                    spelling = bus.value.partition(".")[0]
                    self.script.spellings.setdefault(f"bus.{spelling.lower()}", spelling)
            if not mark and word.value:
                settings.append(f"{name}={_safe(word)}")
        return settings


def _as_one_value(text: str) -> Parameter:
    return Parameter("", text, "" if parameters(text) == [Parameter("", text)] else '"')


def _safe(word: Parameter) -> str:
    """The value, if OpenDSS can only take it as one value, and as no file or variable."""
    if "=" in word.value:
        raise InputError("a value may not come from a file; write it in the script", field=word.name)
    if variable := re.search(r"(?<!\w)@\w*", word.value):
        raise InputError(f"the variable {variable[0][:40]} has no value", field=word.name)
    if parameters(word.quoted) != [replace(word, name="")]:
        raise InputError(f"the quotes in {word.value[:40]!r} do not pair up", field=word.name)
    return word.quoted


def _in_order(words: list[Parameter], names: tuple[str, ...]) -> list[str]:
    named = {
        spell_out(word.name, names) or name: word.value for word, name in zip(words, names, strict=False)
    }
    return [named.get(name, "") for name in names]


def _coordinates(source: Source) -> dict[str, tuple[float, float]]:
    table: dict[str, tuple[float, float]] = {}
    for _, words in statements(source):
        values = [word.value for word in words]
        if values and ";" in values[0]:  # Saved by a spreadsheet whose decimal mark is the comma.
            values = ".".join(values).split(";")
        table |= _coordinate(values)
    return table


def _coordinate(values: list[str]) -> dict[str, tuple[float, float]]:
    """Nothing for a header or a bus that was never placed."""
    try:
        x, y = map(float, values[1:3])
    except ValueError:
        return {}
    return {values[0].lower(): (x, y)} if math.isfinite(x + y) else {}
