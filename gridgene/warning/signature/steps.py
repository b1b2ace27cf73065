"""Lasting steps, which are not developing faults: a meter that reads differently, or a switched network."""

from dataclasses import dataclass, field
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from gridgene.warning.signature.baseline import Baseline, unit
from gridgene.warning.signature.evidence import Evidence

LASTING_SAMPLES, LASTING_TIME = 6, timedelta(minutes=1)  # Anything shorter is a glitch or a transient.
RELEARNING_SAMPLES = 96  # A daily cycle, at 15 minutes.
NETWORK = -1  # in place of a channel
# A jump multiplies the dependents' squared residuals by the first, and adds at least the second.
_JUMP_FACTOR, _JUMP_SQUARES = 5.0, 150.0
_GROWING_FACTOR = 3.0  # A misfit that goes on to grow this much was no step.
_RECENT_DECAY, _LEVEL_SHARE = 0.8, 0.95
_ONE_METER_SHARE = 0.8  # of a jump, if it is to be laid to one channel
# A smaller step in one voltage is seen as it adds up: this many spreads, and this much more z² than any gene.
_VOLTAGE_SPREADS, _VOLTAGE_MARGIN = 6.0, 16.0
_SETTLED_VARIANCES, _SETTLED_BLOCKS = 6.0, 2


class Signs(NamedTuple):
    """What a row says about steps."""

    residuals: np.ndarray  # (channels,)
    misfit: float  # the dependents' squared residuals
    channel: int | None  # a voltage that alone explains the views better than any gene
    size: float  # its |z|


def read_signs(baseline: Baseline, whitened: np.ndarray, evidence: Evidence) -> list[Signs]:
    misfits = (whitened[:, baseline.channels.drivers :] ** 2).sum(axis=1)
    voltages, directions, spreads = baseline.voltage_steps
    sizes = abs(evidence.views[:, -1] @ directions)
    if not len(voltages):
        return [Signs(row, misfit, None, 0) for row, misfit in zip(whitened, misfits.tolist(), strict=True)]
    largest, places = sizes.max(axis=1), sizes.argmax(axis=1)
    best_gene = evidence.z[:, -1].max(axis=1, initial=0)
    alone = (largest > _VOLTAGE_SPREADS * spreads[places]) & (largest**2 > best_gene**2 + _VOLTAGE_MARGIN)
    channels = [int(voltages[place]) if found else None for place, found in zip(places, alone, strict=True)]
    return list(map(Signs, whitened, misfits.tolist(), channels, largest.tolist()))


@dataclass
class Jump:
    misfit: float  # just after it
    residuals: np.ndarray  # their sum since
    samples: int = 1


@dataclass
class StepWatch:
    recent: float = 0.0  # the fading peak of the misfit, up to any jump
    jump: Jump | None = None
    size: float = 0.0
    growing_samples: int = 0

    @property
    def is_suspicious(self) -> bool:
        """Until a possible step has proved lasting or not, no warning is raised on it."""
        return self.jump is not None or self.size > 0

    def advance(self, baseline: Baseline, signs: Signs, warning_open: bool, lasting: float) -> int | None:
        """The channel that has stepped, or `NETWORK`, once it has lasted so many samples."""
        usual = max(self.recent, len(baseline.channels) - baseline.channels.drivers)
        bar, jump = max(_JUMP_FACTOR * usual, usual + _JUMP_SQUARES), self.jump
        if jump and (usual + bar) / 3 < signs.misfit < _GROWING_FACTOR * jump.misfit:
            jump.residuals, jump.samples = jump.residuals + signs.residuals, jump.samples + 1
        elif not jump and signs.misfit > bar and not warning_open:
            self.jump = Jump(signs.misfit, np.zeros_like(signs.residuals))  # Its first row is a transient.
        else:
            self.jump, self.recent = None, max(signs.misfit, _RECENT_DECAY * usual)
        size = 0 if signs.channel is None else signs.size
        # The view of a lasting step grows and levels off, while that of a glitch fades from the start.
        self.growing_samples = self.growing_samples + 1 if size > _LEVEL_SHARE * self.size else 0
        self.size = max(size, self.size) if size else 0
        if self.jump and self.jump.samples >= lasting:
            shares = (baseline.step_directions @ unit(self.jump.residuals)) ** 2
            return int(shares.argmax()) if shares.max() > _ONE_METER_SHARE else NETWORK
        return signs.channel if self.growing_samples >= lasting else None


@dataclass
class Relearning:
    """A meter whose readings count as missing while its new gain is measured against the others."""

    channels: np.ndarray
    announced: bool
    products: np.ndarray  # (2, channels) sums of reading × expected, and of expected²
    samples: int = 0

    @classmethod
    def begin(cls, channels: np.ndarray, announced: bool) -> "Relearning":
        return cls(channels, announced, np.zeros((2, len(channels))))

    def note(self, readings: np.ndarray, expected: np.ndarray) -> None:
        readings, expected = readings[:, self.channels], expected[:, self.channels]
        known = np.isfinite(readings * expected)
        self.products += np.where(known, [readings * expected, expected**2], 0).sum(axis=1)
        self.samples += int(known.any(axis=1).sum())

    @property
    def gains(self) -> np.ndarray:
        crossed, squared = np.where(self.products.all(axis=0), self.products, 1)
        return crossed / squared


@dataclass
class Shift:
    """The grid is not as it was learnt. The spreads widen to cover that, and no name can be trusted."""

    variances: np.ndarray | None = None  # (scales, patterns); None until a horizon has been seen
    squares: list[np.ndarray] = field(default_factory=list)  # the sums of z²: before this block, and in it
    samples: int = 0
    block_samples: int = 0
    settled_blocks: int = 0

    def note(self, z: np.ndarray) -> None:
        self.squares = self.squares or [np.zeros(z.shape[1:]), np.zeros(z.shape[1:])]
        self.squares[1] += (z**2).sum(axis=0)
        self.block_samples += len(z)

    def end_block(self, usual: np.ndarray, horizon: int) -> bool:
        """True if the grid is back as it was."""
        if not self.block_samples:
            return False
        earlier, latest = self.squares
        settled = (latest[0] < _SETTLED_VARIANCES * self.block_samples * usual[0]).all()
        self.settled_blocks = self.settled_blocks + 1 if settled else 0
        self.samples, self.block_samples = self.samples + self.block_samples, 0
        self.squares = [earlier + latest, np.zeros_like(latest)]
        if self.samples >= max(horizon, RELEARNING_SAMPLES):
            self.variances = np.maximum(usual, self.squares[0] / self.samples)
        return self.settled_blocks >= _SETTLED_BLOCKS
