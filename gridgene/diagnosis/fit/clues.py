"""How likely each section is, given which devices operated and which meters went dark."""

import numpy as np

from gridgene.diagnosis.fit.routes import Routes
from gridgene.diagnosis.results import Clues
from gridgene.formats.names import Names
from gridgene.network.model import Branch, Network
from gridgene.network.topology import Tree

# What is left of a section's likelihood if a clue speaks against it. Reports and models are sometimes wrong.
_OUTSIDE = 0.002
_BEHIND_INTACT = 0.1  # A recloser's fast trip saves the fuse of a temporary fault.


def device_branches(network: Network, names: tuple[str, ...], field: str) -> list[str]:
    """The branch of each device. One that the model lacks may be named by its line."""
    if not names:
        return []
    branches = network.branches_by_device
    return [branches[name] for name in Names(branches, "device or line").require_all(names, field)]


def support(routes: Routes, network: Network, clues: Clues) -> np.ndarray:
    """(sections,) from 1 down. Raises `InputError` for a name that the network lacks."""
    network = network.with_devices(clues.devices)
    result = np.ones(len(routes.names))
    for branch in device_branches(network, clues.operated, "operated"):
        result *= np.where(routes.beyond(branch), 1, _OUTSIDE)
    for branch in device_branches(network, clues.not_operated, "not_operated"):
        protected = routes.beyond(branch)
        inside = set(routes.buses_beyond(branch))
        for device in network.devices:
            if device.branch != branch and routes.tree.ends(device.branch)[0] in inside:
                protected &= ~routes.beyond(device.branch)
        result *= np.where(protected, _BEHIND_INTACT, 1)
    if clues.dark_buses:
        buses = Names(network.bus_index, "bus").require_all(clues.dark_buses, "dark")
        if opened := _opened_for(routes.tree, network, buses):
            result *= np.where(routes.beyond(opened.name), 1, _OUTSIDE)
    return result


def _opened_for(tree: Tree, network: Network, dark: list[str]) -> Branch | None:
    """The nearest device that feeds all the dark buses. In a model with no fuses, each lateral has one."""
    ways = [tree.upstream(bus) for bus in dark]
    shared = set.intersection(*({branch.name for branch in way} for way in ways))
    way = [branch for branch in ways[0] if branch.name in shared]
    protected = {device.branch for device in network.devices}
    has_fuses = any(device.kind == "fuse" for device in network.devices)
    assert network.circuit
    phases = np.bincount(network.circuit.node_bus, network.circuit.node_phase < 3, len(network.buses))
    for branch in way:
        near, far = (phases[network.bus_index[bus]] for bus in tree.ends(branch.name))
        is_lateral = near == 3 > far and not (has_fuses or branch.is_transformer)
        if branch.name in protected or branch.breaker or is_lateral:
            return branch
    return None
