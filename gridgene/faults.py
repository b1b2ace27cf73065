"""An entry in a fault log, and the defects that lead up to one."""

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


class Defect(StrEnum):
    """How a component is failing."""

    SHORTED_TURNS = "shorted_turns"
    SERVICE_CONNECTION = "service_connection"
    BLOWN_FUSE = "blown_fuse"
    STUCK_REGULATOR = "stuck_regulator"
    BAD_CONTACT = "bad_contact"
    LEAKAGE = "leakage"
    EXTRA_LOAD = "extra_load"
    OVER_EXCITATION = "over_excitation"
    UNDER_EXCITATION = "under_excitation"
    LEARNT = "learnt"  # known only by what the readings did before this component's logged faults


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
    phase: str = ""  # of the component, where the log says
