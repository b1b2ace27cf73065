"""Bus and branch tables as a circuit of one conductor: phase A of a balanced network."""

import numpy as np

from gridgene.network.circuit import EARTH, Circuit, Equipment, Lines, LoadBranches, Sources
from gridgene.network.model import BASE_MVA, Network

# Tables allow ideal switches and have an ideal source, whose admittances would be infinite.
_SWITCH_PU = 1e-6
_SOURCE_PU = 1e-8
_FREQUENCY_HZ = 60.0  # Tables give reactances, so nothing depends on it.
_CONSTANT_POWER_BAND_PU = (0.5, 1.5)


def balanced_circuit(network: Network) -> Circuit:
    """Node n is bus n, and line n is branch n. A transformer is a line with a ratio, as in MATPOWER."""
    base_kv = np.array([bus.base_kv for bus in network.buses], float)
    base_volts = base_kv * 1000 / 3**0.5
    base_ohm = base_kv**2 / BASE_MVA
    source = Sources(
        np.array([[0, EARTH, EARTH]]),
        np.array([[network.source_pu * base_volts[0], 0, 0]], complex),
        _phase_a(1j * _SOURCE_PU * base_ohm[:1]),
    )
    susceptance = np.array([bus.shunt_b_pu for bus in network.buses]) / base_ohm
    (shunted,) = np.nonzero(susceptance)
    untapped = np.zeros_like(shunted)
    shunts = Equipment(shunted, shunted, 1j * susceptance[shunted], untapped - 1, untapped)
    loads, generators = _loads(network, base_volts)
    nodes = np.arange(len(base_kv))
    lines = _lines(network, base_kv)
    return Circuit(_FREQUENCY_HZ, nodes, np.zeros_like(nodes), lines, source, shunts, loads, generators)


def _phase_a(values: np.ndarray) -> np.ndarray:
    matrices = np.zeros((len(values), 3, 3), complex)
    matrices[:, 0, 0] = values
    return matrices


def _lines(network: Network, base_kv: np.ndarray) -> Lines:
    branches = network.branches
    nodes = np.full((len(branches), 2, 3), EARTH)
    nodes[:, 0, 0] = [network.bus_index[branch.from_bus] for branch in branches]
    nodes[:, 1, 0] = [network.bus_index[branch.to_bus] for branch in branches]
    from_kv, to_kv = base_kv[nodes[:, :, 0].T]
    base_ohm = to_kv**2 / BASE_MVA
    impedance_pu = np.array([complex(branch.r_pu, branch.x_pu) for branch in branches], complex)
    impedance_pu[abs(impedance_pu) < _SWITCH_PU] = _SWITCH_PU
    return Lines(
        tuple(branch.name for branch in branches),
        nodes,
        _phase_a(impedance_pu * base_ohm),
        _phase_a(0.5j * np.array([branch.b_pu for branch in branches]) / base_ohm),
        np.array([branch.tap for branch in branches]) * from_kv / to_kv,
    )


def _loads(network: Network, base_volts: np.ndarray) -> tuple[LoadBranches, tuple[str, ...]]:
    """Constant powers, at the buses that state any."""
    peaks = [bus.peak for bus in network.buses]
    loads_mva = np.array([complex(peak.load_mw, peak.load_mvar) for peak in peaks], complex)
    outputs_mva = np.array([complex(peak.output_mw, peak.output_mvar) for peak in peaks], complex)
    loads = np.flatnonzero(loads_mva)
    plants = np.flatnonzero(outputs_mva)
    nodes = np.column_stack([np.concatenate([loads, plants]), np.full(len(loads) + len(plants), EARTH)])
    generators = tuple(network.buses[bus].generator for bus in plants)
    count = len(nodes)
    low, high = (np.full(count, edge) for edge in _CONSTANT_POWER_BAND_PU)
    branches = LoadBranches(
        nodes,
        power=np.concatenate([loads_mva[loads], -outputs_mva[plants]]) * 1e6 / 3,
        base_voltage=base_volts[nodes[:, 0]],
        exponents=np.zeros((count, 2)),
        edge_exponent=np.zeros(count),
        min_pu=low,
        max_pu=high,
        low_pu=low / 2,
        low_current_pu=low / 2,
        generator=np.maximum(np.arange(count) - len(loads), -1),
        balanced=np.zeros((0, 3), int),
        names=tuple(network.buses[bus].name for bus in loads) + generators,
    )
    return branches, generators
