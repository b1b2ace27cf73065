"""The way from the source to each bus, through closed branches."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from math import isnan, nan

from gridgene.network.model import Branch, Device, Network


@dataclass(frozen=True)
class Place:
    """Where a crew should go. A field is None where the model does not say."""

    distance_km: float | None
    device: Device | None  # the nearest that protects the place
    x: float | None
    y: float | None


def walk(network: Network, roots: Iterable[str], *, everywhere: bool = False) -> dict[str, Branch | None]:
    """Each bus that closed branches reach from `roots`, breadth first, with the branch that leads to it.

    A root has no branch. With `everywhere` the walk goes on through an open branch where nothing closed
    serves, and then takes a bus of each island that is left as a further root.
    """
    at_bus = defaultdict(list)
    for branch in network.branches:
        if branch.closed or everywhere:
            at_bus[branch.from_bus].append(branch)
            at_bus[branch.to_bus].append(branch)
    reached: dict[str, Branch | None] = {}
    by_closed: deque[tuple[str, Branch | None]] = deque((root, None) for root in roots)
    by_open: deque[tuple[str, Branch | None]] = deque()
    islands: deque[tuple[str, Branch | None]] = deque((bus.name, None) for bus in network.buses if everywhere)
    while queue := by_closed or by_open or islands:
        bus, through = queue.popleft()
        if bus not in reached:
            reached[bus] = through
            for branch in at_bus[bus]:
                (by_closed if branch.closed else by_open).append((other_end(branch, bus), branch))
    return reached


class Tree:
    """In a mesh, the way with the fewest branches."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self.branches = {branch.name: branch for branch in network.branches}
        self._devices = {b.name: Device("breaker", b.breaker, b.name) for b in network.branches if b.breaker}
        self._devices |= {device.branch: device for device in network.devices}
        reached = walk(network, [network.buses[0].name])
        self.feeding = {bus: branch for bus, branch in reached.items() if branch}
        self.order = list(reached)  # energised buses, each after the one that feeds it
        self._rank = {bus: rank for rank, bus in enumerate(self.order)}

    def rank(self, bus: str) -> int:
        return self._rank.get(bus, len(self.order))

    def ends(self, name: str) -> tuple[str, str]:
        """A branch's buses, the one nearer the source first."""
        near, far = sorted((self.branches[name].from_bus, self.branches[name].to_bus), key=self.rank)
        return near, far

    def upstream(self, bus: str) -> list[Branch]:
        """The branches from `bus` back to the source."""
        way = []
        while branch := self.feeding.get(bus):
            way.append(branch)
            bus = other_end(branch, bus)
        return way

    def with_devices(self, listed: tuple[Device, ...]) -> "Tree":
        return Tree(self._network.with_devices(listed))

    def device_of(self, name: str) -> Device | None:
        """The nearest that protects a branch: on it, or on the way to the source."""
        return self._devices.get(name) or self._device_above.get(self.ends(name)[0])

    @cached_property
    def _device_above(self) -> dict[str, Device | None]:
        devices: dict[str, Device | None] = {}
        for bus in self.order:
            if branch := self.feeding.get(bus):
                devices[bus] = self._devices.get(branch.name) or devices.get(other_end(branch, bus))
        return devices

    @cached_property
    def distances_km(self) -> dict[str, float]:
        """Of each bus that is fed, from its source. NaN beyond a line of unknown length."""
        distances: dict[str, float] = {}
        for bus in self.order:
            branch = self.feeding.get(bus)
            distances[bus] = distances[other_end(branch, bus)] + _length_km(branch) if branch else 0.0
        return distances

    def place(self, name: str, position: float) -> Place:
        """`position` runs from 0 at the branch's from-bus to 1 at its to-bus."""
        branch = self.branches[name]
        near = self.ends(name)[0]
        along = position if near == branch.from_bus else 1 - position
        km = self.distances_km.get(near, 0.0) + along * _length_km(branch)
        distance = None if isnan(km) else km
        device = self.device_of(name)
        one, other = (
            self._network.buses[self._network.bus_index[b]] for b in (branch.from_bus, branch.to_bus)
        )
        return Place(distance, device, _between(one.x, other.x, position), _between(one.y, other.y, position))

    def neighbours(self, sections: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
        """The sections that meet each one, at a bus or across closed switches and transformers."""
        names = set(sections)
        junction = dict[str, str]()
        for bus in self.order:
            branch = self.feeding.get(bus)
            junction[bus] = junction[other_end(branch, bus)] if branch and branch.name not in names else bus
        meeting = defaultdict(list)
        for name in sections:
            for bus in self.ends(name):
                meeting[junction.get(bus, bus)].append(name)
        return {
            name: tuple(
                dict.fromkeys(
                    s for bus in self.ends(name) for s in meeting[junction.get(bus, bus)] if s != name
                )
            )
            for name in sections
        }


def transfers(network: Network) -> list[dict[str, bool]]:
    """The switchings that leave everyone supplied: a tie closes, and one branch of its loop may open."""
    tree = Tree(network)
    switchable = set(network.switchable)
    energised = set(tree.order)
    found = []
    for tie in network.branches:
        ends = tie.from_bus, tie.to_bus
        if not tie.closed and tie.name in switchable and set(ends) <= energised:
            first, second = ({branch.name for branch in tree.upstream(bus)} for bus in ends)
            loop = sorted((first ^ second) & switchable)
            found += [{tie.name: True}, *({tie.name: True, name: False} for name in loop)]
    return found


def other_end(branch: Branch, bus: str) -> str:
    return branch.to_bus if bus == branch.from_bus else branch.from_bus


def _length_km(branch: Branch) -> float:
    if branch.is_switch or branch.is_transformer:
        return 0.0
    return nan if branch.length_km is None else branch.length_km


def _between(start: float | None, end: float | None, position: float) -> float | None:
    return None if start is None or end is None else start + position * (end - start)
