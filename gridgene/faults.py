"""An entry in a fault log."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from gridgene.network.model import Component


class Onset(StrEnum):
    """Whether an outage could have been foreseen, going by its cause."""

    UNKNOWN = "unknown"
    DEVELOPING = "developing"
    SUDDEN = "sudden"
    PLANNED = "planned"


@dataclass(frozen=True)
class Fault:
    """Times carry their zone. Outage logs often give a device or a feeder and no component."""

    time: datetime
    component: Component | None = None
    restored_at: datetime | None = None
    cause: str = ""
    onset: Onset = Onset.UNKNOWN
    customers: int | None = None
    device: str = ""
    feeder: str = ""
