"""Which of a grid's meters record faults, and on which line a relay measures its currents."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from gridgene.diagnosis.settings import MAX_METERS
from gridgene.network.model import Network
from gridgene.network.topology import Tree
from gridgene.readings import Meter


def with_relay_lines(network: Network, meters: Sequence[Meter]) -> list[Meter]:
    """A meter with no line, at the head of a feeder that leaves by a single one, is that line's relay."""
    tree = Tree(network)
    return [meter if meter.line else _with_line(network, tree, meter) for meter in meters]


def _with_line(network: Network, tree: Tree, meter: Meter) -> Meter:
    if any(not (branch.is_switch or branch.is_transformer) for branch in tree.upstream(meter.bus)):
        return meter
    leaving = [
        branch.name
        for branch in network.branches
        if branch.closed
        and meter.bus in (branch.from_bus, branch.to_bus)
        and branch is not tree.feeding.get(meter.bus)
    ]
    is_line = len(leaving) == 1 and leaving[0] in network.circuit.lines.names
    return replace(meter, line=leaving[0]) if is_line else meter


def recording_meters(meters: Sequence[Meter], heard: Iterable[str] = ()) -> tuple[Meter, ...]:
    """All but the customers', if a model can take so many. Otherwise those `heard` from or with a line."""
    meters = [meter for meter in meters if not meter.transformer]
    if len(meters) <= MAX_METERS:
        return tuple(meters)
    names = set(heard)
    likely = sorted(
        (one for one in meters if one.name in names or one.line), key=lambda one: one.name not in names
    )
    return tuple(likely[:MAX_METERS])
