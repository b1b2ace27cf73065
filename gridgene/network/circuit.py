"""A network conductor by conductor, as plain arrays in volts, amperes, ohms and siemens.

A node is one conductor at one bus. `EARTH` stands for earth and for a conductor that is not there. Where an
array has an axis of conductors, the first three are phases A, B and C. Bus and branch tables give a circuit
of one conductor: phase A of a balanced network.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gridgene.archive import stored_as
from gridgene.phasors import PHASES

EARTH = -1
NodePair = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Lines:
    """Lines and switches, open or closed. Each is the network's branch of the same name."""

    names: tuple[str, ...]
    nodes: np.ndarray  # (lines, 2 ends, conductors)
    impedance: np.ndarray  # (lines, conductors, conductors); zero for a conductor that is not there
    shunt: np.ndarray  # the same shape: the admittance at each end
    ratio: np.ndarray | None = None  # (lines,) of an ideal transformer at the first end; only tables have any
    partly_open: tuple[str, ...] = ()  # lines that are open on some phases, whose conductors are left out


@dataclass(frozen=True, eq=False)
class Sources:
    """Voltages behind impedances. The first feeds the network's first bus."""

    nodes: np.ndarray  # (sources, 3)
    voltage: np.ndarray  # (sources, 3)
    impedance: np.ndarray  # (sources, 3, 3)


@dataclass(frozen=True, eq=False)
class Equipment:
    """Transformers, capacitors and reactors, as entries of the admittance matrix."""

    rows: np.ndarray
    columns: np.ndarray
    admittance: np.ndarray
    regulator: np.ndarray  # (entries,) index into `Circuit.regulators`, or -1
    tapped_ends: np.ndarray  # (entries,) how many of its row and column lie on a regulator's tapped winding


