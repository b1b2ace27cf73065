"""What a diagnosis says. Plain values only, so `archive.to_plain` gives JSON."""

from dataclasses import dataclass
from enum import StrEnum

from gridgene.network.model import Device
from gridgene.network.topology import Place
from gridgene.phasors import FaultType, Flashover

COVERAGE = 0.95


class Verdict(StrEnum):
    NO_FAULT = "no_fault"
    LOCATED = "located"
    UPSTREAM = "upstream"
    MISFIT = "misfit"
    UNLOCATED = "unlocated"
    SELF_CLEARING = "self_clearing"

    @property
    def text(self) -> str:
        return _TEXTS[self]


_TEXTS = {
    Verdict.NO_FAULT: "No fault",
    Verdict.LOCATED: "Fault on this feeder",
    Verdict.UPSTREAM: "Upstream, not on this feeder",
    Verdict.MISFIT: "The measurements do not fit the model",
    Verdict.UNLOCATED: "Fault, place unknown",
    Verdict.SELF_CLEARING: "Self-clearing fault",
}


@dataclass(frozen=True)
class Clues:
    """What the control room knows of an event, beside its measurements. A device may be named by its line."""

    operated: tuple[str, ...] = ()  # fuses that blew, and reclosers or breakers that tripped
    not_operated: tuple[str, ...] = ()
    dark_buses: tuple[str, ...] = ()  # where smart meters or customers lost their supply
    devices: tuple[Device, ...] = ()  # from the utility's device list, beside the model's own


@dataclass(frozen=True)
class Distance:
    """Along the lines from the substation: the best estimate, and the band of 95% confidence."""

    km: float
    low_km: float
    high_km: float


@dataclass(frozen=True)
class Candidate:
    """`position` runs from 0 at the line's from-bus to 1 at its to-bus. Only the fit gives one."""

    section: str
    probability: float | None = None
    position: float | None = None
    place: Place | None = None  # of the position, or else of the section's middle
    length_km: float | None = None


@dataclass(frozen=True)
class Diagnosis:
    """`candidates` are the least line that holds the fault with 95% confidence, the likeliest section first.

    Only a located or a self-clearing fault has any. `fault_amps` is the largest phase current measured:
    RMS, or the peak of a self-clearing fault.
    `misfit` is χ² per measurement, near 1 when the model explains the event. `meters` are those used.
    """

    event: str
    verdict: Verdict
    fault_type: FaultType
    candidates: tuple[Candidate, ...] = ()
    resistance_ohm: float | None = None
    misfit: float | None = None
    meters: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    distance: Distance | None = None
    takagi_km: float | None = None
    fault_amps: float | None = None
    flashover: Flashover | None = None  # of a self-clearing fault
    reactance_ohm: float | None = None  # from the substation to a fault of one phase; it tells sites apart

    @property
    def section(self) -> str:
        return self.candidates[0].section if self.candidates else ""

    @property
    def position(self) -> float | None:
        return self.candidates[0].position if self.candidates else None

    @property
    def confidence(self) -> float | None:
        return self.candidates[0].probability if self.candidates else None

    @property
    def place(self) -> Place | None:
        return self.candidates[0].place if self.candidates else None


def self_clearing(flashover: Flashover) -> Diagnosis:
    """As far as its record says, with no model."""
    return Diagnosis(
        "",
        Verdict.SELF_CLEARING,
        flashover.fault_type,
        fault_amps=flashover.peak_amps,
        flashover=flashover,
        reactance_ohm=flashover.reactance_ohm,
    )
