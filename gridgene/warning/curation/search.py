"""Finding genes: those most like a gene, and those that hold some letters."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gridgene.errors import InputError
from gridgene.genes import MAX_GENE_LENGTH, Gene
from gridgene.warning.alignment import Aligner, Alignment, align
from gridgene.warning.matcher import Model
from gridgene.warning.settings import Settings


@dataclass(frozen=True)
class Neighbour:
    gene: Gene
    likeness: float


@dataclass(frozen=True)
class Hit:
    gene: Gene
    alignment: Alignment


def nearest_genes(model: Model, gene: Gene, table: Sequence[Gene], count: int = 10) -> list[Neighbour]:
    """The other genes that the model's method finds most alike, nearest first."""
    others = [other for other in table if other.key != gene.key]
    if not others:
        return []
    likeness = model.likeness([gene], others)[0]
    return [Neighbour(others[index], float(likeness[index])) for index in _highest(likeness, count)]


def search_letters(
    letters: str, table: Sequence[Gene], settings: Settings, count: int = 20, *, at_end: bool = False
) -> list[Hit]:
    """The genes that align best, first. `at_end` keeps to alignments that reach the last letter."""
    letters = "".join(letters.split()).upper()
    if len(letters) > 2 * MAX_GENE_LENGTH:
        raise InputError(f"a search takes at most {2 * MAX_GENE_LENGTH:,} letters", field="letters")
    if not letters:
        return []
    gap = settings.gap
    importances = settings.importances
    aligner = Aligner([gene.letters for gene in table], gap, importances)
    scores = aligner.advance(aligner.start(), letters)[-1] if at_end else aligner.scores(letters)
    return [
        Hit(
            table[index],
            align(letters, table[index].letters, gap=gap, importances=importances, at_end=at_end),
        )
        for index in _highest(scores, count)
    ]


def _highest(scores: np.ndarray, count: int) -> list[int]:
    return [int(index) for index in np.argsort(-scores, kind="stable")[:count] if scores[index] > 0]
