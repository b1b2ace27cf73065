"""The paper's method: warn when the grid's letters align with those that led up to a logged fault."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np

from gridgene import archive
from gridgene.errors import InputError
from gridgene.faults import Fault
from gridgene.genes import NO_LETTER, Gene, Origin, gene_key
from gridgene.network.model import Network
from gridgene.progress import Progress, part
from gridgene.readings import to_datetime, to_instant
from gridgene.samples import Samples
from gridgene.warning.alignment import Aligner
from gridgene.warning.matcher import (
    CANDIDATES,
    UNFORESEEABLE,
    Alert,
    Basis,
    Candidate,
    Deviation,
    Fact,
    History,
    Step,
    Trace,
    Training,
)
from gridgene.warning.quality import QualityMonitor
from gridgene.warning.runs import after_gap, dead_meters
from gridgene.warning.settings import SHORTEST_GENE, Settings
from gridgene.warning.states import FOLDS, StateModel, fit_states
from gridgene.warning.trigger import Trigger

CALM_LEVEL = 0.9  # Some gene always half matches, so under a wider band a warning would never clear.
RELEARNING_SAMPLES = 96  # for a swapped meter's baseline: a daily cycle, at 15 minutes
_CHUNK = 256  # Samples aligned at once, which bounds the memory for their scores.


def train(history: History, settings: Settings, progress: Progress) -> Training:
    samples = history.samples
    basis = Basis(settings, samples.catalogue, to_datetime(samples.times[-1]))
    model = Model(basis, fit_states(history, settings, part(progress, 0, 0.9)))
    progress(0.9, "Building the gene table")
    genes = {gene.key: gene for gene in model.encode(samples, history.learnable_faults) if gene}
    if not genes:
        raise InputError("no faults to learn from: too few meters report just before any logged fault")
    accuracy = max(size.accuracy for size in model.states.accuracy_by_size)
    facts = (
        Fact("Hidden units of the BP network", str(len(model.states.network.hidden))),
        Fact(f"States right in {FOLDS}-fold cross-validation", f"{accuracy:.1%}"),
        Fact("Faults that became genes", f"{len(genes)} of {len(history.faults)}"),
    )
    caution = (
        "Four letters say how bad the grid is, not where, so the classic method often names the wrong "
        "component, and it keeps to no false-warning budget. A backtest shows both on your own history."
    )
    return Training(model, tuple(genes.values()), facts, (caution,))


@dataclass(frozen=True, eq=False)
class Model:
    basis: Basis
    states: StateModel

    def letters(self, samples: Samples) -> str:
        return self.states.letters(samples)

    def goals(self, samples: Samples) -> np.ndarray:
        return self.states.goals(samples)

    def encode(self, samples: Samples, faults: Sequence[Fault]) -> list[Gene | None]:
        return [self._encode(samples, fault) for fault in faults]

    def _encode(self, samples: Samples, fault: Fault) -> Gene | None:
        length = self.basis.settings.gene_length
        letters = self.states.letters_before(samples, fault.time, length)
        too_short = len(letters) - letters.count(NO_LETTER) < min(SHORTEST_GENE, length)
        if fault.component is None or fault.onset in UNFORESEEABLE or too_short:
            return None
        key = gene_key(Origin.OBSERVED, fault.component, [fault.time])
        return Gene(key, fault.component, Origin.OBSERVED, letters, fault_times=(fault.time,))

    def deviations(self, gene: Gene) -> tuple[Deviation, ...]:
        """None: letters do not say which channel moved."""
        return ()

    def likeness(self, genes: Sequence[Gene], others: Sequence[Gene]) -> np.ndarray:
        """The alignment score as a share of the larger of the two scores against themselves."""
        aligner = self.aligner(others)
        likeness = np.empty((len(genes), len(others)), np.float32)
        for row, gene, own in zip(likeness, genes, self.aligner(genes).self_scores, strict=True):
            row[:] = aligner.scores(gene.letters) / aligner.self_scores.clip(max(own, 1))
        return likeness

    def rehearse(self, samples: Samples, tables: Sequence[Sequence[Gene]]) -> list[tuple[Alert, ...]]:
        return [Matcher(self, genes).feed(samples).alerts for genes in tables]

    def start(self, genes: Sequence[Gene], checkpoint: bytes | None = None) -> "Matcher":
        return Matcher(self, genes, archive.unpack(checkpoint, _State) if checkpoint else None)

    def aligner(self, genes: Sequence[Gene]) -> Aligner:
        settings = self.basis.settings
        return Aligner([gene.letters for gene in genes], settings.gap, settings.importances)


@dataclass
class _State:
    rows: np.ndarray  # the aligner's
    offsets: np.ndarray  # (meters, QUANTITIES) how far a relearnt meter reads above its history
    quality: QualityMonitor
    relearning: dict[str, np.ndarray] = field(default_factory=dict)  # each such meter's samples so far
    last_time: datetime | None = None
    letters: str = ""
    trigger: Trigger = field(default_factory=Trigger)
    warning: Alert | None = None


class Matcher:
    """Keeps one row of each gene's alignment matrix, so a sample costs the same however long it has run."""

    def __init__(self, model: Model, genes: Sequence[Gene], state: _State | None = None) -> None:
        self._model = model
        self._settings = model.basis.settings
        self._genes = tuple(genes)
        self._aligner = model.aligner(genes)
        indices = {component: index for index, component in enumerate(sorted({g.component for g in genes}))}
        self._components = tuple(indices)
        self._owners = np.array([indices[gene.component] for gene in genes], np.int32)
        self._state = state or _State(
            self._aligner.start(),
            np.zeros_like(model.states.scale.mean),
            QualityMonitor.start(model.basis.catalogue),
        )

    def checkpoint(self) -> bytes:
        return archive.pack(self._state)

    def relearn(self, meter: str) -> None:
        self._state.relearning[meter] = self._state.offsets[:0]

    def set_budget(self, per_week: float, at: datetime) -> None:
        """The threshold is a setting, and keeps to no budget."""

    def reconfigure(self, network: Network) -> None:
        """Letters are judged without a network."""

    def feed(self, samples: Samples, learn: bool = True) -> Step:
        state = self._state
        quality = state.quality.check(samples)
        failed = quality.failed
        samples = self._rebase(
            samples.with_totals(np.where(failed[:, :, None], np.nan, samples.totals)), learn
        )
        letters = self._model.letters(samples)
        previous = to_instant(state.last_time) if state.last_time else None
        interrupted = self._model.states.outages(samples) | after_gap(samples, previous)
        levels = np.full(len(samples), np.nan)
        leaders = np.full(len(samples), -1, np.int32)
        alerts = []
        for row, shares in enumerate(self._shares(letters, interrupted)):
            kept = "" if interrupted[row] else state.letters
            state.letters = (kept + letters[row])[-2 * self._settings.gene_length :]
            if shares.any():
                best = shares.argmax()
                levels[row] = shares[best] / self._settings.threshold
                leaders[row] = self._owners[best]
            elif not interrupted[row]:
                levels[row] = 0
            if alert := self._judge(samples.times[row], levels[row], leaders[row], shares):
                alerts.append(alert)
        if len(samples):
            state.last_time = to_datetime(samples.times[-1])
        return Step(
            letters,
            tuple(alerts),
            quality.notices,
            trace=Trace(levels, leaders, self._components, CALM_LEVEL),
        )

    def _shares(self, letters: str, interrupted: np.ndarray) -> Iterator[np.ndarray]:
        """For each letter, each gene's score as a share of its score against itself."""
        starts = np.union1d(np.flatnonzero(interrupted), np.arange(0, len(letters), _CHUNK))
        for start, end in zip(starts, [*starts[1:], len(letters)], strict=False):
            if interrupted[start]:
                self._state.rows[:] = 0
                yield np.zeros(len(self._genes))
            scores = self._aligner.advance(self._state.rows, letters[start + interrupted[start] : end])
            yield from scores / self._aligner.self_scores.clip(1)

    def _judge(self, instant: np.datetime64, level: float, leader: int, shares: np.ndarray) -> Alert | None:
        """The alert that this sample raises, re-ranks or clears, if it does."""
        state = self._state
        warning = self._state.warning
        changed = state.trigger.advance(level, CALM_LEVEL)
        overtaken = warning and level >= 1 and warning.candidates[0].component != self._components[leader]
        if not (changed or overtaken):
            return None
        at = to_datetime(instant)
        score = float(shares.max(initial=0))
        if warning and changed:
            state.warning = None
            return replace(warning, at=at, score=score, letters=state.letters, cleared=True)
        raised_at = warning.raised_at if warning else at
        state.warning = Alert(
            raised_at, at, score, self._settings.threshold, self._rank(shares), state.letters
        )
        return state.warning

    def _rank(self, shares: np.ndarray) -> tuple[Candidate, ...]:
        """The leading components, each by its best gene."""
        order = np.argsort(-shares, kind="stable")
        firsts = np.sort(np.unique(self._owners[order], return_index=True)[1])[:CANDIDATES]
        return tuple(
            Candidate(self._genes[index].component, float(shares[index]), self._genes[index].key)
            for index in order[firsts]
            if shares[index] > 0
        )

    def _rebase(self, samples: Samples, learn: bool) -> Samples:
        """Take out the offsets of relearnt meters. A meter counts as missing while its offset is measured."""
        state = self._state
        values = samples.totals.copy()
        live = ~dead_meters(samples)
        for meter, seen in list(state.relearning.items()):
            column = samples.meters.index(meter)
            usable = live[:, column] & ~np.isnan(values[:, column]).all(axis=1) & learn
            rows = np.flatnonzero(usable)[: RELEARNING_SAMPLES - len(seen)]
            seen = state.relearning[meter] = np.concatenate([seen, values[rows, column]])
            done = len(seen) == RELEARNING_SAMPLES
            values[: rows[-1] + 1 if done else None, column] = np.nan
            if done:
                errors = np.ma.masked_invalid(seen - self._model.states.scale.mean[column])
                state.offsets[column] = errors.mean(axis=0).filled(0)
                del state.relearning[meter]
        return samples.with_totals(values - state.offsets * live[:, :, None])
