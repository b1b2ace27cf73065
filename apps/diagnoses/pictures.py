"""What the pages draw of an event: its place, its phasors and its stages."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from apps.diagnoses.models import Diagnosis, Site
from apps.grids import diagram
from apps.grids.models import Component as ComponentRow
from apps.grids.services.equipment import equipment, load_network
from gridgene.network.model import Branch, Component, Kind, Network
from gridgene.network.topology import Tree
from gridgene.phasors import BALANCED, PHASES, Measurements

CLOSE_UP_BUSES, CLOSE_UP_SECTIONS, CLOSE_UP_REACH = 60, 5, 2
LONGEST_ARROW_PU = 1.8  # A healthy phase rises to √3 on an isolated network.

_CONDITIONS = {
    "normal": "Normal voltage",
    "sag": "Balanced sag",
    "open pole": "One pole open",
    "open": "Breaker open",
    "dead": "No voltage",
    "unrecorded": "Not recorded",
}
_TONES = {
    "fault": "alarm",
    "sag": "caution",
    "open pole": "caution",
    "open": "info",
    "dead": "info",
    "unrecorded": "unknown",
}


@dataclass(frozen=True)
class Suspect:
    """A candidate section, with what the grid knows of it."""

    candidate: dict[str, Any]
    branch: Branch | None
    component: ComponentRow | None
    coordinates: str

    @property
    def metres_along(self) -> float | None:
        length_km, position = self.branch and self.branch.length_km, self.candidate["position"]
        return 1000 * length_km * position if length_km and position is not None else None


@dataclass(frozen=True)
class Zone:
    """The candidates that one fuse or recloser protects."""

    device: dict[str, str] | None
    suspects: list[Suspect]

    @property
    def probability(self) -> float | None:
        return sum(one.candidate["probability"] or 0 for one in self.suspects) or None

    @property
    def length_km(self) -> float:
        return sum(one.branch.length_km or 0 for one in self.suspects if one.branch)


def _zones(suspects: Sequence[Suspect]) -> list[Zone]:
    """The likeliest first."""
    zones: dict[str | None, Zone] = {}
    for suspect in suspects:
        device = (suspect.candidate["place"] or {}).get("device")
        zones.setdefault(device and device["branch"], Zone(device, [])).suspects.append(suspect)
    return sorted(zones.values(), key=lambda zone: -(zone.probability or 0))


def whereabouts(event: Diagnosis, site: Site | None = None) -> dict[str, Any]:
    """The candidates of the event, or else of its `site`, on the network that it was diagnosed on."""
    candidates = site.candidates if site else event.candidates
    network = load_network(event.network_id) if event.network_id else None
    branches = {branch.name: branch for branch in network.branches} if network else {}
    names = [one["section"] for one in candidates]
    rows = {row.name: row for row in event.grid.components.filter(kind=Kind.LINE, name__in=names)}
    marks = {
        Component(Kind.LINE, name): diagram.Mark("caution" if rank else "alarm", name if rank < 3 else "")
        for rank, name in enumerate(names)
    }
    if (actual := event.actual_component) and actual != event.component:
        marks[actual.plain] = diagram.Mark("info", f"{actual.name}, found")
    metered = {meter.bus for meter in equipment(event.grid).meters if meter.name in event.meters}
    pin = (
        (names[0], candidates[0]["position"])
        if candidates and candidates[0]["position"] is not None
        else None
    )
    suspects = [
        Suspect(one, branches.get(one["section"]), rows.get(one["section"]), _coordinates(one, network))
        for one in candidates
    ]
    zones = _zones(suspects)
    return {
        "suspects": suspects,
        "zones": zones,
        "patrol_km": sum(zone.length_km for zone in zones),
        "distance": site.distance if site else event.distance,
        "diagram": network and marks and diagram.draw(network, marks, metered, pin),
        "close_up": network and (near := _around(network, names)) and diagram.draw(near, marks, metered, pin),
    }


def _around(network: Network, sections: Sequence[str]) -> Network | None:
    """The part near the first sections, evenly laid out, if the whole is too large to show them well."""
    if len(network.buses) <= CLOSE_UP_BUSES or not sections:
        return None
    branches = [branch for branch in network.branches if branch.name in sections[:CLOSE_UP_SECTIONS]]
    for _ in range(CLOSE_UP_REACH + 1):
        near, buses = branches, {bus for branch in branches for bus in (branch.from_bus, branch.to_bus)}
        branches = [branch for branch in network.branches if {branch.from_bus, branch.to_bus} & buses]
    in_order = (network.buses[network.bus_index[name]] for name in sorted(buses, key=Tree(network).rank))
    return Network(tuple(replace(bus, x=None, y=None) for bus in in_order), tuple(near)) if near else None


def _coordinates(candidate: dict[str, Any], network: Network | None) -> str:
    """To a hundredth of the section's length, whether the model is in degrees or in feet."""
    place = candidate["place"]
    if not (network and place and None not in (place["x"], place["y"])):
        return ""
    ends = network.component_buses[Component(Kind.LINE, candidate["section"])]
    one, other = (network.buses[network.bus_index[bus]] for bus in ends)
    extent = math.dist((one.x or 0, one.y or 0), (other.x or 0, other.y or 0))
    digits = max(2 - math.floor(math.log10(extent)), 0) if extent else 5
    return f"x {place['x']:.{digits}f}, y {place['y']:.{digits}f}"


