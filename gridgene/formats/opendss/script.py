"""A model's files as one script, rewritten from the allowed words alone.

OpenDSS is handed this script and no file, so a model can name no path, program or library to it.
"""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from gridgene.errors import InputError
from gridgene.formats.opendss import vocabulary
from gridgene.formats.opendss.coordinates import Coordinates, coordinate_in, read_coordinates
from gridgene.formats.opendss.curves import FileReference, curve_settings, file_reference
from gridgene.formats.opendss.files import Files, included
from gridgene.formats.opendss.syntax import SCRIPT_BYTES, Parameter, parameters, statements
from gridgene.formats.opendss.vocabulary import spell_out
from gridgene.formats.source import Source, check_size

MAX_NESTING = 20
MAX_INCLUDES = 5000
_PASSED_OVER = frozenset(vocabulary.PASSED_OVER.split())
_BUS_PROPERTIES = ("bus", "bus1", "bus2", "buses")
_OPTIONS_SET = frozenset(vocabulary.OPTIONS_SET.split())
_CONVERTERS = ("load", "generator", "pvsystem", "storage")
_UP_TO_THREE_PHASES = (*_CONVERTERS, "capacitor", "transformer")
_PHASES = re.compile(r"\s*[123](\.0*)?\s*")
_COORDINATE_FILE = re.compile(r"(coord|xy|latlon)[^/]*\.(csv|dat|txt|dss)$", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_VARIABLE = re.compile(r"@\w+")


@dataclass(frozen=True)
class Statement:
    text: str
    file: str
    row: int | None
    auxiliary: str = ""  # the `class.name` that it defines, if the circuit is whole without that


@dataclass
class Script:
    """Keys are in lower case, as OpenDSS has them; `spellings` gives names back as they were typed."""

    master: str
    statements: list[Statement] = field(default_factory=list)
    spellings: dict[str, str] = field(default_factory=dict)
    coordinates: Coordinates = field(default_factory=dict)
    notes: dict[str, str] = field(default_factory=dict)  # by topic: what is left out, and could matter

    def spelling(self, key: str) -> str:
        """The name of `class.name`, as it was typed."""
        return self.spellings.get(key, key.partition(".")[2])

    def note(self, text: str, file: str = "", row: int | None = None, *, topic: str = "") -> None:
        """A `topic`, which by default is the text itself, is noted once, at the first place that has it."""
        self.notes.setdefault(topic or text, str(InputError(text, file=file, row=row)))

    def place_of(self, key: str) -> tuple[str, int | None]:
        """The file and row at which `class.name` is made."""
        made = (one for one in self.statements if f"{one.text.lower()} ".startswith(f"new {key} "))
        return next(((one.file, one.row) for one in made), (self.master, None))

    @property
    def text(self) -> str:
        """The whole model as one OpenDSS script."""
        drawing = [
            f'setbusxy bus="{bus}" x={x} y={y}'
            for bus, (x, y) in self.coordinates.items()
            if f"bus.{bus}" in self.spellings
        ]
        return "\n".join([*(statement.text for statement in self.statements), "makebuslist", *drawing, ""])


def read_script(files: Files, master: Source) -> Script:
    reader = _Reader(files, master.name)
    reader.include(master)
    script = reader.script
    if not any(statement.text.startswith("new circuit.") for statement in script.statements):
        raise InputError("this is not an OpenDSS master: it has no `New Circuit` line", file=master.name)
    if not script.coordinates:
        tables = [
            read_coordinates(s, files.encoding)
            for s in files.beside(master.name)
            if _COORDINATE_FILE.search(s.name)
        ]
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
        self._is_batch = False  # The active name is a pattern.
        self._shapes: dict[str, list[tuple[str, Parameter]]] = {}  # each value with the file that gives it
        self._actual_shapes: set[str] = set()
        self._open_loads: set[str] = set()

    def include(self, source: Source) -> None:
        self._includes += 1
        if source.name.lower() in map(str.lower, self._open_files):
            raise InputError(f"{source.name} includes itself")
        if len(self._open_files) >= MAX_NESTING or self._includes > MAX_INCLUDES:
            raise InputError(f"a model may have {MAX_INCLUDES:,} includes, nested {MAX_NESTING} deep")
        self._count(source.size)
        self._open_files.append(source.name)
        for row, words in statements(source, self._files.encoding):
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

    def _emit(self, text: str, auxiliary: str = "") -> None:
        self.script.statements.append(Statement(text, self._open_files[-1], self._row, auxiliary))

    def _note(self, text: str, topic: str = "") -> None:
        self.script.note(text, self._open_files[-1], self._row, topic=topic)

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
            self._select(target or self._active)
            self._define("edit", [first._replace(name=name), *rest])
            return
        command = spell_out(first.value, vocabulary.COMMANDS)
        if command is None:
            raise InputError(f"the command {first.value[:40]!r} is not allowed in a model")
        if command not in _PASSED_OVER:
            self._carry_out(command, rest)

    def _carry_out(self, command: str, words: list[Parameter]) -> None:
        subject = words[0].value if words else ""
        match command:
            case "new" | "edit" | "batchedit":
                self._select(subject)
                self._is_batch = command == "batchedit"
                self._define(command, words[1:])
            case "select":
                self._select(subject)
            case "more" | "m" | "~":
                self._define("batchedit" if self._is_batch else "edit", words)
            case "enable" | "disable" | "open" | "close":
                self._switch(command, subject, words)
            case "redirect" | "compile":
                self.include(self._find(subject) or self._missing(subject))
            case "buscoords" | "latlongcoords":
                self._place_buses(self._find(subject), swap=command == "latlongcoords")
            case "setbusxy":
                self.script.coordinates |= coordinate_in(_in_order(words, ("bus", "x", "y")))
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
                self._shapes.clear()
                self._actual_shapes.clear()
                self._emit("clear")
            case "allocateloads" | "estimate":
                self._emit("allocateloads")
            case "reset":
                if not subject or subject.lower().startswith("c"):
                    self._emit("reset controls")
            case _:
                self._emit(command)

    def _switch(self, command: str, subject: str, words: list[Parameter]) -> None:
        """OpenDSS solves an open load from memory that it never set, so such a load is disabled instead."""
        kind = subject.partition(".")[0].lower()
        is_whole = len(words) < 3 or words[2].value == "0"
        if kind in _CONVERTERS and command == "open" and is_whole:
            self._open_loads.add(subject.lower())
            self._emit(f"disable {_safe(words[0])}")
        elif command == "close" and subject.lower() in self._open_loads:
            self._emit(f"enable {_safe(words[0])}")
        elif kind in vocabulary.PROPERTIES:
            self._emit(
                " ".join([command, *map(_safe, words)]), subject if kind in vocabulary.AUXILIARY else ""
            )

    def _find(self, name: str) -> Source | None:
        return included(self._files, self._open_files[-1], name)

    def _missing(self, name: str) -> Source:
        raise InputError(f"the included file {name!r} is missing; it must come with the model, as in one zip")

    def _place_buses(self, source: Source | None, *, swap: bool) -> None:
        """A model is whole without its drawing, so a missing file of coordinates is no error."""
        if source:
            self._count(source.size)
            table = read_coordinates(source, self._files.encoding)
            self.script.coordinates |= {bus: (y, x) if swap else (x, y) for bus, (x, y) in table.items()}

    def _set(self, words: list[Parameter]) -> None:
        for word in words:
            option = spell_out(word.name, vocabulary.OPTIONS)
            if option in _OPTIONS_SET:
                self._emit(f"set {option}={_safe(word)}")
            elif option in ("object", "element"):
                self._select(word.value)
            elif option in ("class", "type"):
                self._active = f"{word.value.lower()}."
            elif option == "mode" and not word.value.lower().startswith("s"):
                self._note(f"mode={word.value[:20]} is left out; the model is solved as a snapshot", "mode")
            elif option == "cktmodel" and word.value.lower().startswith("p"):
                raise InputError("a positive-sequence model is not supported", field=option)

    def _select(self, target: str) -> None:
        """OpenDSS stays with the class that it was at, if none is named."""
        kind, _, name = (
            target.partition(".") if "." in target else (self._active.partition(".")[0], "", target)
        )
        self._active = f"{kind.lower()}.{name}"
        self._is_batch = False

    def _define(self, command: str, words: list[Parameter]) -> None:
        """Writes `command` for the active object. Every statement names its object, so none can stray."""
        target = self._active
        kind, _, name = target.partition(".")
        if kind == "circuit":
            self._active = "vsource.source"
        if kind == "fault":
            self._note("faults are left out; the model is solved without them")
        if kind in vocabulary.PASSED_OVER_CLASSES:
            return
        self.script.spellings.setdefault(target.lower(), name)
        named = self._named(self._active.partition(".")[0], words)
        if kind == "loadshape":
            self._shapes.setdefault(name.lower(), []).extend((self._open_files[-1], word) for word in named)
            return
        settings = [setting for word in named for setting in self._settings(kind, word, self._open_files[-1])]
        if command == "new" and kind in vocabulary.TRIP_SETTINGS:
            settings.insert(0, f"{vocabulary.TRIP_SETTINGS[kind]}={vocabulary.NEVER_TRIPS_AMPS:g}")
        auxiliary = target if kind in vocabulary.AUXILIARY else ""
        self._emit(" ".join([command, _safe(_as_one_value(target)), *settings]), auxiliary)

    def _named(self, kind: str, words: list[Parameter]) -> list[Parameter]:
        """Each value with its property's full name, up to the first that is empty, where OpenDSS stops."""
        if kind not in vocabulary.PROPERTIES:
            raise InputError(f"objects of class {kind[:40]!r} are not supported")
        known = vocabulary.PROPERTIES[kind]
        index = -1
        named: list[Parameter] = []
        for word in words:
            name = spell_out(word.name, known) if word.name else next(iter(known[index + 1 :]), None)
            if name is None:
                cause = f"a {kind} has no property {(word.name or word.value)[:40]!r}"
                if kind not in vocabulary.AUXILIARY:
                    raise InputError(cause)
                self._note(f"{cause}, so it is left out", f"property of {kind}")
            elif word.value:
                index = known.index(name)
                named.append(Parameter(name, word.value, word.opener))
            else:
                if word is not words[-1]:
                    self._note(
                        f"{word.name or name} has no value, so OpenDSS ignores the rest of such a line",
                        "empty value",
                    )
                break
        return named

    def _settings(self, kind: str, word: Parameter, file: str) -> list[str]:
        """What OpenDSS is told for one property, which is written in `file`."""
        mark = vocabulary.MARKS.get((kind, word.name))
        if mark == "!":
            raise InputError("a model may not load a library", field=word.name)
        if word.name == "phases" and kind in _UP_TO_THREE_PHASES and not _PHASES.fullmatch(word.value):
            cause = f"{self._active} has {word.value[:20]} phases; a {kind} has 1, 2 or 3"
            raise InputError(cause, field=word.name)
        if word.name in _BUS_PROPERTIES:
            for bus in parameters(word.value):
                spelling = bus.value.partition(".")[0]
                self.script.spellings.setdefault(f"bus.{spelling.lower()}", spelling)
        if kind in vocabulary.AUXILIARY and (reference := file_reference(word)):
            return self._from_file(kind, word, reference, file)
        if word.name == "points":  # OpenDSS crashes on a curve that is given so.
            values = _NUMBER.findall(word.value)
            return [f"{axis}array=[{' '.join(values[first::2])}]" for first, axis in enumerate("xy")]
        if mark or (word.name in vocabulary.SHAPE_PROPERTIES and not self._use_shape(word.value.lower())):
            return []
        return [f"{word.name}={_safe(word)}"]

    def _from_file(self, kind: str, word: Parameter, reference: FileReference, file: str) -> list[str]:
        source = included(self._files, file, reference.name)
        if source:
            self._count(source.size)
            if settings := curve_settings(kind, word.name, reference, source, self._files.encoding):
                return settings
        self._note(
            f"the values of a {kind} in {reference.name[:80]!r} are missing or unreadable, and left out",
            f"file of {kind}",
        )
        return []

    def _use_shape(self, name: str) -> bool:
        """Only a shape of actual powers bears on a snapshot. It is defined here, when it is first used."""
        if name in self._actual_shapes or name not in self._shapes:
            return name in self._actual_shapes
        self._note("load shapes are not followed in time; the model is solved as a snapshot")
        words = [(file, word) for file, word in self._shapes.pop(name) if word.name != "like"]
        is_actual = [
            word.value.lower().startswith(("y", "t")) for _, word in words if word.name == "useactual"
        ]
        if not any(is_actual[-1:]):
            return False
        settings = [setting for file, word in words for setting in self._settings("loadshape", word, file)]
        if not any(setting.startswith(("mult=", "pmult=")) for setting in settings):
            return False
        self._emit(
            " ".join(["new", _safe(_as_one_value(f"loadshape.{name}")), *settings]), f"loadshape.{name}"
        )
        self._actual_shapes.add(name)
        return True


def _as_one_value(text: str) -> Parameter:
    return Parameter("", text, "" if parameters(text) == [Parameter("", text)] else '"')


@lru_cache(maxsize=1024)  # Most values are those of the line before.
def _safe(word: Parameter) -> str:
    """The value, if OpenDSS can only take it as one value, and as no file or variable."""
    if "=" in word.value:
        raise InputError("a value may not come from a file; write it in the script", field=word.name)
    if variable := re.search(r"(?<!\w)@\w*", word.value):
        raise InputError(f"the variable {variable[0][:40]} has no value", field=word.name)
    if parameters(word.quoted) != [Parameter("", word.value, word.opener)]:
        raise InputError(f"the quotes in {word.value[:40]!r} do not pair up", field=word.name)
    return word.quoted


def _in_order(words: list[Parameter], names: tuple[str, ...]) -> list[str]:
    named = {
        spell_out(word.name, names) or name: word.value for word, name in zip(words, names, strict=False)
    }
    return [named.get(name, "") for name in names]
