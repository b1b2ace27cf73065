"""A fault gene: the pattern that precedes one component's failure."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum

import numpy as np

from gridgene.faults import Defect
from gridgene.network.model import Component

LETTERS = "EGMB"
"""The states of a grid: excellent, good, middle and bad."""
NO_LETTER = "?"
"""The state of an instant with too few readings to judge. It is never shown as healthy."""
MAX_KEY_LENGTH = 200
MAX_GENE_LENGTH = 1000


class Origin(StrEnum):
    OBSERVED = "observed"
    MERGED = "merged"
    MODELLED = "modelled"


@dataclass(frozen=True, eq=False)
class Gene:
    """The pattern that precedes one component's failure."""

    key: str  # the same whenever the gene is made again from the same source
    component: Component
    origin: Origin
    letters: str = ""  # none for a modelled gene
    signature: np.ndarray | None = None  # float32, as its model means it; a modelled gene needs none
    fault_times: tuple[datetime, ...] = ()
    phase: str = ""
    defect: Defect = Defect.LEARNT

    @property
    def weight(self) -> int:
        """A gene counts as often as it has faults."""
        return max(len(self.fault_times), 1)


def gene_key(
    origin: Origin, component: Component, fault_times: Sequence[datetime] = (), sources: Sequence[str] = ()
) -> str:
    """The key of the gene that these faults of this component give, with any other `sources`."""
    source = [
        str(component),
        *sorted(time.astimezone(UTC).isoformat() for time in fault_times),
        *sorted(sources),
    ]
    return f"{origin}-{hashlib.sha256(' '.join(source).encode()).hexdigest()[:16]}"
