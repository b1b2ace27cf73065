"""The elements of the circuit that OpenDSS holds, as the arrays of a `Circuit`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from opendssdirect import dss

from gridgene.errors import InputError
from gridgene.formats.opendss.script import Script
from gridgene.network.circuit import EARTH, Lines, LoadBranches, Sources

GENERATOR_CLASSES = ("generator", "pvsystem", "storage")
# By OpenDSS's load model: the exponents of P and Q, and of both at the edge of the band.
_LOAD_LAWS = {2: (2, 2, 2), 3: (0, 2, 0), 5: (1, 1, 1), 7: (0, 2, 0)}
_CURRENT_LIMITED = "7"
_NEARLY_DEAD_PU = 0.01
_INVERTER_LIMIT_PU = 1.2  # For an inverter whose model sets no limit.


class Nodes:
    """Numbers the nodes as elements mention them."""

    def __init__(self) -> None:
        self.numbers: dict[tuple[str, int], int] = {}

    def of_active(self) -> np.ndarray:
        """(terminals, conductors)"""
        order = np.reshape(dss.CktElement.NodeOrder(), (dss.CktElement.NumTerminals(), -1)).tolist()
        terminals = zip(active_buses(), order, strict=True)
        return np.array([[self._number(bus, node) for node in nodes] for bus, nodes in terminals])

    def _number(self, bus: str, node: int) -> int:
        return self.numbers.setdefault((bus, node), len(self.numbers)) if node else EARTH


def each(kind: str, *, disabled_too: bool = False) -> Iterator[str]:
    """Makes each element of a class the active one, and gives its name."""
    dss.Circuit.SetActiveClass(kind)
    for name in dss.ActiveClass.AllNames() if dss.ActiveClass.Count() else ():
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


def _is_set(name: str) -> bool:
    return dss.Properties.Value(name).lower().startswith(("y", "t"))


def read_lines(nodes: Nodes, names: dict[str, str]) -> Lines:
    """`names` gives each line's branch. Every line must have been closed."""
    found = []
    for name in names:
        dss.Circuit.SetActiveElement(f"line.{name}")
        ends, admittance = nodes.of_active(), active_admittance()
        count = ends.shape[1]
        series = -admittance[:count, count:]
        shunt = admittance[:count, :count] - series
        found.append((_slots(dss.CktElement.NodeOrder()[:count]), ends, np.linalg.inv(series), shunt))
    width = max([3, *(max(slots) + 1 for slots, *_ in found)])
    impedances = np.zeros((len(found), width, width), complex)
    lines = Lines(
        tuple(names.values()), np.full((len(found), 2, width), EARTH), impedances, impedances.copy()
    )
    for line, (slots, ends, impedance, shunt) in enumerate(found):
        lines.nodes[line][:, slots] = ends
        lines.impedance[line][np.ix_(slots, slots)] = impedance
        lines.shunt[line][np.ix_(slots, slots)] = shunt
    return lines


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


@dataclass(frozen=True)
class _Law:
    power: complex
    exponents: tuple[float, ...]  # of P, of Q, and at the edge
    low_pu: float
    low_current_pu: float


def read_loads(nodes: Nodes, script: Script) -> tuple[LoadBranches, tuple[str, ...]]:
    """The load branches, and the generators' names. The circuit must have been solved."""
    loads: list[tuple] = []
    generators: list[str] = []
    names: list[str] = []
    balanced = []
    for name in each("load"):
        loads += _loads(nodes, _load_law(name), -1)
        names += [script.spelling(f"load.{name}")] * (len(loads) - len(names))
    for kind in GENERATOR_CLASSES:
        for name in each(kind):
            if dss.CktElement.NumPhases() == 3 and _is_set("balanced"):
                balanced.append(len(loads) + np.arange(3))
            loads += _loads(nodes, _generator_law(kind), len(generators))
            generators.append(script.spelling(f"{kind}.{name}"))
            names += generators[-1:] * (len(loads) - len(names))
    shapes = (-1, 2), -1, -1, (-1, 2), -1, -1, -1, -1, -1, -1
    kinds = int, complex, *[float] * 7, int
    columns: list = [
        np.array([load[place] for load in loads], kind).reshape(shape)
        for place, (kind, shape) in enumerate(zip(kinds, shapes, strict=True))
    ]
    columns.append(np.array(balanced, int).reshape(-1, 3))
    columns.append(tuple(names))
    return LoadBranches(*columns), tuple(generators)


def _loads(nodes: Nodes, law: _Law, generator: int) -> list[tuple]:
    (at,), phases = nodes.of_active(), dss.CktElement.NumPhases()
    delta = dss.Properties.Value("conn").lower().startswith(("d", "ll"))
    base = number("kv") * 1000 / (1 if delta or phases == 1 else math.sqrt(3))
    band = number("vminpu"), number("vmaxpu"), law.low_pu, law.low_current_pu
    ends = [(at[phase], at[(phase + 1) % len(at)] if delta else at[-1]) for phase in range(phases)]
    return [
        (e, law.power / phases, base, law.exponents[:2], law.exponents[2], *band, generator) for e in ends
    ]


def _load_law(name: str) -> _Law:
    dss.Loads.Name(name)
    load, model = dss.Loads, int(dss.Loads.Model())
    exponents: tuple[float, ...] = _LOAD_LAWS.get(model, (0, 0, 0))
    if model == 4:
        exponents = load.CVRwatts(), load.CVRvars(), 0
    elif model == 8:  # The exponents with the ZIP polynomial's slope at rated voltage.
        shares = load.ZipV()
        exponents = 2 * shares[0] + shares[1], 2 * shares[3] + shares[4], 2 * shares[0] + shares[1]
    level = 1 if load.Status() else dss.Solution.LoadMult()
    low = number("vlowpu")
    return _Law(complex(load.kW(), load.kvar()) * 1000 * level, exponents, low, low)


def _generator_law(kind: str) -> _Law:
    """It keeps the output at which it settled, and an inverter limits its current."""
    power = complex(np.array(dss.CktElement.Powers()).view(complex).sum()) * 1000
    least = max(number("vminpu"), 2 * _NEARLY_DEAD_PU)
    if kind != "generator":
        return _Law(power, (0, 0, 0), _NEARLY_DEAD_PU, min(1 / least, _INVERTER_LIMIT_PU))
    if dss.Properties.Value("model") == _CURRENT_LIMITED:
        return _Law(power, (0, 0, 0), _NEARLY_DEAD_PU, 1 / least)
    return _Law(power, (0, 0, 0), _NEARLY_DEAD_PU, _NEARLY_DEAD_PU / least**2)
