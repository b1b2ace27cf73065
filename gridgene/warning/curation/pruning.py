"""The smallest table that holds its cross-validated accuracy.

A gene that goes is merged into the nearest that stays, so the table keeps what its fault taught.
Each size is measured on the very table that would be proposed, just as a draft's evidence is.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gridgene.genes import Gene, Origin
from gridgene.network.model import Component
from gridgene.progress import Progress, silent
from gridgene.warning.curation.folds import cross_validate
from gridgene.warning.curation.merging import consensus
from gridgene.warning.curation.redundancy import Group
from gridgene.warning.matcher import History, Model
from gridgene.warning.scoring import Scorecard

MIN_FAULTS = 30  # With fewer, the 95% interval of an accuracy is some 30 points wide.
TOLERANCE = 0.01  # The accuracy that pruning may cost.
CLIFF = 0.05  # Where a size costs this much, the next one up owes its accuracy to a gene or two.
_SIZES = 8
_Z_95 = 1.96


@dataclass(frozen=True)
class SizeTrial:
    """A table of `size` observed and merged genes, on held-out faults."""

    size: int
    right: int
    faults: int
    low: float  # Wilson's 95% interval of right ÷ faults
    high: float
    false_warnings: int


@dataclass(frozen=True)
class Pruning:
    """By the genes' keys. It touches no modelled gene, and leaves every component a gene."""

    merge: tuple[Group, ...]  # each becomes one gene
    remove: tuple[str, ...]  # like none that stays
    curve: tuple[SizeTrial, ...]  # by rising size, up to the whole table
    summary: str


def prune(model: Model, table: Sequence[Gene], history: History, progress: Progress = silent) -> Pruning:
    faults = len(history.learnable_faults)
    if faults < MIN_FAULTS:
        return _too_few(faults)
    ranked = rank_genes(model, table)
    components = len({gene.component for gene in ranked})
    if components == len(ranked):
        return Pruning(
            (), (), (), "Nothing is proposed: no component has more than one observed or merged gene."
        )
    sizes = sorted({round(size) for size in np.geomspace(components, len(ranked), _SIZES)})

    proposals = [_shrink(model, ranked, size) for size in sizes]
    pruned = [apply_pruning(model, table, *proposal) for proposal in proposals]
    cards = cross_validate(model, pruned, history, progress)
    if cards[-1].total.named < MIN_FAULTS:
        return _too_few(cards[-1].total.named)
    curve = tuple(map(_size_trial, sizes, cards))
    whole = curve[-1]
    chosen = _smallest_that_holds(curve)
    summary = (
        f"{whole.size} genes can be pruned to {chosen.size}. Of {whole.faults} held-out faults, those named "
        f"rightly go from {whole.right} to {chosen.right}, and false warnings from {whole.false_warnings} "
        f"to {chosen.false_warnings}."
        if chosen is not whole
        else f"Nothing is proposed: no smaller table did as well on {whole.faults} held-out faults."
    )
    return Pruning(*proposals[sizes.index(chosen.size)], curve, summary)


def apply_pruning(
    model: Model, table: Sequence[Gene], merge: Sequence[Group], remove: Sequence[str]
) -> list[Gene]:
    """The table once these proposals are accepted."""
    genes = {gene.key: gene for gene in table}
    for key in remove:
        del genes[key]
    for group in merge:
        merged = consensus(
            [genes.pop(key) for key in (group.representative, *group.others)], model.basis.settings
        )
        genes[merged.key] = merged
    return list(genes.values())


def rank_genes(model: Model, table: Sequence[Gene]) -> list[Gene]:
    """Observed and merged genes: each component's most typical, then those that cover most of the rest."""
    families = _by_component(gene for gene in table if gene.origin != Origin.MODELLED)
    picks = [pick for genes in families.values() for pick in _cover(model, genes)]
    return [gene for _, gene in sorted(picks, key=lambda pick: -pick[0])]


def _cover(model: Model, genes: Sequence[Gene]) -> Iterator[tuple[float, Gene]]:
    """Greedy facility location: each gene in turn, with how much better it covers the others."""
    likeness = model.likeness(genes, genes).clip(0)
    weights = np.array([gene.weight for gene in genes], np.float32)
    covered = np.zeros(len(genes), np.float32)
    gains = likeness @ weights  # Gains only fall, so an old one bounds the new and most need no update.
    for turn in range(len(genes)):
        while True:
            best = int(gains.argmax())
            gains[best] = (likeness[best] - covered).clip(0) @ weights
            if gains[best] >= gains.max():
                break
        yield float(gains[best]) if turn else math.inf, genes[best]
        covered = np.maximum(covered, likeness[best])
        gains[best] = -1


def _smallest_that_holds(curve: Sequence[SizeTrial]) -> SizeTrial:
    """The next size up must hold too, so that no lucky point decides, and no cliff may lie just below."""
    whole = curve[-1]
    holds = [
        trial.right >= whole.right - TOLERANCE * whole.faults
        and trial.false_warnings <= whole.false_warnings + math.sqrt(whole.false_warnings + 1)
        for trial in curve
    ]
    cliffs = [False, *(trial.right < whole.right - CLIFF * whole.faults for trial in curve)]
    safe = (trial for index, trial in enumerate(curve) if all(holds[index : index + 2]) and not cliffs[index])
    return next(safe, whole)


def _size_trial(size: int, card: Scorecard) -> SizeTrial:
    right = card.total.right
    faults = card.total.named
    centre = (right + _Z_95**2 / 2) / (faults + _Z_95**2)
    margin = _Z_95 * math.sqrt(right * (faults - right) / faults + _Z_95**2 / 4) / (faults + _Z_95**2)
    return SizeTrial(
        size, right, faults, max(centre - margin, 0), min(centre + margin, 1), len(card.false_warnings)
    )


def _shrink(model: Model, ranked: Sequence[Gene], size: int) -> tuple[tuple[Group, ...], tuple[str, ...]]:
    """What to merge and what to remove, for the first `size` genes to stand for all."""
    staying = _by_component(ranked[:size])
    groups = []
    remove = []
    for component, going in _by_component(ranked[size:]).items():
        likeness = model.likeness(going, staying[component])
        keys = np.array([gene.key for gene in going])
        closeness = likeness.max(axis=1)
        hosts = np.where(closeness > 0, likeness.argmax(axis=1), -1)
        remove += keys[hosts < 0].tolist()
        for host in np.unique(hosts[hosts >= 0]):
            own = hosts == host
            groups.append(
                Group(staying[component][host].key, tuple(keys[own].tolist()), float(closeness[own].min()))
            )
    return tuple(groups), tuple(remove)


def _by_component(genes: Iterable[Gene]) -> dict[Component, list[Gene]]:
    families = defaultdict(list)
    for gene in genes:
        families[gene.component].append(gene)
    return families


def _too_few(faults: int) -> Pruning:
    return Pruning(
        (),
        (),
        (),
        f"Nothing is proposed: pruning takes {MIN_FAULTS} faults to judge by, and has {faults}.",
    )