@dataclass(frozen=True, eq=False)
class LoadBranches:
    """Loads and generators, an entry for each phase winding.

    At u per unit of `base_voltage`, between `min_pu` and `max_pu`, a branch draws P·u^a + jQ·u^b, with
    (a, b) its `exponents`. Above that band it is an impedance. Below, its current falls in a straight line
    to `low_current_pu` at `low_pu`, and from there it is an impedance. Both start from a power of
    u^`edge_exponent` at the band's edge. These are OpenDSS's load and generator laws.
    """

    nodes: np.ndarray  # (branches, 2)
    power: np.ndarray  # complex VA drawn at the base voltage: negative for a generator
    base_voltage: np.ndarray
    exponents: np.ndarray  # (branches, 2)
    edge_exponent: np.ndarray
    min_pu: np.ndarray = field(metadata=stored_as("least_pu"))
    max_pu: np.ndarray = field(metadata=stored_as("most_pu"))
    low_pu: np.ndarray
    low_current_pu: np.ndarray
    generator: np.ndarray  # index into `Circuit.generators`, or -1 for a load
    balanced: np.ndarray  # (inverters, 3) the branches of each one that follows the positive sequence alone
    names: tuple[str, ...] = ()  # of each branch's load or generator; none in a model that 0.2.0 stored

    @cached_property
    def jumps(self) -> np.ndarray:
        """(branches,) whether what each draws jumps at the edges of its band."""
        return (self.exponents != self.edge_exponent[:, None]).any(axis=1)

    def admittance_factors(self, volts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each branch's conductance and susceptance over the rated ones, in the precision of `volts`.

        Args:
            volts: (..., branches) the magnitude of the voltage across each.
        """
        precision = volts.dtype
        per_unit = volts * (1 / self.base_voltage).astype(precision)
        np.maximum(per_unit, np.maximum(self.low_pu, 1e-6).astype(precision), out=per_unit)
        held = np.maximum(per_unit, self.min_pu.astype(precision))
        np.minimum(held, self.max_pu.astype(precision), out=held)
        logarithm = np.log(held)
        outside = active = reactive = np.exp((self.edge_exponent - 2).astype(precision) * logarithm)
        if self.jumps.any():
            is_inside = per_unit == held
            powers = (self.exponents.T - 2).astype(precision)
            active, reactive = (np.where(is_inside, np.exp(power * logarithm), outside) for power in powers)
        is_below = per_unit < held
        if not is_below.any():
            return active, reactive
        way_up = per_unit - self.low_pu.astype(precision)
        way_up /= np.maximum(self.min_pu - self.low_pu, 1e-6).astype(precision)
        low_current = self.low_current_pu.astype(precision)
        falling = (low_current + (outside * held - low_current) * way_up) / per_unit
        return np.where(is_below, falling, active), np.where(is_below, falling, reactive)


@dataclass(frozen=True)
class Winding:
    coils: tuple[NodePair, ...]  # one for each phase
    rated_volts: float  # across a coil
    tap: float = 1.0  # per unit of the rated turns

    @property
    def nodes(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(node for coil in self.coils for node in coil if node != EARTH))


@dataclass(frozen=True)
class Transformer:
    """The first winding is the primary. A centre-tapped one has a winding for each half of its secondary."""

    name: str
    windings: tuple[Winding, ...]
    kva: float
    entries: tuple[int, int]  # its part of `Equipment`, from the first up to the second


@dataclass(frozen=True)
class Capacitor:
    """A shunt bank. The steps that are in service are part of `Equipment`."""

    name: str
    units: tuple[NodePair, ...]  # one for each phase
    kvar: float  # of each unit with every step in service, at the rated voltage
    rated_volts: float  # across a unit
    in_service: float = 1.0  # the share of that kvar which is switched on
    is_controlled: bool = False  # a control switches it


@dataclass(frozen=True)
class RegulatorControl:
    """It holds |V ÷ `pt_ratio` − (R + jX)·I ÷ `ct_amps`| within half of `band_volts` of `set_volts`."""

    set_volts: float
    band_volts: float
    pt_ratio: float
    ct_amps: float
    r_volts: float  # line-drop compensation, at the CT's rated current
    x_volts: float
    sensed: NodePair  # V is across these nodes
    coil: int = 0  # I leaves the regulated winding by this coil's first node
    delay_s: float = 15.0  # of several controls that are out of their bands, the quickest acts first


@dataclass(frozen=True)
class Regulator:
    """One tap changer: a single-phase unit, or a ganged three-phase one. It is named as its transformer."""

    name: str
    transformer: int  # index into `Circuit.transformers`
    input: Winding
    output: Winding  # the regulated one
    tap: float  # per unit, of the tapped winding
    step: float  # per unit
    min_tap: float
    max_tap: float
    control: RegulatorControl
    taps_output: bool = True  # otherwise the taps are on the input, and a higher one lowers the voltage

    @property
    def position(self) -> int:
        """In steps from neutral."""
        return round((self.tap - 1) / self.step)


@dataclass(frozen=True, eq=False)
class Circuit:
    """Regulator taps and capacitor steps are those at which the model's own power flow settled.

    A model that 0.2.0 stored has its transformers, capacitors and regulators in `equipment`, but not by name.
    """

    frequency_hz: float
    node_bus: np.ndarray  # (nodes,) index into the network's buses
    node_phase: np.ndarray  # (nodes,) 0 to 2 for A to C; higher for a neutral
    lines: Lines
    sources: Sources
    equipment: Equipment
    loads: LoadBranches = field(metadata=stored_as("legs"))
    generators: tuple[str, ...]
    transformers: tuple[Transformer, ...] = ()  # those of regulators too
    capacitors: tuple[Capacitor, ...] = ()
    regulators: tuple[Regulator, ...] = ()

    @property
    def load_bus(self) -> np.ndarray:
        return self.node_bus[self.loads.nodes.max(axis=1)]

    @property
    def power_share(self) -> float:
        """How much of the network's power flows in this circuit: a third if it has one conductor."""
        return 1 / 3 if self.sources.nodes[0, 1] == EARTH else 1.0

    def phases_of(self, nodes: np.ndarray | tuple) -> str:
        """The letters of the phases among `nodes`, such as "AC"."""
        present = {int(self.node_phase[node]) for node in np.ravel(nodes) if node != EARTH}
        return "".join(letter for phase, letter in enumerate(PHASES) if phase in present)
