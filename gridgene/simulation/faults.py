"""Where a feeder can fault, and what a fault connects."""

from dataclasses import dataclass

import numpy as np

from gridgene.errors import InputError
from gridgene.network.model import PRIMARY_KV, Network
from gridgene.network.solver import Solver, circuit_of
from gridgene.phasors import FaultType

TYPES = tuple(FaultType)
"""Arrays hold a fault type as its index here, so 0 is no fault."""
FAULTED = np.array([[phase in kind.phases for phase in range(3)] for kind in TYPES])
GROUNDED = np.array([kind.grounded for kind in TYPES])


@dataclass(frozen=True, eq=False)
class Sections:
    """The energised lines, other than switches and, where there is a primary, low-voltage services."""

    names: tuple[str, ...]
    line: np.ndarray  # index into the circuit's lines
    permits: np.ndarray  # (sections, types) whether it has the phases that a type needs


def find_sections(network: Network, solver: Solver) -> Sections:
    lines = circuit_of(network).lines
    branches = {branch.name for branch in network.branches if not branch.is_switch}
    live = solver.energised[lines.nodes[:, :, :3]].all(axis=1) & solver.closed[:, None]
    usable = live.any(axis=1) & np.array([name in branches for name in lines.names])
    primary = solver.base_voltage[lines.nodes.max(axis=(1, 2))] * 3**0.5 >= PRIMARY_KV * 1000
    (chosen,) = np.nonzero(usable & primary if (usable & primary).any() else usable)
    if not len(chosen):
        raise InputError("no line of the network is energised; check the switches")
    permits = (live[chosen, None] >= FAULTED).all(axis=2) & FAULTED.any(axis=1)
    return Sections(tuple(lines.names[line] for line in chosen), chosen, permits)


def fault_admittance(types: np.ndarray, legs_ohm: np.ndarray, earth_ohm: np.ndarray) -> np.ndarray:
    """(events, 3, 3) for a star of `legs_ohm`, (events, 3), earthed through `earth_ohm` unless infinite."""
    legs = FAULTED[types] / legs_ohm
    earth = 1 / np.maximum(earth_ohm, 1e-12)
    total = np.maximum(legs.sum(axis=1) + earth, 1e-30)[:, None, None]
    return (legs[:, :, None] * (np.eye(3) - legs[:, None] / total)).astype(complex)
