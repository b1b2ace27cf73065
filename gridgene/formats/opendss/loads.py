"""The loads and generators of the circuit that OpenDSS has solved.

Growth, allocation, shapes, curves and inverter controls all move a load's power. None of them is interpreted
here: each rated power is the one that makes the load's law draw what OpenDSS found, at the voltage it found.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from opendssdirect import dss

from gridgene.formats.opendss.elements import Nodes, each, is_delta, is_set, number
from gridgene.formats.opendss.script import Script
from gridgene.network.circuit import LoadBranches, NodePair

GENERATOR_CLASSES = ("generator", "pvsystem", "storage")
# By OpenDSS's load model: the exponents of P and Q, and of both at the edge of the band.
_LOAD_LAWS = {2: (2, 2, 2), 3: (0, 2, 0), 5: (1, 1, 1), 7: (0, 2, 0)}
_CURRENT_LIMITED = "7"
_NEARLY_DEAD_PU = 0.01
_INVERTER_LIMIT_PU = 1.2  # For an inverter whose model sets no limit.
_FIXED_REACTANCE = 7  # of a load's `model`
_ADMITTANCE_MODEL = 2  # of `Set LoadModel`
_MIN_LIVE_PU = 0.1  # Below this, what a load draws says too little of its rating.
_SAME_POWER = 1e-4  # OpenDSS's tolerance: a rating that is this near to the stated one is the stated one.


@dataclass(frozen=True)
class _Law:
    """The fields are those of `LoadBranches`, with the `power` that the element states for all its phases."""

    power: complex
    exponents: tuple[float, float]
    edge_exponent: float
    low_pu: float
    low_current_pu: float


@dataclass(frozen=True)
class _Branch:
    name: str
    generator: int
    nodes: NodePair
    law: _Law
    base_voltage: float
    band_pu: tuple[float, float]
    stated: complex  # VA
    solved_volts: float
    solved: complex  # VA
    group: int  # Branches whose powers OpenDSS gives only as a sum share the number of the first.


def read_loads(nodes: Nodes, script: Script) -> tuple[LoadBranches, tuple[str, ...]]:
    """The load branches, and the generators' names."""
    branches: list[_Branch] = []
    generators: list[str] = []
    balanced = []
    for name in each("load"):
        own = _branches(nodes, script.spelling(f"load.{name}"), -1, _load_law(), len(branches))
        branches += _with_reactances(own) if dss.Loads.Model() == _FIXED_REACTANCE else own
    for kind in GENERATOR_CLASSES:
        for name in each(kind):
            first = len(branches)
            spelt = script.spelling(f"{kind}.{name}")
            own = _branches(nodes, spelt, len(generators), _generator_law(kind), first)
            if len(own) == 3 and is_set("balanced"):
                balanced.append(first + np.arange(3))
                own = [replace(branch, group=first) for branch in own]
            branches += own
            generators.append(spelt)
    stated = LoadBranches(
        nodes=np.array([one.nodes for one in branches], int).reshape(-1, 2),
        power=np.array([one.stated for one in branches], complex),
        base_voltage=np.array([one.base_voltage for one in branches], float),
        exponents=np.array([one.law.exponents for one in branches], float).reshape(-1, 2),
        edge_exponent=np.array([one.law.edge_exponent for one in branches], float),
        min_pu=np.array([one.band_pu[0] for one in branches], float),
        max_pu=np.array([one.band_pu[1] for one in branches], float),
        low_pu=np.array([one.law.low_pu for one in branches], float),
        low_current_pu=np.array([one.law.low_current_pu for one in branches], float),
        generator=np.array([one.generator for one in branches], int),
        balanced=np.array(balanced, int).reshape(-1, 3),
        names=tuple(one.name for one in branches),
    )
    return replace(stated, power=_rated_powers(stated, branches)), tuple(generators)


