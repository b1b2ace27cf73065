"""Runs the stages over each block of samples, judges when a warning is open, and adapts between blocks."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import pairwise

import numpy as np

from gridgene.errors import InputError
from gridgene.network.model import Network
from gridgene.readings import Samples, to_datetime
from gridgene.warning.matcher import Calibration, Gene, Notice, NoticeKind
from gridgene.warning.runs import RELEARNING_SAMPLES
from gridgene.warning.scoring import WEEK
from gridgene.warning.signature.budget import Adaptation, Peaks
from gridgene.warning.signature.evidence import Bank, Evidence
from gridgene.warning.signature.odds import Verdicts
from gridgene.warning.signature.physics import balanced, stretches
from gridgene.warning.signature.screening import Screened, find_resets
from gridgene.warning.signature.signs import Signs, read_signs
from gridgene.warning.signature.state import State, Trained
from gridgene.warning.signature.steps import (
    FIRST_MEASURE_SAMPLES,
    LASTING_SAMPLES,
    LASTING_TIME,
    NETWORK,
    Relearning,
    Shift,
    StepWatch,
)
from gridgene.warning.trigger import CALM_LEVEL, Trigger

# Whatever adapts does so only between blocks of this many samples, counted from the matcher's start. A block
# can then be computed at once, and yet any batch sizes give the same warnings.
BLOCK = 64
# Warnings that fill half of the last four horizons, with no outage, are a changed grid and not a fault.
_LASTING_HORIZONS, _LASTING_SHARE = 4, 0.5
_SCREENED_SAMPLES = 32 * BLOCK  # Screening adapts to nothing, so it takes many blocks at once.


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


class Watch:
    def __init__(self, trained: Trained, genes: Sequence[Gene], state: State | None = None) -> None:
        self.trained, self._baseline, self._genes = trained, trained.baseline, tuple(genes)
        baseline, physics = trained.baseline, trained.baseline.physics
        network = state.network if state else physics.reference if physics else None
        self.bank = Bank(self._baseline, self._genes, network)
        self._metered = baseline.metered(network)
        self._lasting = max(LASTING_SAMPLES, LASTING_TIME / trained.basis.sampling.interval)
        self.state = state or State(
            network,
            baseline.screen.start(),
            baseline.normal.start(),
            self.bank.start(),
            Adaptation(self.bank.variances, copy.deepcopy(trained.peaks) or Peaks()),
            np.ones(len(baseline.channels)),
        )
        if self.state.evidence.sums.shape != self.bank.variances.shape:
            raise InputError("the checkpoint was made with other genes")

    def relearn(self, meter: str) -> None:
        channels = self._baseline.channels
        own = np.flatnonzero(np.array(channels.meters)[channels.meter_index] == meter)
        if len(own):
            self._begin_relearning(meter, own, announced=False)

    def reconfigure(self, network: Network) -> None:
        state, physics, network = self.state, self._baseline.physics, balanced(network)
        if physics is None or network == state.network:
            return
        self._end_shift()
        self.bank, self._metered = Bank(self._baseline, self._genes, network), self._baseline.metered(network)
        state.network, state.evidence, state.starts_afresh = network, self.bank.start(), True
        state.adaptation = Adaptation(self.bank.variances, state.adaptation.peaks)
        state.steps = StepWatch()
        if state.stepped == NETWORK:
            state.stepped = None
        if network != physics.reference:
            # Even a power flow that follows the switches errs in new ways. A short first block measures how.
            state.shift = Shift(explained=physics.is_confirmed)
            state.seen += (-FIRST_MEASURE_SAMPLES - state.seen) % BLOCK
            state.untold += [(NoticeKind.NETWORK_CHANGED, "", False)] * state.withholds_names

    def replay(self, samples: Samples, learn: np.ndarray) -> Iterator[Block]:
        """Like `blocks`, over past samples: under the configurations that training was told of."""
        for rows, network in stretches(samples, self._baseline.physics):
            if network:
                self.reconfigure(network)
            yield from self.blocks(samples[rows], learn[rows])

    def blocks(self, samples: Samples, learn: np.ndarray) -> Iterator[Block]:
        """While a block is out, the state is that of its end, before it has adapted."""
        state = self.state
        for first in range(0, len(samples), _SCREENED_SAMPLES):
            batch, learnt = samples[first : first + _SCREENED_SAMPLES], learn[first:]
            screened = self._baseline.screen.advance(batch, state.screen)
            for start, end in pairwise(
                sorted({0, *range(-state.seen % BLOCK, len(batch), BLOCK), len(batch)})
            ):
                block = self._advance(batch[start:end], screened[start:end], learnt[start:end])
                if end == len(batch):
                    block.notices += screened.notices
                yield block
                if state.seen % BLOCK == 0:
                    self._adapt()

    def arm(self, trained: Trained) -> None:
        """After samples that only set the scene: from here on, warn and tell of failed meters."""
        self.trained, state = trained, self.state
        state.adaptation.peaks = copy.deepcopy(trained.peaks) or Peaks()
        state.screen.troubles = np.zeros_like(state.screen.troubles)
        state.stepped, state.relearning, state.trigger, state.warning = None, {}, Trigger(), None
        state.steps = StepWatch(state.steps.latest)
        state.untold = [(NoticeKind.NETWORK_CHANGED, "", False)] if state.withholds_names else []

    def _advance(self, samples: Samples, screened: Screened, learn: np.ndarray) -> Block:
        state, usable = self.state, np.flatnonzero(screened.usable)
        evidence, verdicts, signs = self._weigh(screened, usable, learn)
        places, leaders = np.full((2, len(samples)), -1)
        scores, certainties = np.full((2, len(samples)), np.nan)
        places[usable], scores[usable] = np.arange(len(usable)), verdicts.scores
        if not state.withholds_names:
            leaders[usable] = verdicts.leaders
        certainties[usable] = verdicts.certainties
        block = Block(samples, screened, evidence, verdicts, places, scores, leaders, certainties)
        block.notices += [
            Notice(kind, to_datetime(samples.times[0]), meter, ended) for kind, meter, ended in state.untold
        ]
        state.untold = []
        self._calibrate(block)
        self._judge(block, signs)
        state.seen += len(samples)
        self._note(block, usable, learn)
        return block

    def _weigh(
        self, screened: Screened, usable: np.ndarray, learn: np.ndarray
    ) -> tuple[Evidence, Verdicts, Signs]:
        state, readings, fresh = self.state, screened.values[usable], screened.fresh[usable]
        resets, state.forgets = find_resets(screened.usable, screened.broken, state.forgets)
        if len(usable):
            fresh[0] |= state.starts_afresh
            state.starts_afresh = False
        values = readings / state.gains.astype(np.float32)
        for relearning in state.relearning.values():
            values[:, relearning.channels] = np.nan
        residuals = self._baseline.normal.advance(values, fresh | resets, self._metered, state.residual)
        for relearning in state.relearning.values():
            relearning.note(readings[learn[usable]], residuals.completed[learn[usable]])
        variances = state.adaptation.variances
        if shift := state.shift:
            residuals = replace(residuals, whitened=shift.level(self._baseline, residuals.whitened))
            variances = variances if shift.variances is None else shift.variances
        evidence = self.bank.advance(residuals, resets, state.evidence)
        # No single meter can be judged while the network is unknown.
        signs = read_signs(self._baseline, residuals.whitened, evidence, not state.withholds_names)
        return evidence, self.bank.odds.weigh(evidence.z, variances), signs

    def _judge(self, block: Block, signs: Signs) -> None:
        """Open and clear the warning. A sample with too few readings changes nothing."""
        state, trigger, blind = self.state, self.state.trigger, self.state.is_blind
        levels = (block.verdicts.scores / state.threshold).tolist()
        strong = (block.verdicts.strengths >= CALM_LEVEL * state.threshold).tolist()
        memory = _LASTING_HORIZONS * self._baseline.horizon
        rows = zip(
            block.places.tolist(), block.screened.fresh.tolist(), block.screened.broken.tolist(), strict=True
        )
        for row, (place, fresh, broken) in enumerate(rows):
            was_open = trigger.is_open
            if place >= 0 and not fresh:
                if blind:
                    state.steps = StepWatch(signs.misfits[place])  # What is left of this step is no new one.
                else:
                    stepped = state.steps.advance(self._baseline, signs, place, was_open, self._lasting)
                    state.warned_share += (was_open - state.warned_share) / memory
                    if blind := stepped is not None or state.warned_share > _LASTING_SHARE:
                        self._tell_step(NETWORK if stepped is None else stepped, block, row)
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

    def _tell_step(self, stepped: int, block: Block, row: int) -> None:
        state, channels, at = self.state, self._baseline.channels, to_datetime(block.samples.times[row])
        state.stepped = NETWORK if state.withholds_names else stepped
        if state.stepped != NETWORK:
            block.notices.append(
                Notice(NoticeKind.METER_STEP, at, channels.meters[channels.meter_index[stepped]])
            )
        elif not state.withholds_names:
            block.notices.append(Notice(NoticeKind.NETWORK_CHANGED, at))

    def _note(self, block: Block, usable: np.ndarray, learn: np.ndarray) -> None:
        """Keep what these rows will teach. What came within a horizon before a break never will."""
        state, breaks = self.state, np.flatnonzero(block.screened.broken)
        kept = (learn & ~np.isnan(block.scores))[usable]
        if len(breaks):
            first_row = state.seen - len(learn) + breaks[0]
            state.adaptation.lessons = [
                lesson for lesson in state.adaptation.lessons if lesson.due <= first_row
            ]
            kept &= usable > breaks[-1]
        if state.shift:
            state.shift.note(block.evidence.z)
        elif kept.any():
            due = math.ceil(state.seen / BLOCK) * BLOCK + self._baseline.horizon
            state.adaptation.note(block.evidence.z, block.verdicts.scores, kept, due)

    def _calibrate(self, block: Block) -> None:
        """At the first sample, and then at the start of a block once a period has brought healthy time."""
        state, budget, peaks = self.state, self.trained.budget, self.state.adaptation.peaks
        first = state.calibrated_at is None
        due = (
            state.seen % BLOCK == 0
            and peaks.samples - (state.calibrated_at or 0) >= budget.period_samples / 2
        )
        if self.trained.peaks is not None and (first or due):
            state.threshold, state.calibrated_at = peaks.threshold(budget), peaks.samples
            weeks = peaks.healthy_samples(budget) * budget.interval / WEEK
            block.calibrations.append(
                Calibration(to_datetime(block.samples.times[0]), state.threshold, weeks)
            )

    def _adapt(self) -> None:
        state, channels = self.state, self._baseline.channels
        for meter, relearning in list(state.relearning.items()):
            if relearning.samples >= RELEARNING_SAMPLES:
                state.gains[relearning.channels] = relearning.gains
                state.untold += [(NoticeKind.METER_STEP, meter, True)] * relearning.announced
                del state.relearning[meter]
        if state.shift and state.stepped is None:
            state.forgets |= state.is_blind
            if state.shift.end_block(self.bank, state.adaptation.variances):
                self._end_shift()
        if state.stepped == NETWORK:
            state.shift, state.adaptation.lessons = Shift(explained=False), []
            state.warned_share = 0.0
        elif state.stepped is not None:
            meter = channels.meters[channels.meter_index[state.stepped]]
            self._begin_relearning(meter, np.array([state.stepped]), announced=True)
        state.stepped = None
        state.adaptation.learn(state.seen)

    def _begin_relearning(self, meter: str, channels: np.ndarray, announced: bool) -> None:
        state = self.state
        if earlier := state.relearning.get(meter):
            channels, announced = np.union1d(channels, earlier.channels), announced or earlier.announced
        state.residual.held[channels] = self._baseline.normal.curvature.mean[channels]
        state.relearning[meter] = Relearning.begin(channels, announced)
        state.steps, state.adaptation.lessons, state.forgets = StepWatch(), [], True

    def _end_shift(self) -> None:
        state = self.state
        if state.stepped == NETWORK or state.withholds_names:
            state.untold.append((NoticeKind.NETWORK_CHANGED, "", True))
        state.shift, state.steps, state.warned_share, state.forgets = None, StepWatch(), 0.0, True
