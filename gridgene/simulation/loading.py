"""The loads and generators with which a network is simulated as a balanced one."""

from dataclasses import replace
from itertools import cycle

import numpy as np

from gridgene.errors import InputError
from gridgene.network.model import BASE_MVA, Bus, Drive, Network, Peak
from gridgene.network.solver import Solver
from gridgene.network.topology import Tree

_SOURCE_PU = 1.02
_PEAK_DROP_PU = 0.05  # what planners usually allow along a feeder
_REACTIVE_SHARE = 0.4  # a power factor of 0.93
_GENERATION_SHARE = 0.25  # of the peak load


def peak_loads_pu(network: Network) -> np.ndarray:
    """(buses,) complex power drawn."""
    return np.array([complex(bus.peak.load_mw, bus.peak.load_mvar) for bus in network.buses]) / BASE_MVA


def peak_mw(network: Network) -> float:
    return sum(abs(bus.peak.load_mw) for bus in network.buses)


def loaded_tables(network: Network) -> Network:
    """The network's buses and branches, with a `Peak` at each bus.

    Those that the buses state are kept. Otherwise they are a feeder model's own, with each bus's phases taken
    together, or else plausible ones. Generators are then wind and sun by turns.
    """
    fed = set(Tree(network).order[1:])
    if not fed:
        raise InputError("no closed branch leaves the source, which is the network's first bus")
    if peak_mw(network):
        return replace(network, three_phase=None)
    network = _modelled(network) if network.three_phase else replace(network, source_pu=_SOURCE_PU)
    if not peak_mw(network):
        network = _with_plausible_loads(network, [bus for bus in network.buses if bus.name in fed])
    sites = [bus for bus in network.buses if bus.generator and bus.name in fed]
    usual_mw = _GENERATION_SHARE * peak_mw(network) / max(len(sites), 2)
    plants = {
        bus.name: replace(bus.peak, output_mw=bus.peak.output_mw or usual_mw, drive=drive)
        for bus, drive in zip(sites, cycle((Drive.WIND, Drive.SUN)))
    }
    return _with_peaks(network, plants)


def _with_peaks(network: Network, peaks: dict[str, Peak]) -> Network:
    buses = tuple(replace(bus, peak=peaks.get(bus.name, bus.peak)) for bus in network.buses)
    return replace(network, buses=buses)


def _modelled(network: Network) -> Network:
    circuit = network.circuit
    drawn_mva = np.zeros((len(network.buses), 2), complex)
    is_generator = (circuit.loads.generator >= 0).astype(int)
    np.add.at(drawn_mva, (circuit.load_bus, is_generator), circuit.loads.power / 1e6)
    peaks = {
        bus: Peak(load.real, load.imag, -plant.real)
        for bus, (load, plant) in zip(network.bus_index, drawn_mva.tolist(), strict=True)
    }
    source_kv = float(abs(circuit.sources.voltage[0]).max()) * 3**0.5 / 1000
    tables = replace(network, three_phase=None, source_pu=source_kv / network.buses[0].base_kv)
    return _with_peaks(tables, peaks)


def _with_plausible_loads(network: Network, fed: list[Bus]) -> Network:
    """Of mixed sizes, and together as much as drops the voltage by `_PEAK_DROP_PU`."""
    loaded = [bus for bus in fed if bus.has_load] or fed
    sizes_mw = np.random.default_rng(0).lognormal(0, 0.5, len(loaded))

    def scaled(scale: float) -> Network:
        peaks = {
            bus.name: replace(bus.peak, load_mw=size, load_mvar=_REACTIVE_SHARE * size)
            for bus, size in zip(loaded, (scale * sizes_mw).tolist(), strict=True)
        }
        return _with_peaks(network, peaks)

    solver = Solver(network, model_loads=False)
    drop_pu = abs(peak_drops(solver, peak_loads_pu(scaled(1))) / solver.base_voltage).max()
    return scaled(_PEAK_DROP_PU / drop_pu)


def peak_drops(solver: Solver, loads_pu: np.ndarray) -> np.ndarray:
    """(nodes + 1,) volts that loads, (buses,), drop on a circuit of one conductor, to first order."""
    amperes = np.append(loads_pu, 0).conj() * BASE_MVA * 1e6 / 3 / solver.base_voltage
    return solver.respond(amperes[None])[0]