def _with_reactances(branches: list[_Branch]) -> list[_Branch]:
    """Each branch as its active part, and a reactance that stays one outside the band too."""
    active = [replace(one, stated=one.stated.real, solved=one.solved.real) for one in branches]
    return active + [
        replace(
            one,
            law=replace(one.law, exponents=(2, 2), edge_exponent=2),
            stated=1j * one.stated.imag,
            solved=1j * one.solved.imag,
            group=one.group + len(branches),
        )
        for one in branches
    ]


def _rated_powers(stated: LoadBranches, branches: list[_Branch]) -> np.ndarray:
    """A branch that has no supply keeps its stated power."""
    volts = np.array([one.solved_volts for one in branches], float)
    solved = np.array([one.solved for one in branches], complex)
    groups = np.array([one.group for one in branches], int)
    per_unit = volts / stated.base_voltage

    def summed(values: np.ndarray) -> np.ndarray:
        return np.bincount(groups, values)[groups]

    active, reactive = (
        summed(drawn) / np.maximum(summed(factor * per_unit**2), 1e-12)
        for drawn, factor in zip((solved.real, solved.imag), stated.admittance_factors(volts), strict=True)
    )
    rated = active + 1j * reactive
    differs = abs(rated - stated.power) > _SAME_POWER * abs(stated.power)
    return np.where(differs & (summed(per_unit) > _MIN_LIVE_PU), rated, stated.power)


def _branches(nodes: Nodes, name: str, generator: int, law: _Law, first: int) -> list[_Branch]:
    """Those of the active element. `first` is the number that the first of them will have."""
    element = dss.CktElement
    (at,) = nodes.of_active().tolist()
    phases = element.NumPhases()
    in_delta = is_delta()
    base_voltage = number("kv") * 1000 / (1 if in_delta or phases == 1 else math.sqrt(3))
    band_pu = number("vminpu"), number("vmaxpu")
    if dss.Solution.LoadModel() == _ADMITTANCE_MODEL:
        law = replace(law, exponents=(2, 2), edge_exponent=2, low_current_pu=law.low_pu)
    voltages, currents = (
        np.array(values).view(complex) for values in (element.Voltages(), element.Currents())
    )
    is_summed = in_delta and phases > 1
    found = []
    for phase in range(phases):
        other = (phase + 1) % len(at) if in_delta else -1
        volts = voltages[phase] - voltages[other]
        solved = voltages @ currents.conj() / phases if is_summed else volts * currents[phase].conjugate()
        is_closed = not element.IsOpen(1, phase + 1)
        found.append(
            _Branch(
                name,
                generator,
                (at[phase], at[other]),
                law,
                base_voltage,
                band_pu,
                stated=law.power / phases * is_closed,
                solved_volts=abs(volts),
                solved=solved * is_closed,
                group=first if is_summed else first + phase,
            )
        )
    return found


def _load_law() -> _Law:
    """That of the active load."""
    load = dss.Loads
    model = int(load.Model())
    active, reactive, edge = _LOAD_LAWS.get(model, (0.0, 0.0, 0.0))
    if model == 4:
        active = load.CVRwatts()
        reactive = load.CVRvars()
    elif model == 8:  # The exponents with the ZIP polynomial's slope at rated voltage.
        shares = load.ZipV()
        active = edge = 2 * shares[0] + shares[1]
        reactive = 2 * shares[3] + shares[4]
    level = 1 if load.Status() else dss.Solution.LoadMult()
    low = number("vlowpu")
    return _Law(complex(load.kW(), load.kvar()) * 1000 * level, (active, reactive), edge, low, low)


def _generator_law(kind: str) -> _Law:
    """It keeps the output at which it settled, and an inverter limits its current."""
    power = complex(np.array(dss.CktElement.Powers()).view(complex).sum()) * 1000
    min_pu = max(number("vminpu"), 2 * _NEARLY_DEAD_PU)
    if kind != "generator":
        low_current_pu = min(1 / min_pu, _INVERTER_LIMIT_PU)
    elif dss.Properties.Value("model") == _CURRENT_LIMITED:
        low_current_pu = 1 / min_pu
    else:
        low_current_pu = _NEARLY_DEAD_PU / min_pu**2
    return _Law(power, (0, 0), 0, _NEARLY_DEAD_PU, low_current_pu)
