"""The circuit that OpenDSS has solved, as a `Network`."""

from collections import defaultdict
from dataclasses import replace
from statistics import fmean

import numpy as np
from opendssdirect import dss

from gridgene.errors import InputError
from gridgene.formats.opendss import Solved, elements
from gridgene.formats.opendss.apparatus import read_apparatus
from gridgene.formats.opendss.elements import Line, active_buses, each, each_bus
from gridgene.formats.opendss.loads import read_loads
from gridgene.formats.opendss.script import Script
from gridgene.formats.opendss.switching import close_lines, is_open, protect, read_switchgear
from gridgene.network.circuit import Circuit
from gridgene.network.model import BASE_MVA, Branch, Bus, Network
from gridgene.network.topology import other_end, walk


def extract(script: Script) -> Solved:
    """OpenDSS is left with every line closed."""
    volts = dict(zip(dss.Circuit.AllNodeNames(), dss.Circuit.AllBusVMag(), strict=True))
    source_kw = -dss.Circuit.TotalPower()[0]
    nodes = elements.Nodes()
    network = _Extraction(script, nodes).network()
    return Solved(
        network, np.array([volts.get(f"{bus}.{node}", 0.0) for bus, node in nodes.numbers]), source_kw
    )


class _Extraction:
    def __init__(self, script: Script, nodes: elements.Nodes) -> None:
        self._script = script
        self._nodes = nodes
        self._base_kv = {bus: dss.Bus.kVBase() * 3**0.5 for bus in each_bus()}
        self._live = {bus for bus in each_bus() if max(dss.Bus.VMagAngle()[::2], default=0) > 1}

    def network(self) -> Network:
        sources = elements.read_sources(self._nodes)
        loads, generators = read_loads(self._nodes, self._script)
        apparatus = read_apparatus(self._nodes, self._script)
        switchgear = read_switchgear(self._script)
        opened, broken = close_lines(self._script)
        lines = elements.read_lines(self._nodes)
        self._carry_bases_along(lines)
        others = self._transformers() | self._reactors()
        bridged = {frozenset((branch.from_bus, branch.to_bus)) for branch in others.values()}
        line_branches = self._lines(lines, opened, bridged)
        if not line_branches:
            raise InputError("the model has no lines")
        line_arrays = elements.line_arrays(
            {self._name(f"line.{name}"): line for name, line in lines.items()},
            {self._name(f"line.{name}"): conductors for name, conductors in broken.items()},
        )
        buses = list(dict.fromkeys(bus for bus, _ in self._nodes.numbers))
        in_order = {bus: number for number, bus in enumerate(dss.Circuit.AllBusNames())}
        buses[1:] = sorted(buses[1:], key=lambda bus: in_order.get(bus, 0))
        index = {bus: number for number, bus in enumerate(buses)}
        circuit = Circuit(
            dss.Solution.Frequency(),
            np.array([index[bus] for bus, _ in self._nodes.numbers]),
            np.array([node - 1 for _, node in self._nodes.numbers]),
            line_arrays,
            sources,
            apparatus.equipment,
            loads,
            generators,
            apparatus.transformers,
            apparatus.capacitors,
            apparatus.regulators,
        )
        branches, devices = protect(_named_apart(line_branches, others), switchgear)
        return Network(
            self._buses(buses, circuit), branches, devices, circuit, notes=tuple(self._script.notes.values())
        )

    def _name(self, key: str) -> str:
        return self._script.spelling(key)

    def _ends(self) -> tuple[str, str]:
        one, other = (self._name(f"bus.{bus}") for bus in active_buses()[:2])
        return one, other

    def _base_ohm(self) -> float:
        return self._base_kv[active_buses()[0]] ** 2 / BASE_MVA

    def _carry_bases_along(self, lines: dict[str, Line]) -> None:
        """OpenDSS gives a bus that is switched off no base, or any."""
        links = tuple(Branch(name, *line.buses, 0, 0) for name, line in lines.items())
        names = dict.fromkeys([*self._base_kv, *(bus for line in lines.values() for bus in line.buses)])
        live_first = tuple(Bus(bus, 0) for bus in sorted(names, key=lambda bus: bus not in self._live))
        fallback = next(iter(self._base_kv.values()))
        for bus, line in walk(Network(live_first, links), (), everywhere=True).items():
            self._base_kv[bus] = (
                self._base_kv[other_end(line, bus)] if line else (self._base_kv.get(bus) or fallback)
            )

    def _lines(
        self, lines: dict[str, Line], opened: set[str], bridged: set[frozenset[str]]
    ) -> dict[str, Branch]:
        """A line of fewer phases gets the impedance that gives the same drop for the same power."""
        branches = {}
        for name, line in lines.items():
            phases = line.phases
            first, second = (self._name(f"bus.{bus}") for bus in line.buses)
            if phases == 1 and frozenset((first, second)) in bridged:
                continue  # The common phase of an open-delta regulator belongs to its bank.
            base_ohm = self._base_kv[line.buses[0]] ** 2 / BASE_MVA
            impedance = (
                _positive_sequence(np.linalg.inv(line.series[:phases, :phases])) * 3 / phases / base_ohm
            )
            shunt = _positive_sequence(line.shunt[:phases, :phases]) * phases / 3 * base_ohm
            branches[f"line.{name}"] = Branch(
                self._name(f"line.{name}"),
                first,
                second,
                impedance.real,
                impedance.imag,
                2 * shunt.imag,
                length_km=line.length_km,
                is_switch=line.is_switch or name in opened,
                closed=name not in opened,
            )
        return branches

    def _transformers(self) -> dict[str, Branch]:
        """Single-phase units between the same buses make one branch, named after the first."""
        banks = defaultdict(list)
        for name in each("transformer"):
            buses = active_buses()
            for winding, bus in enumerate(buses[1:], 2):
                if bus not in buses[: winding - 1]:
                    banks[buses[0], bus].append((name, *_winding_pair(winding), not is_open()))
        branches = {}
        for ends, units in banks.items():
            names, impedances, taps, closed = zip(*units, strict=True)
            impedance = 1 / sum(1 / (impedance or 1e-9j) for impedance in impedances)
            key = f"transformer.{names[0]}"
            name = self._name(f"transformer.{names[0]}")
            one, other = (self._name(f"bus.{bus}") for bus in ends)
            if key in branches:  # a third winding
                key = f"{key}.{other}"
                name = f"{name}.{other}"
            values = impedance.real, impedance.imag, 0.0, fmean(taps)
            branches[key] = Branch(
                name, one, other, *values, is_transformer=True, length_km=0.0, closed=any(closed)
            )
        return branches

    def _reactors(self) -> dict[str, Branch]:
        """Reactors and capacitors in series."""
        branches = {}
        for kind in ("reactor", "capacitor"):
            for name in each(kind):
                if len(set(active_buses())) == 2:
                    count = dss.CktElement.NumConductors()
                    series = _positive_sequence(-elements.active_admittance()[:count, count:])
                    z = 1 / (series or 1e-9) / self._base_ohm()
                    key = f"{kind}.{name}"
                    branches[key] = Branch(
                        self._name(key), *self._ends(), z.real, z.imag, length_km=0.0, closed=not is_open()
                    )
        return branches

    def _buses(self, names: list[str], circuit: Circuit) -> tuple[Bus, ...]:
        loads = circuit.loads
        load_bus = circuit.load_bus
        loaded = set(load_bus[loads.generator < 0].tolist())
        generators = {
            int(bus): circuit.generators[number]
            for bus, number in zip(load_bus[::-1], loads.generator[::-1], strict=True)
            if number >= 0
        }
        susceptances: dict[str, float] = defaultdict(float)
        for _ in each("capacitor"):
            if len(set(active_buses())) == 1:
                phases = dss.CktElement.NumPhases()
                shunt = _positive_sequence(elements.active_admittance()[:phases, :phases]) * phases / 3
                susceptances[active_buses()[0]] += shunt.imag * self._base_ohm()
        return tuple(
            Bus(
                self._name(f"bus.{name}"),
                round(self._base_kv[name], 9),
                generators.get(number, ""),
                number in loaded,
                susceptances[name],
                *self._script.coordinates.get(name, (None, None)),
            )
            for number, name in enumerate(names)
        )


