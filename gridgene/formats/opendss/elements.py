"""The elements of the circuit that OpenDSS holds, as the arrays of a `Circuit`."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from opendssdirect import dss

from gridgene.errors import InputError
from gridgene.network.circuit import EARTH, Lines, Sources

# By OpenDSS's unit: miles, thousands of feet, km, m, feet, inches, cm, mm.
_KM = {1: 1.609344, 2: 0.3048, 3: 1.0, 4: 1e-3, 5: 0.3048e-3, 6: 0.0254e-3, 7: 1e-5, 8: 1e-6}
# OpenDSS is slow to find an element by name in a large model, so the numerous classes go by index.
_BY_INDEX = {
    "line": dss.Lines,
    "load": dss.Loads,
    "transformer": dss.Transformers,
    "capacitor": dss.Capacitors,
    "generator": dss.Generators,
    "pvsystem": dss.PVsystems,
    "fuse": dss.Fuses,
}


class Nodes:
    """Numbers the nodes as elements mention them."""

    def __init__(self) -> None:
        self.numbers: dict[tuple[str, int], int] = {}

    def of_active(self) -> np.ndarray:
        """(terminals, conductors)"""
        buses = active_buses()
        order = dss.CktElement.NodeOrder()
        conductors = len(order) // len(buses)
        found = [self._number(buses[index // conductors], node) for index, node in enumerate(order)]
        return np.array(found).reshape(len(buses), conductors)

    def _number(self, bus: str, node: int) -> int:
        return self.numbers.setdefault((bus, node), len(self.numbers)) if node else EARTH


def each(kind: str, *, disabled_too: bool = False) -> Iterator[str]:
    """Makes each element of a class the active one, also in the class's own interface, and gives its name."""
    dss.Circuit.SetActiveClass(kind)
    for index, name in enumerate(dss.ActiveClass.AllNames() if dss.ActiveClass.Count() else (), 1):
        if kind in _BY_INDEX:
            _BY_INDEX[kind].Idx(index)
        else:
            dss.Circuit.SetActiveElement(f"{kind}.{name}")
        if disabled_too or dss.CktElement.Enabled():
            yield name


def each_bus() -> Iterator[str]:
    for index, name in enumerate(dss.Circuit.AllBusNames()):
        dss.Circuit.SetActiveBusi(index)
        yield name


def active_buses() -> list[str]:
    return [bus.partition(".")[0].lower() for bus in dss.CktElement.BusNames()]


def active_admittance() -> np.ndarray:
    values = np.array(dss.CktElement.YPrim()).view(complex)
    return values.reshape(math.isqrt(len(values)), -1).T


def number(name: str) -> float:
    return float(dss.Properties.Value(name))


def numbers(name: str) -> list[float]:
    """The values of an array property."""
    return [float(word) for word in dss.Properties.Value(name).strip("[] ").replace(",", " ").split()]


def is_delta() -> bool:
    """Whether the active load or generator is connected between phases."""
    return dss.Properties.Value("conn").lower().startswith(("d", "ll"))


def is_set(name: str) -> bool:
    return dss.Properties.Value(name).lower().startswith(("y", "t"))


@dataclass(frozen=True, eq=False)
class Line:
    """One of OpenDSS's lines. Its matrices are (conductors, conductors), with the phases first."""

    buses: tuple[str, str]
    phases: int
    node_order: list[int]  # OpenDSS's numbers of the nodes at its first bus
    nodes: np.ndarray  # (2 ends, conductors)
    series: np.ndarray  # siemens
    shunt: np.ndarray  # siemens at each end
    is_switch: bool
    length_km: float | None


def read_lines(nodes: Nodes) -> dict[str, Line]:
    """By name. Every line must have been closed."""
    lines = {}
    for name in each("line"):
        first, second = active_buses()
        ends = nodes.of_active()
        count = ends.shape[1]
        admittance = active_admittance()
        series = -admittance[:count, count:]
        is_switch = dss.Lines.IsSwitch()
        lines[name] = Line(
            (first, second),
            dss.CktElement.NumPhases(),
            dss.CktElement.NodeOrder()[:count],
            ends,
            series,
            admittance[:count, :count] - series,
            is_switch,
            0.0 if is_switch else _length_km(),
        )
    return lines


def _length_km() -> float | None:
    """Of the active line. A length with no unit of its own is in its line code's."""
    length = dss.Lines.Length()
    unit = int(dss.Lines.Units())
    if not unit and (code := dss.Lines.LineCode()):
        dss.LineCodes.Name(code)
        unit = int(dss.LineCodes.Units())
    return length * _KM[unit] if unit in _KM else None


def line_arrays(lines: dict[str, Line], broken: dict[str, list[int]]) -> Lines:
    """Both go by the branches' names. `broken` gives the conductors to leave out, of partly open lines."""
    alike = defaultdict(list)
    for index, (name, line) in enumerate(lines.items()):
        alike[tuple(_slots(line.node_order)), tuple(broken.get(name, ()))].append((index, line))
    width = max([3, *(max(slots) + 1 for slots, _ in alike)])
    nodes = np.full((len(lines), 2, width), EARTH)
    impedance = np.zeros((len(lines), width, width), complex)
    shunt = np.zeros_like(impedance)
    for (all_slots, left_out), group in alike.items():
        indices = np.array([index for index, _ in group])
        kept = np.delete(np.arange(len(all_slots)), list(left_out))
        slots = np.array(all_slots)[kept]
        among = np.ix_(indices, slots, slots)
        nodes[np.ix_(indices, np.arange(2), slots)] = np.array([line.nodes for _, line in group])[..., kept]
        impedance[among] = np.linalg.inv([line.series for _, line in group])[:, kept[:, None], kept]
        shunt[among] = np.array([line.shunt for _, line in group])[:, kept[:, None], kept]
    return Lines(tuple(lines), nodes, impedance, shunt, partly_open=tuple(broken))


def _slots(node_order: list[int]) -> list[int]:
    """Nodes 1 to 3 are phases A to C; any other conductor follows them."""
    slots: list[int] = []
    for node in node_order:
        slots.append(node - 1 if 1 <= node <= 3 and node - 1 not in slots else max([2, *slots]) + 1)
    return slots


def read_sources(nodes: Nodes) -> Sources:
    found = []
    for name in each("vsource"):
        ends = nodes.of_active()
        if ends.shape[1] != 3 or (ends[1] != EARTH).any():
            raise InputError(f"the source {name!r} must have three phases and an earthed star point")
        turn = {"n": 120, "z": 0}.get(dss.Properties.Value("sequence").lower()[0], -120)
        angles = np.radians(number("angle") + turn * np.arange(3))
        voltage = number("pu") * number("basekv") * 1000 / math.sqrt(3) * np.exp(1j * angles)
        found.append((ends[0], voltage, np.linalg.inv(active_admittance()[:3, :3])))
    return Sources(*map(np.array, zip(*found, strict=True)))
