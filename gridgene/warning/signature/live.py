"""The matcher: puts the watch's verdicts into letters and warnings."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from gridgene import archive
from gridgene.genes import Gene
from gridgene.network.model import Network
from gridgene.readings import to_datetime
from gridgene.samples import Samples
from gridgene.warning.matcher import Alert, Calibration, Notice, Step, Trace
from gridgene.warning.signature.baseline import SIGNATURE_SCALE
from gridgene.warning.signature.judging import Block, Turn
from gridgene.warning.signature.naming import is_outdated, rank
from gridgene.warning.signature.state import State, Trained
from gridgene.warning.signature.watch import Watch


class Matcher:
    def __init__(self, trained: Trained, genes: Sequence[Gene], state: State | None = None) -> None:
        self._watch = Watch(trained, genes, state)
        self._state = self._watch.state

    def checkpoint(self) -> bytes:
        return archive.pack(self._state)

    def relearn(self, meter: str) -> None:
        self._watch.relearn(meter)

    def reconfigure(self, network: Network) -> None:
        self._watch.reconfigure(network)

    def arm(self, trained: Trained) -> None:
        self._watch.arm(trained)

    def feed(self, samples: Samples, learn: bool = True) -> Step:
        return self._report(self._watch.blocks(samples, np.full(len(samples), learn)))

    def replay(self, samples: Samples) -> Step:
        """Past samples, which teach nothing, under the configurations that training was told of."""
        return self._report(self._watch.replay(samples, np.zeros(len(samples), bool)))

    def _report(self, blocks: Iterable[Block]) -> Step:
        letters, leaders = [], [np.empty(0, np.int32)]
        alerts: list[Alert] = []
        notices: list[Notice] = []
        calibrations: list[Calibration] = []
        levels: list[float] = []
        for block in blocks:
            letters.append(self._letters(block))
            alerts += self._alerts(block, letters[-1])
            self._state.letters = self._latest_letters(block, letters[-1])
            notices += block.notices
            calibrations += block.calibrations
            levels += block.levels
            leaders.append(block.leaders)
        # At one instant, the watch's own notices come before those of screening, whatever the batch.
        notices.sort(key=lambda notice: notice.at)
        trace = Trace(np.array(levels), np.concatenate(leaders, dtype=np.int32), self._watch.bank.components)
        return Step("".join(letters), tuple(alerts), tuple(notices), tuple(calibrations), trace)

    def _letters(self, block: Block) -> str:
        """A failed meter counts as missing, and a relearnt one is put back on its old scale."""
        trained, state = self._watch.trained, self._state
        channels, values = trained.baseline.channels, block.samples.totals
        gains = np.ones(values.shape[1:], np.float32)
        gains[channels.meter_index, channels.quantities] = state.gains
        values = values / gains
        values[block.screened.failed] = np.nan
        for meter in state.relearning:
            values[~block.screened.outage, channels.meters.index(meter)] = np.nan
        return trained.states.letters(block.samples.with_totals(values))

    def _latest_letters(self, block: Block, letters: str) -> str:
        """The run that ends with `letters`, the first so many of the block's."""
        breaks = np.flatnonzero(block.screened.broken[: len(letters)])
        run = letters[breaks[-1] :] if len(breaks) else self._state.letters + letters
        return run[-2 * self._watch.trained.basis.settings.gene_length :]

    def _alerts(self, block: Block, letters: str) -> Iterator[Alert]:
        state, trained = self._state, self._watch.trained
        for row, turn in block.turns:
            warning, place = state.warning, block.places.item(row)
            if warning and turn is Turn.STANDS and not self._is_outdated(warning, block, place):
                continue
            at, score = to_datetime(block.samples.times[row]), block.scores.item(row)
            score = 0.0 if np.isnan(score) else round(score, 2)
            run = self._latest_letters(block, letters[: row + 1])
            if warning and turn is Turn.CLEARED:
                state.warning = None
                yield replace(warning, at=at, score=score, letters=run, cleared=True)
                continue
            state.warning = Alert(
                warning.raised_at if warning else at,
                at,
                score,
                state.threshold,
                ()
                if state.withholds_names
                else rank(self._watch.bank, block.verdicts, place, trained.confidence),
                run,
                trained.baseline.channels.deviations(block.evidence.views[place, SIGNATURE_SCALE]),
            )
            yield state.warning

    def _is_outdated(self, warning: Alert, block: Block, place: int) -> bool:
        withheld = self._state.withholds_names
        if withheld or not warning.candidates:
            return withheld == bool(warning.candidates)
        return is_outdated(self._watch.bank, warning.candidates[0], block.verdicts, place)
