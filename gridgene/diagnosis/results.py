"""What a diagnosis says. Plain values only, so `archive.to_plain` gives JSON."""

from dataclasses import dataclass
from enum import StrEnum

from gridgene.network.topology import Place
from gridgene.phasors import FaultType

COVERAGE = 0.95


class Verdict(StrEnum):
    NO_FAULT = "no_fault"
    LOCATED = "located"
    UPSTREAM = "upstream"
    MISFIT = "misfit"
    UNLOCATED = "unlocated"

    @property
    def text(self) -> str:
        return _TEXTS[self]


_TEXTS = {
    Verdict.NO_FAULT: "No fault",
    Verdict.LOCATED: "Fault on this feeder",
    Verdict.UPSTREAM: "Upstream, not on this feeder",
    Verdict.MISFIT: "The measurements do not fit the model",
    Verdict.UNLOCATED: "Fault, place unknown",
}


@dataclass(frozen=True)
class Candidate:
    """`position` runs from 0 at the line's from-bus to 1 at its to-bus. Only the fit gives one."""

    section: str
    probability: float | None = None
    position: float | None = None
    place: Place | None = None  # of the position, or else of the section's middle


@dataclass(frozen=True)
class Diagnosis:
    """Only a located fault has `candidates`: the fewest sections that hold it with 95% confidence, in order.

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