@dataclass(frozen=True)
class Arrow:
    """One phase. Its tips are on a circle of radius 100 for the meter's voltage before the event."""

    phase: str
    before: tuple[int, int]
    during: tuple[int, int]
    share: float  # of its own magnitude before
    jump_degrees: float


def phasor_diagrams(event: Measurements) -> list[tuple[str, list[Arrow]]]:
    """Each meter's, the most disturbed first, turned so that phase A pointed right before the event."""
    diagrams = []
    for meter, before, during in zip(event.meters, event.before, event.during, strict=True):
        (live,) = np.nonzero((abs(before) > 0) & np.isfinite(before) & np.isfinite(during))
        if len(live):
            base = abs(before[live]).mean() * np.exp(1j * np.angle(before[live[0]] / BALANCED[live[0]]))
            ratios = during[live] / before[live]
            arrows = [
                Arrow(
                    PHASES[at],
                    _tip(before[at] / base),
                    _tip(during[at] / base),
                    abs(r),
                    np.angle(r, deg=True),
                )
                for at, r in zip(live, ratios.tolist(), strict=True)
            ]
            diagrams.append((meter, arrows))
    return sorted(diagrams, key=lambda entry: -max(abs(arrow.share - 1) for arrow in entry[1]))


def _tip(phasor: complex) -> tuple[int, int]:
    phasor = 100 * phasor / max(abs(phasor) / LONGEST_ARROW_PU, 1)
    return round(phasor.real), round(-phasor.imag)


@dataclass(frozen=True)
class Happening:
    words: str
    tone: str
    start_ms: float  # from the end of the normal voltage that the record opens with
    length_ms: float


def happenings(stages: Sequence[dict[str, Any]]) -> Iterator[Happening]:
    """A record's stages in words, which name each reclose and each change of type."""
    stages = stages[len(stages) > 1 and stages[0]["condition"] == "normal" :]
    stages = stages[:-1] if stages and stages[-1]["condition"] == "unrecorded" else stages
    last_type = None
    for stage in stages:
        words = _CONDITIONS.get(
            stage["condition"],
            f"{stage['fault_type']} {'flashover' if stage.get('self_clearing') else 'fault'}",
        )
        if stage["condition"] == "fault":
            words += f", changed from {last_type}" if last_type not in (None, stage["fault_type"]) else ""
            last_type = stage["fault_type"]
        yield Happening(
            f"Reclose: {words}" if stage["reclose"] else words,
            _TONES.get(stage["condition"], ""),
            1000 * (stage["start_s"] - stages[0]["start_s"]),
            1000 * (stage["end_s"] - stage["start_s"]),
        )
