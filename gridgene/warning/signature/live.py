"""The matcher: runs the stages over each batch, turns evidence into warnings, and adapts between blocks."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import pairwise

import numpy as np

from gridgene import archive
from gridgene.errors import InputError
from gridgene.network.model import Component, Network
from gridgene.readings import Samples, to_datetime
from gridgene.warning.matcher import (
    Alert,
    Calibration,
    Gene,
    Notice,
    NoticeKind,
    Step,
    Trace,
)
from gridgene.warning.runs import RELEARNING_SAMPLES
from gridgene.warning.scoring import WEEK
from gridgene.warning.signature.baseline import SIGNATURE_SCALE
from gridgene.warning.signature.budget import Adaptation, Peaks
from gridgene.warning.signature.evidence import Bank, Evidence
from gridgene.warning.signature.naming import is_outdated, rank
from gridgene.warning.signature.physics import balanced, stretches
from gridgene.warning.signature.screening import Screened
from gridgene.warning.signature.state import Block, State, Trained
from gridgene.warning.signature.steps import (
    FIRST_MEASURE_SAMPLES,
    LASTING_SAMPLES,
    LASTING_TIME,
    NETWORK,
    Relearning,
    Shift,
    Signs,
    StepWatch,
    read_signs,
)
from gridgene.warning.trigger import CALM_LEVEL, Trigger

# Whatever adapts does so only between blocks of this many samples, counted from the matcher's start. A block
# can then be computed at once, and yet any batch sizes give the same warnings.
BLOCK = 64
# Warnings that fill half of the last four horizons, with no outage, are a changed grid and not a fault.
_LASTING_HORIZONS, _LASTING_SHARE = 4, 0.5


class Matcher:
    def __init__(self, trained: Trained, genes: Sequence[Gene], state: State | None = None) -> None:
        self._trained, self._baseline, self._genes = trained, trained.baseline, tuple(genes)
        baseline, physics = trained.baseline, trained.baseline.physics
        network = state.network if state else physics.reference if physics else None
        self._bank = Bank(baseline, self._genes, network)
        self._metered = baseline.metered(network)
        self._lasting = max(LASTING_SAMPLES, LASTING_TIME / trained.basis.sampling.interval)
        self._state = state or State(
            network,
            baseline.screen.start(),
            baseline.normal.start(),
            self._bank.start(),
            Adaptation(self._bank.variances, copy.deepcopy(trained.peaks) or Peaks()),
            np.ones(len(baseline.channels)),
        )
        if self._state.evidence.sums.shape != self._bank.variances.shape:
            raise InputError("the checkpoint was made with other genes")

    @property
    def components(self) -> tuple[Component, ...]:
        return self._bank.components

    def checkpoint(self) -> bytes:
        return archive.pack(self._state)

    def relearn(self, meter: str) -> None:
        channels = self._baseline.channels
        own = np.flatnonzero(np.array(channels.meters)[channels.meter_index] == meter)
        if len(own):
            self._begin_relearning(meter, own, announced=False)

    def reconfigure(self, network: Network) -> None:
        state, physics, network = self._state, self._baseline.physics, balanced(network)
        if physics is None or network == state.network:
            return
        self._end_shift()
        self._bank, self._metered = (
            Bank(self._baseline, self._genes, network),
            self._baseline.metered(network),
        )
        state.network, state.evidence, state.starts_afresh = network, self._bank.start(), True
        state.adaptation = Adaptation(self._bank.variances, state.adaptation.peaks)
        state.steps = StepWatch()
        if state.stepped == NETWORK:
            state.stepped = None
        if network != physics.reference:
            # Even a power flow that follows the switches errs in new ways. A short first block measures how.
            state.shift = Shift(explained=physics.is_confirmed)
            state.seen += (-FIRST_MEASURE_SAMPLES - state.seen) % BLOCK
            state.untold += [(NoticeKind.NETWORK_CHANGED, "", False)] * state.withholds_names

    def feed(self, samples: Samples, learn: bool = True) -> Step:
        return self.join(list(self.blocks(samples, np.full(len(samples), learn))))

    def replay(self, samples: Samples, learn: np.ndarray) -> Iterator[Block]:
        """Like `blocks`, over past samples: under the configurations that training was told of."""
        for rows, network in stretches(samples, self._baseline.physics):
            if network:
                self.reconfigure(network)
            yield from self.blocks(samples[rows], learn[rows])

    def blocks(self, samples: Samples, learn: np.ndarray) -> Iterator[Block]:
        edges = sorted({0, *range(-self._state.seen % BLOCK, len(samples), BLOCK), len(samples)})
        for start, end in pairwise(edges):
            yield self._advance(samples[start:end], learn[start:end])
            if self._state.seen % BLOCK == 0:
                self._adapt()

    def join(self, blocks: Sequence[Block]) -> Step:
        return Step(
            "".join(block.letters for block in blocks),
            tuple(alert for block in blocks for alert in block.alerts),
            tuple(notice for block in blocks for notice in block.notices),
            tuple(calibration for block in blocks for calibration in block.calibrations),
            Trace(
                np.concatenate([np.empty(0), *(block.levels for block in blocks)]),
                np.concatenate([np.empty(0, np.int32), *(block.leaders for block in blocks)]),
                self._bank.components,
            ),
        )

    def arm(self, trained: Trained) -> None:
        """After samples that only set the scene: from here on, warn and tell of failed meters."""
        self._trained, state = trained, self._state
        state.adaptation.peaks = copy.deepcopy(trained.peaks) or Peaks()
        state.screen.troubles = np.zeros_like(state.screen.troubles)
        state.stepped, state.relearning, state.trigger, state.warning = None, {}, Trigger(), None
        state.steps = StepWatch(state.steps.latest)
        state.untold = [(NoticeKind.NETWORK_CHANGED, "", False)] if state.withholds_names else []

    def _advance(self, samples: Samples, learn: np.ndarray) -> Block:
        state, rows = self._state, len(samples)
        screened = self._baseline.screen.advance(samples, state.screen)
        unjudged = np.full(rows, np.nan)
        letters = self._letters(samples, screened)
        block = Block(letters, unjudged, unjudged.copy(), np.full(rows, -1, np.int32), unjudged.copy())
        first = to_datetime(samples.times[0])
        block.notices += [Notice(kind, first, meter, ended) for kind, meter, ended in state.untold]
        state.untold = []
        self._calibrate(first, block)
        usable = np.flatnonzero(screened.usable)
        evidence, signs = self._weigh(screened, usable, learn)
        block.scores[usable] = evidence.scores
        if self._bank.patterns:
            block.leaders[usable] = evidence.posterior.argmax(axis=1)
            block.posteriors[usable] = evidence.posterior.max(axis=1)
        places = np.where(screened.usable, screened.usable.cumsum() - 1, -1).tolist()
        for row, (place, broken) in enumerate(zip(places, screened.broken.tolist(), strict=True)):
            kept = "" if broken else state.letters
            state.letters = (kept + letters[row])[-2 * self._trained.basis.settings.gene_length :]
            if place >= 0 and not screened.fresh[row]:
                self._watch_steps(samples.times[row], signs[place], block)
            self._judge(samples.times[row], row, broken, evidence, place, block)
        block.notices = sorted([*block.notices, *screened.notices], key=lambda notice: notice.at)
        state.seen += rows
        self._note(screened, usable, learn, evidence, block)
        return block

    def _letters(self, samples: Samples, screened: Screened) -> str:
        """A failed meter counts as missing, and a relearnt one is put back on its old scale."""
        channels, state = self._baseline.channels, self._state
        values = np.where(screened.failed[:, :, None], np.nan, samples.values)
        values[:, channels.meter_index, channels.quantities] /= state.gains
        for meter in state.relearning:
            values[~screened.outage, channels.meters.index(meter)] = np.nan
        return self._trained.states.letters(replace(samples, values=values))

    def _weigh(
        self, screened: Screened, usable: np.ndarray, learn: np.ndarray
    ) -> tuple[Evidence, list[Signs]]:
        state, readings, fresh = self._state, screened.values[usable], screened.fresh[usable]
        breaks = screened.broken.cumsum()
        resets = np.diff(breaks[usable], prepend=-int(state.forgets)) > 0
        if len(usable):
            fresh[0] |= state.starts_afresh
            state.starts_afresh, state.forgets = False, bool(breaks[-1] > breaks[usable[-1]])
        else:
            state.forgets |= bool(breaks[-1])
        values = readings / state.gains
        for relearning in state.relearning.values():
            values[:, relearning.channels] = np.nan
        residuals = self._baseline.normal.advance(values, fresh | resets, self._metered, state.residual)
        for relearning in state.relearning.values():
            relearning.note(readings[learn[usable]], residuals.completed[learn[usable]])
        variances = state.adaptation.variances
        if shift := state.shift:
            residuals = replace(residuals, whitened=shift.level(self._baseline, residuals.whitened))
            variances = variances if shift.variances is None else shift.variances
        evidence = self._bank.advance(residuals, resets, variances, state.evidence)
        return evidence, read_signs(self._baseline, residuals.whitened, evidence)

    def _watch_steps(self, instant: np.datetime64, signs: Signs, block: Block) -> None:
        state, channels = self._state, self._baseline.channels
        if state.is_blind:
            state.steps = StepWatch(signs.misfit)  # What is left of this step is no new one.
            return
        is_open, withheld = state.trigger.is_open, state.withholds_names
        if withheld:  # No single meter can be judged while the network is unknown.
            signs = signs._replace(doubtful=False, channel=None)
        state.stepped = state.steps.advance(self._baseline, signs, is_open, self._lasting)
        state.warned_share += (is_open - state.warned_share) / (_LASTING_HORIZONS * self._baseline.horizon)
        if state.stepped is None and state.warned_share <= _LASTING_SHARE:
            return
        if withheld:
            state.stepped = NETWORK
        elif state.stepped is None or state.stepped == NETWORK:
            state.stepped = NETWORK
            block.notices.append(Notice(NoticeKind.NETWORK_CHANGED, to_datetime(instant)))
        else:
            meter = channels.meters[channels.meter_index[state.stepped]]
            block.notices.append(Notice(NoticeKind.METER_STEP, to_datetime(instant), meter))

    def _judge(
        self, instant: np.datetime64, row: int, broken: bool, evidence: Evidence, place: int, block: Block
    ) -> None:
        """Raise, re-rank or clear the warning. A sample with too few readings changes nothing."""
        state, warning = self._state, self._state.warning
        if broken:
            level, state.warned_share = math.nan, 0.0
            state.steps = StepWatch(state.steps.recent if state.shift else 0)
        elif place < 0:
            block.levels[row] = float(state.trigger.is_open)
            return
        elif state.is_blind or (state.steps.is_suspicious and not warning):
            level, block.scores[row] = 0.0, np.nan
        else:
            level = float(block.scores[row]) / state.threshold
            if warning and evidence.strengths[place] >= CALM_LEVEL * state.threshold:
                level = max(level, CALM_LEVEL)  # Doubt delays a warning, and never clears one.
        block.levels[row] = level
        if state.withholds_names:
            block.leaders[row] = -1
        changed = state.trigger.advance(level)
        if warning and changed:
            score = round(float(np.nan_to_num(block.scores[row])), 2)
            cleared = replace(
                warning, at=to_datetime(instant), score=score, letters=state.letters, cleared=True
            )
            block.alerts.append(cleared)
            state.warning = None
        elif changed or (
            warning
            and level >= 1
            and not state.steps.jump
            and self._is_outdated(warning, evidence.posterior[place])
        ):
            at = to_datetime(instant)
            state.warning = Alert(
                warning.raised_at if warning else at,
                at,
                round(float(block.scores[row]), 2),
                state.threshold,
                ()
                if state.withholds_names
                else rank(self._bank, evidence.shares[place], self._trained.confidence),
                state.letters,
                self._baseline.channels.deviations(evidence.views[place, SIGNATURE_SCALE]),
            )
            block.alerts.append(state.warning)

    def _is_outdated(self, warning: Alert, posterior: np.ndarray) -> bool:
        withheld = self._state.withholds_names
        if withheld or not warning.candidates:
            return withheld == bool(warning.candidates)
        return is_outdated(self._bank, warning.candidates[0], posterior)

    def _note(
        self, screened: Screened, usable: np.ndarray, learn: np.ndarray, evidence: Evidence, block: Block
    ) -> None:
        """Keep what these rows will teach. What came within a horizon before a break never will."""
        state = self._state
        last_break = np.flatnonzero(screened.broken).max(initial=-1)
        if last_break >= 0:
            first_row = state.seen - len(learn) + int(screened.broken.argmax())
            lessons = state.adaptation.lessons
            state.adaptation.lessons = [lesson for lesson in lessons if lesson.due <= first_row]
        if state.shift:
            state.shift.note(evidence.z)
            return
        kept = learn[usable] & (usable > last_break) & ~np.isnan(block.scores[usable])
        if kept.any():
            due = math.ceil(state.seen / BLOCK) * BLOCK + self._baseline.horizon
            state.adaptation.note(evidence.z[kept], evidence.scores[kept], due)

    def _calibrate(self, at: datetime, block: Block) -> None:
        """At the first sample, and then at the start of a block once a period has brought healthy time."""
        state, budget, peaks = self._state, self._trained.budget, self._state.adaptation.peaks
        first = state.calibrated_at is None
        due = (
            state.seen % BLOCK == 0
            and peaks.samples - (state.calibrated_at or 0) >= budget.period_samples / 2
        )
        if self._trained.peaks is not None and (first or due):
            state.threshold, state.calibrated_at = peaks.threshold(budget), peaks.samples
            weeks = peaks.healthy_samples(budget) * budget.interval / WEEK
            block.calibrations.append(Calibration(at, state.threshold, weeks))

    def _adapt(self) -> None:
        state, channels = self._state, self._baseline.channels
        for meter, relearning in list(state.relearning.items()):
            if relearning.samples >= RELEARNING_SAMPLES:
                state.gains[relearning.channels] = relearning.gains
                state.untold += [(NoticeKind.METER_STEP, meter, True)] * relearning.announced
                del state.relearning[meter]
        if state.shift and state.stepped is None:
            state.forgets |= state.is_blind
            if state.shift.end_block(self._bank, state.adaptation.variances):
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
        state = self._state
        if earlier := state.relearning.get(meter):
            channels, announced = np.union1d(channels, earlier.channels), announced or earlier.announced
        state.residual.held[channels] = self._baseline.normal.curvature.mean[channels]
        state.relearning[meter] = Relearning.begin(channels, announced)
        state.steps, state.adaptation.lessons, state.forgets = StepWatch(), [], True

    def _end_shift(self) -> None:
        state = self._state
        if state.stepped == NETWORK or state.withholds_names:
            state.untold.append((NoticeKind.NETWORK_CHANGED, "", True))
        state.shift, state.steps, state.warned_share, state.forgets = None, StepWatch(), 0.0, True
