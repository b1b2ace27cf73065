"""Near-identical genes: redundant within a component, in conflict between two."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gridgene.errors import InputError
from gridgene.genes import Gene, Origin
from gridgene.progress import Progress, silent
from gridgene.warning.matcher import Model

NEAR_IDENTICAL = 0.95
_BLOCK = 1000  # Genes compared with the whole table at once.


@dataclass(frozen=True)
class Group:
    """Genes of one component that a representative, or their consensus, could stand for."""

    representative: str
    others: tuple[str, ...]
    least_likeness: float  # of any other to the representative


@dataclass(frozen=True)
class Conflict:
    """Two components' genes that the method can hardly tell apart. They are never merged."""

    gene: str
    other: str
    likeness: float


@dataclass(frozen=True)
class Redundancy:
    """By the genes' keys."""

    groups: tuple[Group, ...]  # largest first
    conflicts: tuple[Conflict, ...]  # closest first; only each gene's nearest, so at most one to a gene


def find_redundancy(
    model: Model, table: Sequence[Gene], least_likeness: float = NEAR_IDENTICAL, progress: Progress = silent
) -> Redundancy:
    if not 0 < least_likeness <= 1:
        raise InputError("must be above 0 and at most 1", field="least_likeness")
    least = least_likeness - 1e-5  # Rounding leaves identical signatures a little under 1.
    numbers = {component: number for number, component in enumerate({gene.component for gene in table})}
    owners = np.array([numbers[gene.component] for gene in table])
    mergeable = np.array([gene.origin != Origin.MODELLED for gene in table])
    twins: list[np.ndarray] = []  # for each gene, a packed row of bits
    conflicts: dict[tuple[int, int], float] = {}
    for start in range(0, len(table), _BLOCK):
        progress(start / len(table), "Comparing genes")
        for index, likeness in enumerate(model.likeness(table[start : start + _BLOCK], table), start):
            same = owners == owners[index]
            twins.append(np.packbits(same & (likeness >= least) & mergeable & mergeable[index]))
            rival = int(np.where(same, -1, likeness).argmax())
            if not same[rival] and likeness[rival] >= least:
                conflicts[min(index, rival), max(index, rival)] = float(likeness[rival])
    groups = [
        _describe(model, table[centre], [table[one] for one in rest]) for centre, rest in _gather(twins)
    ]
    ranked = sorted(conflicts.items(), key=lambda conflict: -conflict[1])
    return Redundancy(
        tuple(sorted(groups, key=lambda group: -len(group.others))),
        tuple(Conflict(table[one].key, table[other].key, likeness) for (one, other), likeness in ranked),
    )


def _gather(twins: Sequence[np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
    """Genes with the most twins take them first. A chain of likenesses so never joins two unlike genes."""
    free = np.ones(len(twins), bool)
    for centre in np.argsort([-int(np.bitwise_count(row).sum()) for row in twins], kind="stable"):
        members = np.flatnonzero(np.unpackbits(twins[centre], count=len(twins)) & free)
        if free[centre] and len(members) > 1:
            free[members] = False
            yield int(centre), members[members != centre]


def _describe(model: Model, representative: Gene, others: Sequence[Gene]) -> Group:
    least = float(model.likeness([representative], others).min())
    return Group(representative.key, tuple(gene.key for gene in others), least)
