"""Runs the stages over each block of samples, and adapts between blocks."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from gridgene.errors import InputError
from gridgene.genes import Gene
from gridgene.network.model import Network
from gridgene.readings import to_datetime
from gridgene.samples import Samples
from gridgene.warning.matcher import Calibration, Notice, NoticeKind
from gridgene.warning.runs import RELEARNING_SAMPLES
from gridgene.warning.scoring import WEEK
from gridgene.warning.signature.budget import Adaptation, Peaks
from gridgene.warning.signature.evidence import Bank, Evidence
from gridgene.warning.signature.judging import Block, judge
from gridgene.warning.signature.odds import Verdicts
from gridgene.warning.signature.physics import balanced, stretches
from gridgene.warning.signature.screening import Screened, find_resets
from gridgene.warning.signature.signs import Signs, read_signs
from gridgene.warning.signature.state import State, Trained
from gridgene.warning.signature.steps import FIRST_MEASURE_SAMPLES, NETWORK, Relearning, Shift, StepWatch
from gridgene.warning.trigger import CALM_LEVEL, Trigger

# Whatever adapts does so only between blocks of this many samples, counted from the matcher's start. A block
# can then be computed at once, and yet any batch sizes give the same warnings.
BLOCK = 64
_SCREENED_SAMPLES = 32 * BLOCK  # Screening adapts to nothing, so it takes many blocks at once.


class Watch:
    def __init__(self, trained: Trained, genes: Sequence[Gene], state: State | None = None) -> None:
        self.trained, self._baseline, self._genes = trained, trained.baseline, tuple(genes)
        baseline, physics = trained.baseline, trained.baseline.physics
        network = state.network if state else physics.reference if physics else None
        self.bank = Bank(self._baseline, self._genes, network)
        self._metered = baseline.metered(network)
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
            edges = {0, *range(-state.seen % BLOCK, len(batch), BLOCK), len(batch)}
            for start, end in pairwise(sorted(edges)):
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
        expected, evidence, verdicts, signs = self._weigh(screened, usable)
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
        judge(block, signs, self.trained, state)
        state.seen += len(samples)
        self._note(block, usable, learn)
        self._note_gains(block, usable, learn, expected)
        return block

    def _weigh(self, screened: Screened, usable: np.ndarray) -> tuple[np.ndarray, Evidence, Verdicts, Signs]:
        """The first result is the readings, with what is expected in place of the missing."""
        state, fresh = self.state, screened.fresh[usable]
        resets, state.forgets = find_resets(screened.usable, screened.broken, state.forgets)
        if len(usable):
            fresh[0] |= state.starts_afresh
            state.starts_afresh = False
        values = screened.values[usable] / state.gains.astype(np.float32)
        for relearning in state.relearning.values():
            values[:, relearning.channels] = np.nan
        residuals = self._baseline.normal.advance(values, fresh | resets, self._metered, state.residual)
        variances = state.adaptation.variances
        if shift := state.shift:
            residuals = replace(residuals, whitened=shift.level(self._baseline, residuals.whitened))
            variances = variances if shift.variances is None else shift.variances
        evidence = self.bank.advance(residuals, resets, state.evidence)
        # No single meter can be judged while the network is unknown.
        signs = read_signs(self._baseline, residuals.whitened, evidence, not state.withholds_names)
        return residuals.completed, evidence, self.bank.odds.weigh(evidence.z, variances), signs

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

    def _note_gains(self, block: Block, usable: np.ndarray, learn: np.ndarray, expected: np.ndarray) -> None:
        """Only from calm rows: while a fault develops, what the other meters lead one to expect is biased."""
        for relearning in self.state.relearning.values():
            calm = learn & (np.array(block.levels) < CALM_LEVEL)
            rows = calm[usable] & (usable >= relearning.restart(block.screened.outage))
            relearning.note(block.screened.values[usable[rows]], expected[rows])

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
