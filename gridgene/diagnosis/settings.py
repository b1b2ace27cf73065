"""What a user may set for a grid's diagnosis."""

from dataclasses import dataclass
from enum import StrEnum

from gridgene.errors import InputError

MAX_METERS = 200


class Method(StrEnum):
    FITTED = "fitted"
    CLASSIC = "classic"


@dataclass(frozen=True)
class Settings:
    method: Method = Method.FITTED
    short_circuit_mva: float | None = None  # three-phase, at the model's first bus; None keeps the model's
    most_resistance_ohm: float = 50.0  # of the faults trained on
    training_events: int = 8000  # simulated, for state and type
    test_events: int = 600  # simulated afresh, for the report; 0 leaves its scores empty
    compare: bool = False  # train the BP network beside the SVMs; classic only
    seed: int = 0

    def __post_init__(self) -> None:
        rules = {
            "short_circuit_mva": (
                self.short_circuit_mva is None or 0.1 <= self.short_circuit_mva <= 1e6,
                "must be from 0.1 to 1,000,000 MVA",
            ),
            "most_resistance_ohm": (0.1 <= self.most_resistance_ohm <= 1000, "must be from 0.1 to 1,000 Ω"),
            "training_events": (500 <= self.training_events <= 40_000, "must be from 500 to 40,000"),
            "test_events": (0 <= self.test_events <= 20_000, "must be from 0 to 20,000"),
            "seed": (self.seed >= 0, "must be 0 or more"),
        }
        for field, (holds, cause) in rules.items():
            if not holds:
                raise InputError(cause, field=field)
