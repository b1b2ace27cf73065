"""The circuit that OpenDSS has solved, as a `Network`."""

from collections import defaultdict
from dataclasses import replace
from statistics import fmean

import numpy as np
from opendssdirect import dss

from gridgene.errors import InputError
from gridgene.formats.opendss import elements
from gridgene.formats.opendss.apparatus import read_apparatus
from gridgene.formats.opendss.elements import active_buses, each, each_bus
from gridgene.formats.opendss.script import Script
from gridgene.formats.opendss.vocabulary import PROTECTION
from gridgene.network.circuit import Circuit
from gridgene.network.model import BASE_MVA, Branch, Bus, Device, Network

# By OpenDSS's unit: miles, thousands of feet, km, m, feet, inches, cm, mm.
_KM = {1: 1.609344, 2: 0.3048, 3: 1.0, 4: 1e-3, 5: 0.3048e-3, 6: 0.0254e-3, 7: 1e-5, 8: 1e-6}


def extract_network(script: Script) -> Network:
    """OpenDSS is left with every line closed."""
    return _Extraction(script).network()


class _Extraction:
    def __init__(self, script: Script) -> None:
        self._script = script
        self._nodes = elements.Nodes()
        self._base_kv = {bus: dss.Bus.kVBase() * 3**0.5 for bus in each_bus()}
        self._live = {bus for bus in each_bus() if max(dss.Bus.VMagAngle()[::2], default=0) > 1}

    def network(self) -> Network:
        sources = elements.read_sources(self._nodes)
        loads, generators = elements.read_loads(self._nodes, self._script)
        apparatus = read_apparatus(self._nodes, self._script)
        opened = _close_lines()
        self._carry_bases_along_lines()
        others = self._transformers() | self._reactors()
        lines = self._lines(opened, {frozenset((b.from_bus, b.to_bus)) for b in others.values()})
        if not lines:
            raise InputError("the model has no lines")
        names = {name: self._name(f"line.{name}") for name in each("line")}
        line_arrays = elements.read_lines(self._nodes, names)
        buses = list(dict.fromkeys(bus for bus, _ in self._nodes.numbers))
        in_order = {bus: place for place, bus in enumerate(dss.Circuit.AllBusNames())}
        buses[1:] = sorted(buses[1:], key=lambda bus: in_order.get(bus, 0))
        index = {bus: place for place, bus in enumerate(buses)}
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
        branches, devices = self._protect(_named_apart(lines, others))
        return Network(self._buses(buses, circuit), branches, devices, circuit)

    def _name(self, key: str) -> str:
        return self._script.spelling(key)

    def _ends(self) -> tuple[str, str]:
        one, other = (self._name(f"bus.{bus}") for bus in active_buses()[:2])
        return one, other

    def _base_ohm(self) -> float:
        return self._base_kv[active_buses()[0]] ** 2 / BASE_MVA

    def _carry_bases_along_lines(self) -> None:
        """OpenDSS gives a bus that is switched off no base, or any."""
        neighbours = defaultdict(list)
        for _ in each("line"):
            one, other = active_buses()
            neighbours[one].append(other)
            neighbours[other].append(one)
        fallback = next(iter(self._base_kv.values()))
        seen: set[str] = set()
        for start in sorted([*self._base_kv, *neighbours], key=lambda bus: bus not in self._live):
            waiting, base = [start], self._base_kv.get(start) or fallback
            while waiting:
                if (bus := waiting.pop()) not in seen:
                    seen.add(bus)
                    self._base_kv[bus] = base
                    waiting += neighbours.get(bus, [])

    def _lines(self, opened: set[str], bridged: set[frozenset[str]]) -> dict[str, Branch]:
        """A line of fewer phases gets the impedance that gives the same drop for the same power."""
        branches = {}
        for name in each("line"):
            phases = dss.CktElement.NumPhases()
            if phases == 1 and frozenset(self._ends()) in bridged:
                continue  # The common phase of an open-delta regulator belongs to its bank.
            admittance, count = elements.active_admittance(), dss.CktElement.NumConductors()
            series = -admittance[:phases, count : count + phases]
            impedance = _positive_sequence(np.linalg.inv(series)) * 3 / phases / self._base_ohm()
            shunt = _positive_sequence(admittance[:phases, :phases] - series) * phases / 3 * self._base_ohm()
            dss.Lines.Name(name)
            is_switch = dss.Lines.IsSwitch()
            branches[f"line.{name}"] = Branch(
                self._name(f"line.{name}"),
                *self._ends(),
                impedance.real,
                impedance.imag,
                2 * shunt.imag,
                length_km=0.0 if is_switch else _length_km(),
                is_switch=is_switch or name in opened,
                closed=name not in opened,
            )
        return branches

    def _transformers(self) -> dict[str, Branch]:
        """Single-phase units between the same buses make one branch, named after the first."""
        banks = defaultdict(list)
        for name in each("transformer"):
            dss.Transformers.Name(name)
            buses = active_buses()
            for winding, bus in enumerate(buses[1:], 2):
                if bus not in buses[: winding - 1]:
                    banks[buses[0], bus].append((name, *_winding_pair(winding)))
        branches = {}
        for ends, units in banks.items():
            names, impedances, taps = zip(*units, strict=True)
            impedance = 1 / sum(1 / (impedance or 1e-9j) for impedance in impedances)
            key, name = f"transformer.{names[0]}", self._name(f"transformer.{names[0]}")
            one, other = (self._name(f"bus.{bus}") for bus in ends)
            if key in branches:  # a third winding
                key, name = f"{key}.{other}", f"{name}.{other}"
            values = impedance.real, impedance.imag, 0.0, fmean(taps)
            branches[key] = Branch(name, one, other, *values, is_transformer=True, length_km=0.0)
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
                    branches[key] = Branch(self._name(key), *self._ends(), z.real, z.imag, length_km=0.0)
        return branches

    def _protect(self, branches: dict[str, Branch]) -> tuple[tuple[Branch, ...], tuple[Device, ...]]:
        devices = []
        for key, noted in self._script.switchgear.items():
            kind, element = key.partition(".")[0], noted.get("switchedobj") or noted.get("monitoredobj", "")
            if element not in branches or noted.get("enabled", "y").startswith(("n", "f")):
                continue
            if kind in PROTECTION:
                devices.append(Device(kind, self._name(key), branches[element].name))
            if kind in ("relay", "recloser"):
                branches[element] = replace(branches[element], breaker=self._name(key))
            if kind == "swtcontrol":
                branches[element] = replace(branches[element], is_switch=True)
        return tuple(branches.values()), tuple(devices)

    def _buses(self, names: list[str], circuit: Circuit) -> tuple[Bus, ...]:
        loads, load_bus = circuit.loads, circuit.load_bus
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
                generators.get(place, ""),
                place in loaded,
                susceptances[name],
                *self._script.coordinates.get(name, (None, None)),
            )
            for place, name in enumerate(names)
        )


