"""The sections that a set of meters cannot tell apart."""

from collections import defaultdict

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gridgene.network.circuit import EARTH
from gridgene.network.topology import Tree, other_end
from gridgene.simulation.disturbances import Feeder

_OVERLAP = 0.25  # of the shorter section's reactance


def indistinguishable(feeder: Feeder) -> tuple[tuple[str, ...], ...]:
    """Groups of sections on which a fault can give the meters the same voltages.

    Where no meter lies beyond a section, the meters see only the bus at which the fault current leaves the
    metered part of the feeder, and the reactance from there. Sections that share that bus, a phase and a
    stretch of that reactance look alike.
    """
    tree = Tree(feeder.network)
    names = feeder.sections.names
    lines = feeder.circuit.lines
    pairs = []
    for phase in range(3):
        metered = {
            m.bus for m, node in zip(feeder.meters, feeder.nodes[:, phase], strict=True) if node != EARTH
        }
        reactances = dict(zip(lines.names, lines.impedance[:, phase, phase].imag.tolist(), strict=True))
        beyond = _beyond_meters(tree, metered, reactances)
        stretches = defaultdict(list)
        for section in np.flatnonzero(feeder.sections.permits[:, 1 + phase]):
            if (far := tree.ends(names[section])[1]) in beyond:
                junction, reach = beyond[far]
                stretches[junction].append((section, reach - reactances[names[section]], reach))
        for group in stretches.values():
            sections, start, end = map(np.array, zip(*group, strict=True))
            shared = np.minimum.outer(end, end) - np.maximum.outer(start, start)
            pairs.append(
                sections[np.argwhere(shared > _OVERLAP * np.minimum.outer(end - start, end - start))]
            )
    one, other = np.vstack([np.zeros((0, 2), int), *pairs]).T
    alike = sparse.coo_array((np.ones(len(one)), (one, other)), (len(names),) * 2)
    groups = defaultdict(list)
    for name, label in zip(names, connected_components(alike, directed=False)[1], strict=True):
        groups[label].append(name)
    return tuple(tuple(group) for group in groups.values() if len(group) > 1)


def _beyond_meters(
    tree: Tree, metered: set[str], reactances: dict[str, float]
) -> dict[str, tuple[str, float]]:
    """Each bus with no meter at or beyond it: where its way leaves the others', and the reactance since."""
    watched = set(metered)
    for bus in reversed(tree.order[1:]):
        if bus in watched:
            watched.add(other_end(tree.feeding[bus], bus))
    beyond: dict[str, tuple[str, float]] = {}
    for bus in tree.order[1:]:
        if bus not in watched:
            near = other_end(tree.feeding[bus], bus)
            junction, reactance = beyond.get(near, (near, 0.0))
            beyond[bus] = junction, reactance + reactances.get(tree.feeding[bus].name, 0)
    return beyond
