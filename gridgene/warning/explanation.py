"""The evidence that a warning keeps, so that it can be explained years later."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from gridgene.genes import Gene
from gridgene.network.model import Component
from gridgene.warning.alignment import Aligner, Alignment, align
from gridgene.warning.matcher import Alert, Candidate, Deviation
from gridgene.warning.settings import Method, Settings

SIMILAR_FAULTS = 3


@dataclass(frozen=True)
class Match:
    """The live letters aligned against one gene's."""

    gene_key: str
    component: Component
    fault_times: tuple[datetime, ...]
    alignment: Alignment


@dataclass(frozen=True)
class Evidence:
    letters: str
    candidates: tuple[Candidate, ...]
    deviations: tuple[Deviation, ...]
    match: Match | None  # with a gene of the named component; none if it has never failed
    similar: tuple[Match, ...]


class Explainer:
    def __init__(self, genes: Sequence[Gene], settings: Settings) -> None:
        self._genes = [gene for gene in genes if gene.letters]
        self._settings = settings
        self._aligner = Aligner([gene.letters for gene in self._genes], settings.gap, settings.importances)

    def explain(self, alert: Alert) -> Evidence:
        shares = self._aligner.scores(alert.letters) / self._aligner.self_scores.clip(1)
        ranked = [self._genes[index] for index in np.argsort(-shares, kind="stable")]
        shown = _best_for(alert.candidates[0], ranked) if alert.candidates else None
        similar = [self._match(alert.letters, gene) for gene in ranked[:SIMILAR_FAULTS]]
        # Under the classic method, the alignment that ends at the newest letter is the one which warned.
        at_end = self._settings.method == Method.CLASSIC
        match = self._match(alert.letters, shown, at_end=at_end) if shown else None
        return Evidence(alert.letters, alert.candidates, alert.deviations, match, tuple(similar))

    def _match(self, letters: str, gene: Gene, *, at_end: bool = False) -> Match:
        gap = self._settings.gap
        importances = self._settings.importances
        alignment = align(letters, gene.letters, gap=gap, importances=importances, at_end=at_end)
        return Match(gene.key, gene.component, gene.fault_times, alignment)


def _best_for(leader: Candidate, ranked: list[Gene]) -> Gene | None:
    """The gene that named the component or, if that has no letters, the component's most similar."""
    own = (gene for gene in ranked if gene.component == leader.component)
    return min(own, key=lambda gene: gene.key != leader.gene_key, default=None)
