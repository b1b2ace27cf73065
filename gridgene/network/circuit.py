"""A feeder conductor by conductor, as plain arrays in volts, amperes, ohms and siemens.

A node is one conductor at one bus. `EARTH` stands for earth and for a conductor that is not there. Where an
array has an axis of conductors, the first three are phases A, B and C.
"""

from dataclasses import dataclass

import numpy as np

EARTH = -1


@dataclass(frozen=True, eq=False)
class Lines:
    """Lines and switches, open or closed. Each is the network's branch of the same name."""

    names: tuple[str, ...]
    nodes: np.ndarray  # (lines, 2 ends, conductors)
    impedance: np.ndarray  # (lines, conductors, conductors); zero for a conductor that is not there
    shunt: np.ndarray  # the same shape: the admittance at each end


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
    regulator: np.ndarray  # (entries,) which voltage regulator an entry belongs to, or -1
    tapped_ends: np.ndarray  # (entries,) how many of its row and column lie on a regulator's tapped winding


@dataclass(frozen=True, eq=False)
class Legs:
    """Loads and generators, an entry for each phase winding.

    At u per unit of `base_voltage`, between `least_pu` and `most_pu`, a leg draws P·u^a + jQ·u^b, with
    (a, b) its `exponents`. Above that band it is an impedance. Below, its current falls in a straight line
    to `low_current_pu` at `low_pu`, and from there it is an impedance. Both start from a power of
    u^`edge_exponent` at the band's edge. These are OpenDSS's load and generator laws.
    """

    nodes: np.ndarray  # (legs, 2)
    power: np.ndarray  # complex VA drawn at the base voltage: negative for a generator
    base_voltage: np.ndarray
    exponents: np.ndarray  # (legs, 2)
    edge_exponent: np.ndarray
    least_pu: np.ndarray
    most_pu: np.ndarray
    low_pu: np.ndarray
    low_current_pu: np.ndarray
    generator: np.ndarray  # index into `Circuit.generators`, or -1 for a load
    balanced: np.ndarray  # (inverters, 3) the legs of each one that follows the positive sequence alone


@dataclass(frozen=True, eq=False)
class Circuit:
    """Regulator taps and capacitor steps are those at which the model's own power flow settled."""

    frequency_hz: float
    node_bus: np.ndarray  # (nodes,) index into the network's buses
    node_phase: np.ndarray  # (nodes,) 0 to 2 for A to C; higher for a neutral
    lines: Lines
    sources: Sources
    equipment: Equipment
    legs: Legs
    generators: tuple[str, ...]

    @property
    def leg_bus(self) -> np.ndarray:
        return self.node_bus[self.legs.nodes.max(axis=1)]
