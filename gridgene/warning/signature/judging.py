"""Row by row through a block: when a warning opens and clears, and when a lasting step is told of instead."""

import math
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from gridgene.readings import to_datetime
from gridgene.samples import Samples
from gridgene.warning.matcher import Calibration, Notice, NoticeKind
from gridgene.warning.signature.channels import Channels
from gridgene.warning.signature.evidence import Evidence
from gridgene.warning.signature.odds import Verdicts
from gridgene.warning.signature.screening import Screened
from gridgene.warning.signature.signs import Signs
from gridgene.warning.signature.state import State, Trained
from gridgene.warning.signature.steps import LASTING_SAMPLES, LASTING_TIME, NETWORK, StepWatch
from gridgene.warning.trigger import CALM_LEVEL

# Warnings that fill half of the last four horizons, with no outage, are a changed grid and not a fault.
_LASTING_HORIZONS, _LASTING_SHARE = 4, 0.5


class Turn(Enum):
    RAISED = auto()
    STANDS = auto()  # over the threshold, so that it may be ranked anew
    CLEARED = auto()


@dataclass(eq=False)
class Block:
    """What some rows of one block brought. The plain arrays have a row per sample; NaN or −1 if unjudged."""

    samples: Samples
    screened: Screened
    evidence: Evidence
    verdicts: Verdicts
    places: np.ndarray  # in the evidence and the verdicts
    scores: np.ndarray
    leaders: np.ndarray
    certainties: np.ndarray
    levels: list[float] = field(default_factory=list)
    turns: list[tuple[int, Turn]] = field(default_factory=list)  # of the warning, each at its row
    notices: list[Notice] = field(default_factory=list)
    calibrations: list[Calibration] = field(default_factory=list)


def judge(block: Block, signs: Signs, trained: Trained, state: State) -> None:
    """Open and clear the warning. A sample with too few readings changes nothing."""
    baseline, trigger, blind = trained.baseline, state.trigger, state.is_blind
    lasting = max(LASTING_SAMPLES, LASTING_TIME / trained.basis.sampling.interval)
    levels = (block.verdicts.scores / state.threshold).tolist()
    strong = (block.verdicts.strengths >= CALM_LEVEL * state.threshold).tolist()
    memory = _LASTING_HORIZONS * baseline.horizon
    rows = zip(
        block.places.tolist(), block.screened.fresh.tolist(), block.screened.broken.tolist(), strict=True
    )
    for row, (place, fresh, broken) in enumerate(rows):
        was_open = trigger.is_open
        if place >= 0 and not fresh:
            if blind:
                state.steps = StepWatch(signs.misfits[place])  # What is left of this step is no new one.
            else:
                stepped = state.steps.advance(baseline, signs, place, was_open, lasting)
                state.warned_share += (was_open - state.warned_share) / memory
                if blind := stepped is not None or state.warned_share > _LASTING_SHARE:
                    _tell_step(NETWORK if stepped is None else stepped, block, row, baseline.channels, state)
        if broken:
            level, state.warned_share = math.nan, 0.0
            state.steps = StepWatch(state.steps.recent if state.shift else 0)
        elif place < 0:
            block.levels.append(float(was_open))
            continue
        elif blind or (not was_open and state.steps.is_suspicious):
            level, block.scores[row] = 0.0, np.nan
        elif was_open and strong[place]:
            level = max(levels[place], CALM_LEVEL)  # Doubt delays a warning, and never clears one.
        else:
            level = levels[place]
        block.levels.append(level)
        if trigger.advance(level):
            block.turns.append((row, Turn.CLEARED if was_open else Turn.RAISED))
        elif level >= 1 and not state.steps.jump:
            block.turns.append((row, Turn.STANDS))


def _tell_step(stepped: int, block: Block, row: int, channels: Channels, state: State) -> None:
    at = to_datetime(block.samples.times[row])
    state.stepped = NETWORK if state.withholds_names else stepped
    if state.stepped != NETWORK:
        block.notices.append(
            Notice(NoticeKind.METER_STEP, at, channels.meters[channels.meter_index[stepped]])
        )
    elif not state.withholds_names:
        block.notices.append(Notice(NoticeKind.NETWORK_CHANGED, at))
