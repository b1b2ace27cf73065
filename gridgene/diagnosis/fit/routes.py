"""Where a feeder's sections lie: how far out, behind which meters, and how likely to fault."""

from collections import defaultdict

import numpy as np

from gridgene.network.model import BASE_MVA
from gridgene.network.topology import Tree, other_end
from gridgene.simulation.disturbances import Feeder
from gridgene.simulation.probes import ABSENT

# How often each type occurs on a three-phase line: most faults are of one phase to earth.
_TYPE_SHARES = np.array([0, *[0.23] * 3, *[0.05] * 3, *[0.04] * 3, 0.04])


class Routes:
    """Arrays have a row for each of the feeder's sections.

    Attributes:
        ends_km: (sections, 2) from the substation to the line's first and second bus; NaN if unknown.
        ends_ohm: (sections, 2, 3) the same for each phase's own reactance, as seen from the head.
        length_km: Each section's, or all ones if any is unknown.
        prior: (sections, types) in proportion to how often each has a fault of that type.
        behind: (meters, sections) whether a fault there draws its current through the meter's line.
        onward: (meters,) 1 if a meter's current runs away from the source, and −1 if towards it.
        line_indices: By name, each line's index into the circuit's lines.
        head: The bus from which the feeder leaves.
    """

    def __init__(self, feeder: Feeder) -> None:
        self.tree = Tree(feeder.network)
        self.names = feeder.sections.names
        self.line_indices = {name: at for at, name in enumerate(feeder.circuit.lines.names)}
        self.head = min((self.tree.ends(name)[0] for name in self.names), key=self.tree.rank)
        self._children = defaultdict(list)
        for bus in self.tree.order[1:]:
            self._children[other_end(self.tree.feeding[bus], bus)].append(bus)
        branches = [self.tree.branches[name] for name in self.names]
        lengths = np.array([branch.length_km for branch in branches], float)
        near_km = np.array(
            [self.tree.distances_km.get(self.tree.ends(name)[0], np.nan) for name in self.names]
        )
        is_turned = np.array([self.tree.ends(one.name)[0] != one.from_bus for one in branches])
        self.ends_km = near_km[:, None] + lengths[:, None] * np.column_stack([is_turned, ~is_turned])
        self.length_km = lengths if (lengths > 0).all() else np.ones(len(lengths))
        self.ends_ohm = self._reactances(feeder)
        permits = feeder.sections.permits
        self.prior = permits * _TYPE_SHARES * (self.length_km / (permits @ _TYPE_SHARES))[:, None]
        self.behind = np.zeros((len(feeder.meters), len(self.names)), bool)
        self.onward = np.ones(len(feeder.meters))
        for at in np.flatnonzero(feeder.probes.line != ABSENT):
            line = feeder.circuit.lines.names[feeder.probes.line[at]]
            is_onward = self.tree.ends(line)[0] == feeder.meters[at].bus
            self.onward[at] = 1 if is_onward else -1
            self.behind[at] = self.beyond(line) & (is_onward | (np.array(self.names) != line))

    def _reactances(self, feeder: Feeder) -> np.ndarray:
        lines = feeder.circuit.lines
        own = dict(zip(lines.names, np.einsum("lpp->lp", lines.impedance[:, :3, :3]).imag, strict=True))
        base_kv = {bus.name: bus.base_kv for bus in feeder.network.buses}
        ohms = {self.head: np.zeros(3)}
        for bus in self.tree.order[self.tree.rank(self.head) + 1 :]:
            branch = self.tree.feeding[bus]
            ohm = own.get(branch.name, branch.x_pu * base_kv[bus] ** 2 / BASE_MVA)
            ohms[bus] = (
                ohms.get(other_end(branch, bus), np.zeros(3)) + ohm * (base_kv[self.head] / base_kv[bus]) ** 2
            )
        branches = (self.tree.branches[name] for name in self.names)
        return np.array(
            [[ohms.get(bus, np.zeros(3)) for bus in (one.from_bus, one.to_bus)] for one in branches]
        )

    def buses_beyond(self, branch: str) -> list[str]:
        """Those that the branch feeds: none if it is open, or closes a loop."""
        far = self.tree.ends(branch)[1]
        buses = [far] if self.tree.feeding.get(far) is self.tree.branches[branch] else []
        for bus in buses:
            buses += self._children[bus]
        return buses

    def beyond(self, branch: str) -> np.ndarray:
        """(sections,) which are this branch, or are fed through it."""
        buses = set(self.buses_beyond(branch))
        return np.array([name == branch or self.tree.ends(name)[0] in buses for name in self.names])
