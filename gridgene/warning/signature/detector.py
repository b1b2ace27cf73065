"""The running detector: it takes samples through the stages, and learns as it goes.

Whatever adapts does so after a fixed count of judged rows, so batch sizes change only the rounding.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import pairwise

import numpy as np

from gridgene import archive
from gridgene.errors import InputError
from gridgene.faults import Defect
from gridgene.genes import NO_LETTER, Gene
from gridgene.network.model import Network
from gridgene.readings import to_datetime
from gridgene.samples import Catalogue, Samples
from gridgene.warning.matcher import Alert, Calibration, Step
from gridgene.warning.quality import Quality, QualityMonitor
from gridgene.warning.signature import switching
from gridgene.warning.signature.alerts import Outbox, grid_letter
from gridgene.warning.signature.blame import GridCondition
from gridgene.warning.signature.inquiry import Inquiry
from gridgene.warning.signature.inquiry_state import InquiryState
from gridgene.warning.signature.regulator_alerts import RegulatorWatch
from gridgene.warning.signature.regulators import RegulatorState
from gridgene.warning.signature.residuals import ResidualState, Rows
from gridgene.warning.signature.setup import Setup
from gridgene.warning.signature.switching import SwitchingState
from gridgene.warning.signature.timing import LEARNING_DELAY, LEARNING_PERIOD

_MIN_PRESENT_SHARE = 0.25  # of the channels; with fewer, an instant is not judged


@dataclass
class State:
    """All that a checkpoint holds."""

    network: Network | None
    quality: QualityMonitor
    residuals: ResidualState
    inquiry: InquiryState
    regulators: list[RegulatorState]
    was_dark: np.ndarray  # (meters,) at the last sample
    was_outage: bool = True
    switching: SwitchingState = field(default_factory=SwitchingState)
    is_announced: bool = False  # what was open at its start has been told

    @classmethod
    def first(cls, setup: Setup) -> "State":
        return cls(
            setup.networks[0][1] if setup.networks else None,
            QualityMonitor.start(setup.basis.catalogue),
            setup.layout.start(),
            InquiryState.first(setup),
            [RegulatorState() for _ in setup.regulators],
            np.zeros(len(setup.channels.meters), bool),
        )

    def copy(self) -> "State":
        return deepcopy(self, {id(self.network): self.network})


class Detector:
    """A `Matcher`."""

    def __init__(self, setup: Setup, genes: Sequence[Gene], state: State) -> None:
        self._setup = setup
        self._genes = tuple(genes)
        self.state = state
        self._outbox = Outbox()
        self._calibrations: list[Calibration] = []
        self._letters: list[tuple[np.datetime64, str]] = []
        self._measurements = int((~setup.channels.is_injection).sum())
        self._arm()

    def _arm(self) -> None:
        setup = self._setup
        state = self.state
        self._physics = setup.configuration(state.network).physics
        self.inquiry = Inquiry(setup, setup.library(state.network, self._genes), state.inquiry, self._outbox)
        stuck = {
            one.component.name: one
            for one in setup.modelled(state.network, self._genes)
            if one.component and one.cause is Defect.STUCK_REGULATOR
        }
        regulators = state.network.circuit.regulators if state.network else ()
        by_index = {index: stuck[one.name] for index, one in enumerate(regulators) if one.name in stuck}
        self._regulators = RegulatorWatch(setup, self._physics, by_index, state.regulators, self._outbox)

    @property
    def catalogue(self) -> Catalogue:
        return self._setup.basis.catalogue

    def checkpoint(self) -> bytes:
        return archive.pack(self.state)

    def hand_over(self) -> State:
        """The state at the end of training, from which live detectors start. Each tells what is open anew."""
        state = self.state
        state.is_announced = False
        state.quality.troubles[:] = False
        for case in state.inquiry.alerts.cases.values():
            case.notice = None
        for _ in range(2):  # Nothing that the history taught is to be rolled back.
            self.inquiry.pursuit.state.filters.mark()
            self.inquiry.evidence.mark()
        return state

    def relearn(self, meter: str) -> None:
        self.inquiry.expect_new_gain(self.catalogue.names.index(meter))

    def set_budget(self, per_week: float, at: datetime) -> None:
        if per_week != self.state.inquiry.budget.per_week:
            self.inquiry.set_budget(per_week)
            self._calibrations.append(self.inquiry.calibration(at))

    def reconfigure(self, network: Network) -> None:
        state = self.state
        if state.network is None or network == state.switching.recorded(state.network):
            return
        try:
            conductors = len(self._setup.configuration(network).physics.conductors)  # type: ignore[union-attr]
        except InputError:
            conductors = -1
        if conductors != self._setup.layout.conductors:
            return  # It is another network, which takes a new training. Its effect is found as a step.
        state.network = network
        if home := state.switching.home:
            state.inquiry.moments = home
        state.switching = SwitchingState(is_told=state.switching.is_told, recorded_row=state.inquiry.rows)
        self._arm()
        self.inquiry.restart(state.quality.last_time)
        is_followed = self._follows_network
        if not is_followed:
            state.switching.home = state.inquiry.moments
            state.switching.settling = self._setup.timing.samples(switching.SETTLING)
        self._tell_switching(state.quality.last_time, is_open=not is_followed)

    @property
    def _follows_network(self) -> bool:
        """Where loads are not metered, no power flow can say what switching does to the readings."""
        if self._physics is None or self.state.network == self._setup.last_network:
            return True
        return self._physics.sensitivity.unmetered_share == 0

    def feed(self, samples: Samples, learn: bool = True) -> Step:
        return self.replay(samples, np.full(len(samples), learn))

    def replay(self, samples: Samples, learn: np.ndarray) -> Step:
        """Like `feed`, with a choice for each sample of whether it is learnt from."""
        outbox = self._outbox
        if len(samples) and not self.state.is_announced:
            self.state.is_announced = True
            at = to_datetime(samples.times[0])
            outbox.alerts += [replace(alert, at=at) for alert in self.open_alerts]
            outbox.notices += [self.state.switching.notice(at)] * self.state.switching.is_told
            self._calibrations.append(self.inquiry.calibration(at))
        parts = self._setup.batches(len(samples))
        letters = "".join(self._take(samples[part], learn[part]) for part in parts)
        notices = sorted(outbox.notices, key=lambda notice: (notice.at, notice.kind, notice.meter))
        step = Step(
            letters,
            tuple(outbox.alerts),
            tuple(notices),
            tuple(self._calibrations),
            None,
            tuple(outbox.excursions),
        )
        for sent in (outbox.alerts, outbox.notices, outbox.excursions, self._calibrations):
            sent.clear()
        return step

    @property
    def open_alerts(self) -> list[Alert]:
        return [*self.inquiry.alerter.open_alerts, *self._regulators.open_alerts]

    def _note_letter(self, now: np.datetime64) -> None:
        self._letters.append(
            (now, NO_LETTER if self.state.switching.settling else grid_letter(self.open_alerts))
        )

    def _take(self, samples: Samples, learn: np.ndarray) -> str:
        state = self.state
        setup = self._setup
        self._letters = []
        self._note_letter(samples.times[0])
        quality = state.quality.check(samples)
        self._outbox.notices += quality.notices
        values = setup.channels.select(quality.values)
        # While most meters are late, the rest would be judged against guesses. Suspects wait as they are.
        is_sparse = np.isfinite(values).mean(axis=1) < _MIN_PRESENT_SHARE
        is_skipped = quality.outage | is_sparse
        judged = np.flatnonzero(~is_skipped)
        values = values[judged]
        fresh = (quality.after_gap | np.r_[state.was_outage, is_skipped[:-1]])[judged]
        darkened = quality.dark & ~np.vstack([state.was_dark, quality.dark[:-1]])
        state.was_dark = quality.dark[-1]
        state.was_outage = bool(is_skipped[-1])
        is_break = darkened.any(axis=1) | quality.after_gap
        edges = np.flatnonzero(is_break | np.diff(learn, prepend=learn[0])).tolist()
        for start, end in pairwise(sorted({0, *edges, len(samples)})):
            if is_break[start]:
                is_wide = bool(quality.after_gap[start] or quality.outage[start])
                self.inquiry.interrupt(
                    to_datetime(samples.times[start]), np.flatnonzero(darkened[start]), is_wide
                )
                self._note_letter(samples.times[start])
            first, last = np.searchsorted(judged, [start, end]).tolist()
            while first < last:
                part = slice(first, min(last, first + self.inquiry.window.room))
                rows = setup.layout.advance(
                    values[part], quality.dark[judged[part]], fresh[part], self._physics, state.residuals
                )
                self._judge(samples.times[judged[part]], rows, bool(learn[start]))
                first = part.stop
        return self._spell(samples, quality, is_sparse)

    def _spell(self, samples: Samples, quality: Quality, is_sparse: np.ndarray) -> str:
        times, letters = zip(*self._letters, strict=True)
        spelt = np.array(letters)[np.searchsorted(np.array(times), samples.times, "right") - 1]
        spelt[is_sparse] = NO_LETTER
        spelt[quality.dark.any(axis=1) if self._setup.is_small else quality.outage] = "B"
        return "".join(spelt.tolist())

    def _judge(self, times: np.ndarray, rows: Rows, learn: bool) -> None:
        window = self.inquiry.window
        change = self.state.switching
        staged = window.stage(times, rows, learn)
        self.inquiry.evidence.score(staged)
        while window.count < staged.stop:
            inquiry = self.inquiry  # Settling may have replaced it.
            if change.settling:
                self._settle()
                continue
            ahead = slice(window.count, min(staged.stop, window.count + inquiry.tick))
            is_determined = inquiry.evidence.geometry.baseline.is_determined
            jumps = switching.find_jumps(window.misfits, ahead, self._measurements) if is_determined else []
            end = window.count + 1 if change.jump_row is not None else jumps[0] + 1 if jumps else staged.stop
            is_attended = inquiry.advance(min(end, window.count + inquiry.tick))
            now = window.times[window.count - 1]
            if change.jump_row is None and jumps and window.count == jumps[0] + 1:
                change.jump_row = inquiry.state.rows
                change.jump_misfit = float(window.misfits[jumps[0]])
            if is_attended or change.jump_row is not None:
                self._attend(to_datetime(now))
                self._note_letter(now)
        if not window.room:
            self._learn()

    def _attend(self, at: datetime) -> None:
        inquiry = self.inquiry
        change = self.state.switching
        is_pending = change.jump_row is not None
        reviewed = inquiry.attend(at, is_pending)
        if is_pending and not switching.is_unexplained(
            inquiry.pursuit, change, self._measurements, self._physics
        ):
            change.jump_row = None
        timing = self._setup.timing
        condition = GridCondition(
            has_unjudged_step=change.jump_row is not None,
            is_model_outdated=change.home is not None,
            is_model_new=change.recorded_row is not None
            and inquiry.state.rows - change.recorded_row <= timing.samples(LEARNING_DELAY + LEARNING_PERIOD),
            has_fresh_outage=inquiry.state.rows - inquiry.state.outage_row < inquiry.tick,
            has_stuck_regulator=bool(self._regulators.open_alerts),
        )
        inquiry.conclude(at, reviewed, condition)
        if change.jump_row is not None and inquiry.state.rows - change.jump_row >= timing.samples(
            switching.CONFIRMATION
        ):
            is_recorded = (
                change.recorded_row is not None and change.jump_row - change.recorded_row < inquiry.tick
            )
            change.jump_row = None
            change.settling = timing.samples(switching.SETTLING)
            if not is_recorded:
                change.home = change.home or inquiry.state.moments
                self._tell_switching(at, is_open=True)
            inquiry.restart(at)
        elif inquiry.is_at_tick:
            window = inquiry.window
            rows = slice(max(window.count - inquiry.tick, window.resumed), window.count)
            if change.home and self._is_home(rows):
                self._go_home(at)
                return
            if change.home is None and rows.start < rows.stop:
                self._regulators.advance(window, rows, inquiry.moved_variables(), at, inquiry.alerter.claim)
            inquiry.adapt()

    def _settle(self) -> None:
        """Take rows of a new configuration without judging them. With enough, learn it."""
        inquiry = self.inquiry
        window = inquiry.window
        change = self.state.switching
        taken = min(change.settling, window.staged - window.count)
        window.count += taken
        change.settling -= taken
        if change.settling:
            return
        rows = slice(max(0, window.count - self._setup.timing.samples(switching.SETTLING)), window.count)
        now = window.times[window.count - 1]
        if self._is_home(rows):
            self._go_home(to_datetime(now))
        else:
            self._infer_switching(rows, to_datetime(now))
            baseline = self.inquiry.evidence.geometry.baseline
            settled = window.rows(rows)
            is_known = change.home is None and switching.fits(baseline, settled)
            moments = baseline.moments if is_known else switching.relearnt(baseline, settled)
            self.inquiry.start_afresh(moments, to_datetime(now))
        self._note_letter(now)

    def _infer_switching(self, rows: slice, at: datetime) -> None:
        """If some switching explains these rows of the window, go on as if it had been recorded."""
        state = self.state
        change = state.switching
        physics = self._physics
        if change.home is None or physics is None or physics.sensitivity.unmetered_share:
            return
        layout = self._setup.layout
        window = self.inquiry.window
        recorded = change.recorded(physics.network)
        home = self._setup.baseline(change.home)
        inferred = switching.identify(layout, physics, recorded, home, window.rows(rows))
        if inferred is None:
            return
        state.network = recorded.switched(inferred)
        state.inquiry.moments = change.home
        change.home = None
        change.inferred = inferred
        change.recorded_row = state.inquiry.rows
        self._tell_switching(at, is_open=bool(inferred))
        self._arm()
        assert self._physics
        held = window.rows(slice(0, window.staged))
        shift = layout.outputs(self._physics, held) - layout.outputs(physics, held)
        window.restate(layout.restated(held, shift, self._physics))

    def _is_home(self, rows: slice) -> bool:
        """Whether these rows of the window show the recorded configuration, after another was in force."""
        home = self.state.switching.home
        window = self.inquiry.window
        if home is None or rows.start == rows.stop or not self._follows_network:
            return False
        return switching.fits(self._setup.baseline(home), window.rows(rows))

    def _go_home(self, at: datetime) -> None:
        change = self.state.switching
        assert change.home
        self.inquiry.start_afresh(change.home, at)
        change.home = None
        self._tell_switching(at, is_open=bool(change.inferred))

    def _tell_switching(self, at: datetime | None, *, is_open: bool) -> None:
        change = self.state.switching
        if at and (change.is_told != is_open or change.inferred):
            change.is_told = is_open
            self._outbox.notices.append(change.notice(at))

    def _learn(self) -> None:
        inquiry = self.inquiry
        at = to_datetime(inquiry.window.times[-1])
        if self.state.switching.settling:
            inquiry.window.forget(inquiry.learning_rows)
            return
        for channel, gain in () if self.state.switching.home else inquiry.accept_gains(at):
            self._setup.layout.regain(self.state.residuals, channel, gain)
        inquiry.learn()
        self._calibrations.append(inquiry.calibration(at))
