"""Follows each regulator, and warns of one that is stuck."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cached_property

import numpy as np

from gridgene.warning.matcher import Alert, Candidate
from gridgene.warning.signature import findings
from gridgene.warning.signature.alerts import Outbox
from gridgene.warning.signature.hypotheses import Hypothesis
from gridgene.warning.signature.physics import Physics
from gridgene.warning.signature.regulators import THRESHOLD, RegulatorFit, RegulatorReader, RegulatorState
from gridgene.warning.signature.setup import Setup
from gridgene.warning.signature.window import Window

_REST_MEMORY = timedelta(hours=6)  # of the tap's resting value
_CLEARING_MOVE = timedelta(hours=2)  # A shorter one may be a few bad readings, and ends no warning.
_CONFIDENCE = 0.85  # The other explanations are a control that was set anew, and a tap at its limit.
_REVISED_SIZE = 1.25


class RegulatorWatch:
    def __init__(
        self,
        setup: Setup,
        physics: Physics | None,
        hypotheses: dict[int, Hypothesis],
        states: Sequence[RegulatorState],
        outbox: Outbox,
    ) -> None:
        """`hypotheses` has, by its index, each regulator whose gene is in the table."""
        self._setup = setup
        self._outbox = outbox
        moved = (fit.transferred(physics) for fit in setup.regulators if physics)
        self._transferred = [channel for own in moved for channel in own.tolist()]
        pairs = zip(setup.regulators, states, strict=True)
        self._watched = [
            (fit, hypotheses[fit.index], state) for fit, state in pairs if fit.index in hypotheses
        ]

    @cached_property
    def _reader(self) -> RegulatorReader:
        return RegulatorReader([fit for fit, _, _ in self._watched])

    @property
    def open_alerts(self) -> list[Alert]:
        return [state.alert for _, _, state in self._watched if state.alert]

    def advance(
        self, window: Window, rows: slice, masked: np.ndarray, at: datetime, claim: Callable[[datetime], bool]
    ) -> None:
        """Take some of the window's rows. `masked`, (variables,), marks those that another defect moves."""
        if not self._watched:
            return
        missing = window.missing[rows] | masked
        missing[:, self._transferred] = True
        timing = self._setup.timing
        all_taps, all_errors = self._reader.read(window.variables[rows], missing, window.sensed[rows])
        all_taps[~window.is_complete[rows]] = np.nan
        for (fit, hypothesis, state), taps, errors in zip(
            self._watched, all_taps.T, all_errors.T, strict=True
        ):
            told = state.alert
            move_rows = timing.samples(_CLEARING_MOVE) if told else 1
            moved = state.advance(fit, taps, errors, timing.samples(_REST_MEMORY), move_rows)
            if told and moved:
                self._outbox.alerts.append(replace(told, at=at, cleared=True))
                state.alert = None
            elif told or (state.evidence >= THRESHOLD and not self._is_overtaxed(fit) and claim(at)):
                alert = self._alert(fit, hypothesis, state, errors, at)
                if not told or _size(alert) > _REVISED_SIZE * _size(told):
                    state.alert = alert
                    self._outbox.alerts.append(alert)

    def _is_overtaxed(self, fit: RegulatorFit) -> bool:
        """Beyond a stuck regulator, a sound one may run out of taps."""
        return any(state.alert for other, _, state in self._watched if other.index in fit.upstream)

    def _alert(
        self,
        fit: RegulatorFit,
        hypothesis: Hypothesis,
        state: RegulatorState,
        errors: np.ndarray,
        at: datetime,
    ) -> Alert:
        assert hypothesis.component
        channels = self._setup.channels
        names = [channels.channels[channel].meter for channel in fit.channels]
        beyond = tuple(dict.fromkeys(names[: fit.beyond]))
        before = tuple(dict.fromkeys(names[fit.beyond :]))
        excesses = (abs(errors) - fit.half_band) / fit.noise
        is_seen = np.isfinite(excesses)
        deviations = np.zeros(len(channels))
        deviations[fit.channels[: fit.beyond]] = (
            np.nan_to_num(errors[abs(np.nan_to_num(errors)).argmax()]) / fit.noise
        )
        return Alert(
            state.alert.raised_at if state.alert else at,
            at,
            round(state.evidence, 2),
            THRESHOLD,
            (Candidate(hypothesis.component, 1.0, hypothesis.gene_key, _CONFIDENCE),),
            findings.spell(
                np.nan_to_num(excesses),
                is_seen * 1.0,
                1 / (fit.noise * fit.set_volts),
                hypothesis.sizes,
                self._setup.basis.settings.gene_length,
            ),
            channels.largest(deviations),
            finding=findings.describe(
                hypothesis, hypothesis.component, state.excess * fit.set_volts, 1, beyond, before
            ),
        )


def _size(alert: Alert) -> float:
    return (alert.finding.size or 0) if alert.finding else 0