def _close_lines() -> set[str]:
    """Closes every line, so that OpenDSS gives its impedance, and returns those that were open."""
    opened = set()
    for name in each("line", disabled_too=True):
        phases = range(1, dss.CktElement.NumPhases() + 1)
        broken = [any(dss.CktElement.IsOpen(end, phase) for end in (1, 2)) for phase in phases]
        if any(broken) and not all(broken):
            raise InputError(f"line {name!r} is open on some phases only; open all of them or none")
        if all(broken) or not dss.CktElement.Enabled():
            opened.add(name)
            dss.CktElement.Enabled(True)
            for end in (1, 2):
                dss.CktElement.Close(end, 0)
    dss.Text.Command("makebuslist")
    dss.Solution.BuildYMatrix(2, True)
    return opened


def _length_km() -> float | None:
    """A length with no unit of its own is in its line code's."""
    length, unit, code = dss.Lines.Length(), int(dss.Lines.Units()), dss.Lines.LineCode()
    if not unit and code:
        dss.LineCodes.Name(code)
        unit = int(dss.LineCodes.Units())
    return length * _KM[unit] if unit in _KM else None


def _winding_pair(winding: int) -> tuple[complex, float]:
    """The active transformer's impedance and tap from its first winding to `winding`."""
    transformer = dss.Transformers
    transformer.Wdg(1)
    resistance, tap, mva = transformer.R(), transformer.Tap(), transformer.kVA() / 1000
    transformer.Wdg(winding)
    reactance = transformer.Xhl() if winding == 2 else transformer.Xht()
    return complex(resistance + transformer.R(), reactance) / 100 * BASE_MVA / mva, tap / transformer.Tap()


def _positive_sequence(matrix: np.ndarray) -> complex:
    """The mean self term less the mean mutual term."""
    count, own = len(matrix), np.trace(matrix)
    return complex(own / count - (matrix.sum() - own) / max(count * (count - 1), 1))


def _named_apart(lines: dict[str, Branch], others: dict[str, Branch]) -> dict[str, Branch]:
    """OpenDSS lets a transformer share a line's name. It then goes by its class as well."""
    branches, taken = dict(lines), {line.name.lower() for line in lines.values()}
    for key, branch in others.items():
        branches[key] = replace(branch, name=key) if branch.name.lower() in taken else branch
        taken.add(branch.name.lower())
    return branches
