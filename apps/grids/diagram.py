"""The one-line diagram, as shapes for `grids/diagram.html`."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from gridgene.network.layout import positions
from gridgene.network.model import TRANSFORMER_KINDS, Component, Kind, Network

SPACING = 56  # pixels along a branch of the usual length
MARGIN = 40
LABELLED_BUSES = 150  # In a larger network, names would hide the lines.
DETAILED_BUSES = 300  # A larger network is drawn as bare lines, with only what stands out upon them.
FRAME = np.array([1150, 600])  # pixels that such a network is fitted into, so that marks keep their size
OUTSTANDING = "alarm", "caution", "info", "unknown"


@dataclass(frozen=True)
class Mark:
    """`tone` is a CSS class: `alarm`, `caution`, `info` or `unknown`. `label` says in words what it shows."""

    tone: str
    label: str = ""
    detail: str = ""  # on hover


@dataclass(frozen=True)
class Shape:
    component: Component
    start: tuple[int, int]
    end: tuple[int, int]
    mark: Mark | None
    is_open: bool = False
    has_meter: bool = False

    @property
    def centre(self) -> tuple[int, int]:
        """A breaker stands near its branch's first bus, which leaves the middle for the line's label."""
        return self.along(0.3 if self.component.kind == Kind.BREAKER else 0.5)

    def along(self, share: float) -> tuple[int, int]:
        (x, y), (end_x, end_y) = self.start, self.end
        return round(x + share * (end_x - x)), round(y + share * (end_y - y))


@dataclass(frozen=True)
class Diagram:
    width: int
    height: int
    shapes: list[Shape]  # in the order of drawing
    shows_names: bool
    pin: tuple[int, int] | None = None
    backdrop: str = ""  # an SVG path of the lines that have no shape

    @property
    def labelled(self) -> list[Shape]:
        return [shape for shape in self.shapes if shape.mark and shape.mark.label]


def draw(
    network: Network,
    marks: Mapping[Component, Mark],
    metered: Collection[str] = (),
    pin: tuple[str, float] | None = None,
) -> Diagram:
    """`pin` marks a place on a line, as a share of the way from its first bus."""
    points = _points(network)
    open_lines = {Component(Kind.LINE, branch.name) for branch in network.branches if not branch.closed}
    shapes = [
        Shape(
            part,
            points[buses[0]],
            points[buses[-1]],
            marks.get(part),
            part in open_lines,
            buses[0] in metered,
        )
        for part, buses in network.component_buses.items()
    ]
    layers = *TRANSFORMER_KINDS, Kind.BREAKER, Kind.GENERATOR, Kind.CAPACITOR, Kind.BUS
    shapes.sort(key=lambda shape: (layers.index(shape.component.kind), shape.mark is not None))
    width, height = np.max(list(points.values()), axis=0) + MARGIN
    places = (
        shape.along(pin[1]) for shape in shapes if pin and shape.component == Component(Kind.LINE, pin[0])
    )
    diagram = Diagram(int(width), int(height), shapes, len(points) <= LABELLED_BUSES, next(places, None))
    return diagram if len(points) <= DETAILED_BUSES else _bare(diagram, len(metered) <= LABELLED_BUSES)


def _bare(diagram: Diagram, shows_meters: bool) -> Diagram:
    shapes, lines = [], []
    for shape in diagram.shapes:
        kind = shape.component.kind
        is_meter = shows_meters and shape.has_meter and kind == Kind.BUS
        if is_meter or shape.is_open or (shape.mark and shape.mark.tone in OUTSTANDING):
            shapes.append(shape)
        elif kind in TRANSFORMER_KINDS and shape.start != shape.end:
            lines.append("M{} {}L{} {}".format(*shape.start, *shape.end))
    return replace(diagram, shapes=shapes, backdrop="".join(lines))


def _points(network: Network) -> dict[str, tuple[int, int]]:
    return _scaled(Network(network.buses, network.branches))


@lru_cache(maxsize=32)
def _scaled(network: Network) -> dict[str, tuple[int, int]]:
    places = {bus: np.array([x, -y]) for bus, (x, y) in positions(network).items()}
    lengths = np.array([np.hypot(*(places[b.from_bus] - places[b.to_bus])) for b in network.branches])
    scale = SPACING / np.median(lengths[lengths > 0]) if lengths.any() else 1
    corner = np.min(list(places.values()), axis=0)
    if len(places) > DETAILED_BUSES:
        scale = 1 / (np.max(np.ptp(list(places.values()), axis=0) / FRAME) or 1)
    return {
        bus: tuple(((place - corner) * scale + MARGIN).astype(int).tolist()) for bus, place in places.items()
    }
