"""What every family of equipment needs to be written as OpenDSS: names, buses, phases, bases and units."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from gridgene.errors import InputError
from gridgene.formats import limits
from gridgene.formats.cim.graph import Graph, Item
from gridgene.formats.opendss.script import Script, Statement
from gridgene.network.model import Branch, Bus, Component, Kind, Network
from gridgene.network.topology import other_end, walk

NEUTRAL = "N"
THREE_PHASES = ("A", "B", "C")
_NODE_NUMBERS = {"A": 1, "B": 2, "C": 3, "s1": 1, "s2": 2, NEUTRAL: 0}
_PLAIN_NAME = re.compile(r"[A-Za-z0-9][\w-]*", re.ASCII)
_MIN_VOLTS = 100  # A base below this is in kV.
_SPLIT_PHASE_BASE = 208.0  # OpenDSS's base for 120 V to earth


def phases_in(code: str) -> list[str]:
    """The conductors of a phase code such as ABCN, Ns2 or s12N, in its order."""
    return re.findall(r"s[12]|[ABCN]", code.replace("s12", "s1s2"))


def is_split(phases: Iterable[str]) -> bool:
    return any(phase.startswith("s") for phase in phases)


def array(values: Iterable[float]) -> str:
    return f"[{' '.join(f'{value:.10g}' for value in values)}]"


class Writer:
    """Only numbers and plain names reach the script. Other names come back as its spellings."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.script = Script(graph.name)
        self.mrids: list[tuple[Component, str]] = []
        self.terminals: dict[Item, list[Item]] = defaultdict(list)  # by equipment
        for terminal in graph.items("Terminal"):
            owners = (item for item in terminal.neighbours if item.references.get("Terminals"))
            if equipment := terminal.references.get("ConductingEquipment") or next(owners, None):
                self.terminals[equipment].append(terminal)
        if not self.terminals:
            cause = "this CIM has no connected equipment; give every file of the model together"
            raise InputError(cause, file=graph.name)
        for terminals in self.terminals.values():
            terminals.sort(key=lambda terminal: terminal.number("sequenceNumber", default=0))
        if (nodes := len(graph.items("ConnectivityNode") or graph.items("TopologicalNode"))) > limits.BUSES:
            raise InputError(
                f"the model has {nodes:,} buses, and the limit is {limits.BUSES:,}", file=graph.name
            )
        bases = [base.number("nominalVoltage", default=0) for base in graph.items("BaseVoltage")]
        in_kilo = graph.is_european or any(0 < base < _MIN_VOLTS for base in bases)
        self.volts = self.metres = 1e3 if in_kilo else 1.0  # in a unit of the files
        self.watts = self.volts**2
        stated = [base.positive("frequency") for base in graph.items("BaseFrequency")]
        self.states_frequency = bool(stated)
        self.frequency_hz = stated[0] if stated else 50.0 if in_kilo else 60.0
        self._identifiers: dict[tuple[str, Item], str] = {}
        self._taken: set[str] = set()
        self._base_volts = self._find_bases()
        self._used_bases = set(self._base_volts.values())
        self.script.statements.append(
            Statement(f"set defaultbasefrequency={self.frequency_hz:g}", graph.name, None)
        )

    def equipment(self, *kinds: str) -> list[Item]:
        """Those that have terminals."""
        return [item for item in self.graph.items(*kinds) if item in self.terminals]

    def is_in_service(self, item: Item) -> bool:
        connected = all(terminal.flag("connected", default=True) for terminal in self.terminals.get(item, ()))
        return connected and item.flag("inService", "normallyInService", default=True)

    def identifier(self, kind: str, item: Item) -> str:
        """Its name in the script, within OpenDSS's class `kind`. A repeated name gains the mRID."""
        if (kind, item) not in self._identifiers:
            name = item.name
            if f"{kind}.{name.lower()}" in self._taken:
                name = f"{name} ({item.mrid})"
            self._taken.add(f"{kind}.{name.lower()}")
            plain = name.lower() if _PLAIN_NAME.fullmatch(name) else f"_{len(self._identifiers)}"
            self._identifiers[kind, item] = plain
            self.script.spellings[f"{kind}.{plain}"] = name
        return self._identifiers[kind, item]

    def write(self, item: Item, text: str) -> None:
        self.script.statements.append(Statement(text, item.place, None))

    def new(self, kind: str, item: Item, settings: str, component: Kind | None = None) -> str:
        """Makes `item` an object of OpenDSS's class `kind`, and returns that object's name."""
        name = self.identifier(kind, item)
        self.write(item, f"new {kind}.{name} {settings}")
        if component:
            self.mrids.append((Component(component, self.script.spelling(f"{kind}.{name}")), item.mrid))
        return name

    def terminal(self, equipment: Item, index: int = 0) -> Item:
        if index >= len(self.terminals[equipment]):
            raise equipment.error(f"it needs {index + 1} terminals, and has {len(self.terminals[equipment])}")
        return self.terminals[equipment][index]

    def node(self, terminal: Item) -> Item:
        """A terminal that is joined to nothing is a bus of its own."""
        node = terminal.one("ConnectivityNode") or terminal.one("TopologicalNode")
        if node is None and {"ConnectivityNode", "TopologicalNode"} & terminal.values.keys():
            raise terminal.error("its node is in none of the files; give every file of the model together")
        return node or terminal

    def bus(self, terminal: Item, phases: Sequence[str] = ()) -> str:
        """OpenDSS's `bus.1.2.3`."""
        name = self.identifier("bus", self.node(terminal))
        return ".".join([name, *(str(_NODE_NUMBERS[phase]) for phase in phases)])

    def phases(self, equipment: Item, parts: Sequence[Item] = ()) -> list[str]:
        """Those of its per-phase `parts`, or else of its terminal, or else all three."""
        if parts:
            return [self.phase(part) for part in parts]
        stated = phases_in(self.terminal(equipment).values.get("phases", ""))
        return [phase for phase in stated if phase != NEUTRAL] or list(THREE_PHASES)

    def phase(self, part: Item, name: str = "phase") -> str:
        if (phase := part.values.get(name, "")) not in _NODE_NUMBERS:
            raise part.error(f"{phase[:20]!r} is none of {', '.join(_NODE_NUMBERS)}", name)
        return phase

    def base_volts(self, terminal: Item, phases: Sequence[str] = THREE_PHASES) -> float:
        """Between phases, which is √3 times that to earth, even on a split-phase secondary."""
        volts = self._base_volts.get(self.node(terminal))
        if volts is None:
            raise self.node(terminal).error("neither it nor any equipment at it has a BaseVoltage")
        if is_split(phases) and volts < 1.25 * _SPLIT_PHASE_BASE:  # Exports call it 120, 208 or 240 V.
            self._used_bases.add(_SPLIT_PHASE_BASE)
            return _SPLIT_PHASE_BASE
        return volts

    def _find_bases(self) -> dict[Item, float]:
        """By node: its own or its equipment's, or else that of a node that lines and switches join it to."""
        stated: dict[Item, float] = {}
        links = []
        for equipment, terminals in self.terminals.items():
            nodes = [self.node(terminal) for terminal in terminals]
            is_transformer = equipment.kind == "PowerTransformer"
            for terminal, node in zip(terminals, nodes, strict=True):
                end = terminal.one("PowerTransformerEnd", "TransformerTankEnd")
                holders = [end] if is_transformer else [equipment, equipment.one("VoltageLevel")]
                holders += [node, node.one("TopologicalNode"), node.one("VoltageLevel")]
                bases = (base for holder in holders if holder and (base := holder.one("BaseVoltage")))
                if base := next(bases, None):
                    stated.setdefault(node, base.positive("nominalVoltage") * self.volts)
                elif rated := (end or equipment).number("ratedU", "nominalVoltage", default=0):
                    stated.setdefault(node, rated * self.volts)
            if len(nodes) == 2 and not is_transformer:
                links.append(Branch("", nodes[0].identifier, nodes[1].identifier, 0, 0))
        nodes_by_name = {
            self.node(t).identifier: self.node(t) for ends in self.terminals.values() for t in ends
        }
        joined = Network(tuple(Bus(name, 0) for name in nodes_by_name), tuple(links))
        for name, link in walk(joined, [node.identifier for node in stated]).items():
            if link:
                stated[nodes_by_name[name]] = stated[nodes_by_name[other_end(link, name)]]
        return stated

    def finish(self) -> None:
        """Sets the voltage bases, and places each bus where its equipment begins or ends."""
        for text in (
            f"set voltagebases={array(v / 1000 for v in sorted(self._used_bases))}",
            "calcvoltagebases",
        ):
            self.script.statements.append(Statement(text, self.graph.name, None))
        for equipment, terminals in sorted(self.terminals.items(), key=lambda entry: len(entry[1]) != 2):
            location = equipment.one("Location")
            if points := location.related("PositionPoint") if location else []:
                for terminal, point in ((terminals[0], points[0]), (terminals[-1], points[-1])):
                    if {"xPosition", "yPosition"} <= point.values.keys():
                        position = point.number("xPosition"), point.number("yPosition")
                        self.script.coordinates.setdefault(self.bus(terminal), position)
