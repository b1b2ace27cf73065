"""The elements of the circuit that OpenDSS holds, as the arrays of a `Circuit`."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from opendssdirect import dss

from gridgene.errors import InputError
from gridgene.network.circuit import EARTH, Lines, Sources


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


def numbers(name: str) -> list[float]:
    """The values of an array property."""
    return [float(word) for word in dss.Properties.Value(name).strip("[] ").replace(",", " ").split()]


def is_delta() -> bool:
    """Whether the active load or generator is connected between phases."""
    return dss.Properties.Value("conn").lower().startswith(("d", "ll"))


def is_set(name: str) -> bool:
    return dss.Properties.Value(name).lower().startswith(("y", "t"))


def read_lines(nodes: Nodes, names: dict[str, str], broken: dict[str, list[int]]) -> Lines:
    """`names` gives each line's branch. Every line must have been closed.

    `broken` gives the conductors to leave out, of lines that are open on only some phases.
    """
    found = []
    for name in names:
        dss.Circuit.SetActiveElement(f"line.{name}")
        ends, admittance = nodes.of_active(), active_admittance()
        count = ends.shape[1]
        series = -admittance[:count, count:]
        shunt = admittance[:count, :count] - series
        kept = np.delete(np.arange(count), broken.get(name, []))
        slots = np.array(_slots(dss.CktElement.NodeOrder()[:count]))[kept]
        found.append(
            (slots, ends[:, kept], np.linalg.inv(series)[np.ix_(kept, kept)], shunt[np.ix_(kept, kept)])
        )
    width = max([3, *(max(slots) + 1 for slots, *_ in found)])
    impedances = np.zeros((len(found), width, width), complex)
    lines = Lines(
        tuple(names.values()), np.full((len(found), 2, width), EARTH), impedances, impedances.copy()
    )
    for line, (slots, ends, impedance, shunt) in enumerate(found):
        lines.nodes[line][:, slots] = ends
        lines.impedance[line][np.ix_(slots, slots)] = impedance
        lines.shunt[line][np.ix_(slots, slots)] = shunt
    return replace(lines, partly_open=tuple(names[name] for name in broken))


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
