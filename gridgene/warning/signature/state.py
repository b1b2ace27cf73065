"""What a matcher is given, and what it remembers."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gridgene.network.model import Network
from gridgene.warning.matcher import (
    Alert,
    Basis,
    NoticeKind,
)
from gridgene.warning.signature.baseline import Baseline
from gridgene.warning.signature.budget import BLIND_THRESHOLD, Adaptation, Budget, Peaks
from gridgene.warning.signature.confidence import Confidence
from gridgene.warning.signature.evidence import EvidenceState
from gridgene.warning.signature.residual import ResidualState
from gridgene.warning.signature.screening import ScreenState
from gridgene.warning.signature.steps import (
    Relearning,
    Shift,
    StepWatch,
)
from gridgene.warning.states import StateModel
from gridgene.warning.trigger import Trigger


@dataclass(frozen=True, eq=False)
class Trained:
    """All that a matcher needs besides genes."""

    basis: Basis
    states: StateModel
    baseline: Baseline
    peaks: Peaks | None  # None while training has yet to find them
    confidence: Confidence | None

    @cached_property
    def budget(self) -> Budget:
        return Budget(self.basis.settings.budget_per_week, self.basis.sampling.interval)


@dataclass
class State:
    network: Network | None
    screen: ScreenState
    residual: ResidualState
    evidence: EvidenceState
    adaptation: Adaptation
    gains: np.ndarray  # (channels,) of relearnt meters
    seen: int = 0
    threshold: float = BLIND_THRESHOLD
    calibrated_at: int | None = None  # in healthy samples
    starts_afresh: bool = False  # the next usable row has no past
    forgets: bool = False  # the next usable row has no evidence before it
    letters: str = ""
    trigger: Trigger = field(default_factory=Trigger)
    warning: Alert | None = None
    warned_share: float = 0.0
    steps: StepWatch = field(default_factory=StepWatch)
    stepped: int | None = None  # a step that is dealt with when the block ends
    relearning: dict[str, Relearning] = field(default_factory=dict)
    shift: Shift | None = None
    untold: list[tuple[NoticeKind, str, bool]] = field(default_factory=list)  # notices for the next sample

    @property
    def withholds_names(self) -> bool:
        return self.shift is not None and not self.shift.explained

    @property
    def is_blind(self) -> bool:
        """Between a step and the first measure of what is normal after it."""
        return self.stepped is not None or (self.shift is not None and self.shift.variances is None)