def _winding_pair(winding: int) -> tuple[complex, float]:
    """The active transformer's impedance and tap from its first winding to `winding`."""
    transformer = dss.Transformers
    transformer.Wdg(1)
    resistance = transformer.R()
    tap = transformer.Tap()
    mva = transformer.kVA() / 1000
    transformer.Wdg(winding)
    reactance = transformer.Xhl() if winding == 2 else transformer.Xht()
    return complex(resistance + transformer.R(), reactance) / 100 * BASE_MVA / mva, tap / transformer.Tap()


def _positive_sequence(matrix: np.ndarray) -> complex:
    """The mean self term less the mean mutual term."""
    rows = matrix.tolist()
    count = len(rows)
    own = sum(row[index] for index, row in enumerate(rows))
    return own / count - (sum(map(sum, rows)) - own) / max(count * (count - 1), 1)


def _named_apart(lines: dict[str, Branch], others: dict[str, Branch]) -> dict[str, Branch]:
    """OpenDSS lets a transformer share a line's name. It then goes by its class as well."""
    branches = dict(lines)
    taken = {line.name.lower() for line in lines.values()}
    for key, branch in others.items():
        branches[key] = replace(branch, name=key) if branch.name.lower() in taken else branch
        taken.add(branch.name.lower())
    return branches
