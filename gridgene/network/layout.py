"""Where to draw each bus of a one-line diagram."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from gridgene.network.model import PRIMARY_KV, Bus, Network
from gridgene.network.topology import other_end, walk

Point = tuple[float, float]

_MESHED_SHARE = 0.2  # With more loops per bus than this, a trunk with laterals is a tangle.
_MAX_MESHED_BUSES = 500  # The meshed layout compares every pair of buses.
_MIN_ASPECT = 2  # Screens are wide.
_ROW_HEIGHT = 1.5  # Room for a label between two rows, in steps from one bus to the next.


def positions(network: Network) -> dict[str, Point]:
    """Each bus's (x, y), with y upward, to be joined by straight lines.

    The network's own coordinates serve where it has them. Otherwise the drawing is wide, with the
    source toward the left and neighbours about one unit apart or more.
    """
    given = own_coordinates(network)
    count = len(network.buses)
    if not count:
        return {}
    if given:
        points = _fill_in(network, given)
    elif _loops(network) > _MESHED_SHARE * count and count <= _MAX_MESHED_BUSES:
        points = _widen(_mesh(network))
    else:
        points = _widen(_Rows(network).points)
    return {bus.name: (float(x), float(y)) for bus, (x, y) in zip(network.buses, points, strict=True)}


def is_secondary(bus: Bus) -> bool:
    return 0 < bus.base_kv < PRIMARY_KV


def own_coordinates(network: Network) -> dict[str, Point]:
    """Those that the model gives, or none if they would place too few of its primary buses.

    Exports write (0, 0) for a bus that they have no place for, so that counts only if others lie near it.
    """
    given = {bus.name: (bus.x, bus.y) for bus in network.buses if bus.x is not None and bus.y is not None}
    if others := {name: point for name, point in given.items() if point != (0, 0)}:
        points = np.array(list(others.values()))
        if np.hypot(*points.T).min() > np.hypot(*np.ptp(points, axis=0)) > 0:
            given = others
    primary = [bus for bus in network.buses if not is_secondary(bus)]
    needed = len(primary) if len(primary) > 1 else len(network.buses)
    return given if 2 * len(set(given.values())) > needed else {}


def _widen(points: np.ndarray) -> np.ndarray:
    width, height = np.ptp(points, axis=0)
    return points * (max(1, _MIN_ASPECT * height / width) if width else 1, 1)


def _pairs(network: Network) -> list[tuple[int, int]]:
    """Buses that closed branches join, once each: parallel branches draw as one line."""
    index = network.bus_index
    ends = ((index[b.from_bus], index[b.to_bus]) for b in network.branches if b.closed)
    return sorted({(min(pair), max(pair)) for pair in ends if pair[0] != pair[1]})


def _loops(network: Network) -> int:
    return len(_pairs(network)) - len(network.buses) + 1


def _spanning_tree(network: Network, roots: list[int]) -> dict[int, int]:
    """Each other bus's parent, parents first. An open switch serves only where nothing closed does.

    An island hangs from the first root.
    """
    index = network.bus_index
    reached = walk(network, [network.buses[root].name for root in roots], everywhere=True)
    return {
        index[bus]: index[other_end(branch, bus)] if branch else roots[0]
        for bus, branch in list(reached.items())[len(roots) :]
    }


def _fill_in(network: Network, given: dict[str, Point]) -> np.ndarray:
    """A bus without coordinates stands beside its neighbour."""
    points = np.array([given.get(bus.name, (np.nan, np.nan)) for bus in network.buses])
    step = np.nanmax(np.nanmax(points, axis=0) - np.nanmin(points, axis=0)) / len(given) ** 0.5 / 8
    placed_around: Counter[int] = Counter()
    for bus, parent in _spanning_tree(network, [network.bus_index[name] for name in given]).items():
        angle = 1 + 2.4 * placed_around[parent]  # The golden angle never repeats a direction.
        placed_around[parent] += 1
        points[bus] = points[parent] + (step or 1) * np.array([np.cos(angle), np.sin(angle)])
    return points


@dataclass
class _Side:
    """The rows above or below the trunk."""

    sign: int
    skyline: np.ndarray  # the farthest row in use, by column


class _Rows:
    """The longest run from the source is the trunk, and each lateral takes the nearest free row.

    Laterals are placed from the far end back to the source, so that no two lines cross.
    """

    def __init__(self, network: Network) -> None:
        count = len(network.buses)
        self.points = np.zeros((count, 2))
        self._children: list[list[int]] = [[] for _ in range(count)]
        self._reach = [1] * count  # buses in the longest run that starts here
        for bus, parent in reversed(_spanning_tree(network, [0]).items()):
            self._children[parent].append(bus)
            self._reach[parent] = max(self._reach[parent], self._reach[bus] + 1)
        for children in self._children:
            children.sort(key=lambda bus: (self._reach[bus], -bus))
        sides = [_Side(sign, np.zeros(self._reach[0], int)) for sign in (1, -1)]
        self._place_run(0, column=0, y=0, sides=sides)

    def _place_run(self, first: int, column: int, y: float, sides: list[_Side]) -> None:
        run = [first]
        while self._children[run[-1]]:
            run.append(self._children[run[-1]][-1])
        for place, bus in reversed(list(enumerate(run, column))):
            self.points[bus] = place, y
            self._place_laterals(self._children[bus][:-1], place, sides)

    def _place_laterals(self, laterals: list[int], column: int, sides: list[_Side]) -> None:
        on_side: dict[int, list[int]] = {side.sign: [] for side in sides}
        for lateral in laterals:
            columns = slice(column, column + self._reach[lateral])
            side = min(sides, key=lambda side: side.skyline[columns].max())
            row = side.skyline[columns].max() + 1
            side.skyline[columns] = row
            self._place_run(lateral, column, side.sign * row * _ROW_HEIGHT, [side])
            on_side[side.sign].append(lateral)
        for siblings in on_side.values():  # Fan out, or the line to the farthest would pass through the rest.
            self.points[siblings, 0] += np.arange(len(siblings))[::-1] * 0.8 / max(len(siblings), 1)


def _mesh(network: Network) -> np.ndarray:
    """Distances on the page follow distances in branches (stress majorisation), the long way across."""
    from scipy.sparse.csgraph import shortest_path
    from scipy.spatial.distance import cdist

    count = len(network.buses)
    joined = np.zeros((count, count))
    for one, other in [*_pairs(network), *_spanning_tree(network, [0]).items()]:
        joined[one, other] = 1
    hops = shortest_path(joined, directed=False)
    centring = np.eye(count) - 1 / count
    sizes, axes = np.linalg.eigh(-centring @ hops**2 @ centring / 2)
    points = axes[:, :-3:-1] * np.sqrt(np.abs(sizes[:-3:-1]))
    points += np.random.default_rng(0).normal(0, 0.01, points.shape)  # Twins would never part.
    weights = np.divide(1, hops**2, out=np.zeros_like(hops), where=hops > 0)
    spread = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights, hermitian=True)
    for _ in range(100):
        pull = weights * hops / np.maximum(cdist(points, points), 1e-9)
        points = spread @ (pull.sum(axis=1)[:, None] * points - pull @ points)
    points -= points.mean(axis=0)
    points = points @ np.linalg.svd(points, full_matrices=False)[2].T
    return (points - points[0]) * np.where(points[0] > 0, -1, 1)
