"""Letter motifs common to a kind of fault, by FP-Growth, set against healthy history."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from scipy.stats import hypergeom

from gridgene.errors import InputError
from gridgene.genes import LETTERS, NO_LETTER
from gridgene.network.model import Kind
from gridgene.warning.matcher import History, Model
from gridgene.warning.runs import after_gap, dead_meters, within

WORD_LENGTH = 3
MAX_WORDS = 3
MOTIFS_A_KIND = 10
MIN_SUPPORT = 0.2  # the share of a kind's genes that a motif is in
MIN_GENES = 5  # A motif is in at least this many, whatever their share.
WORDS = tuple(map("".join, product(LETTERS, repeat=WORD_LENGTH)))
_POSSIBLE_MOTIFS = sum(math.comb(len(WORDS), size) for size in range(1, MAX_WORDS + 1))


@dataclass(frozen=True)
class Motif:
    """Words that occur together in a gene, in any order."""

    kind: Kind
    words: tuple[str, ...]
    genes: int
    support: float  # the share of the kind's genes that hold every word
    healthy_support: float  # the same share of healthy stretches, by Laplace's rule so that it is never 0
    lift: float  # support ÷ healthy support
    p_value: float  # Fisher's, times the number of possible motifs: among so many, some have lift by chance


def find_motifs(genes: Iterable[tuple[Kind, str]], healthy: Sequence[str]) -> list[Motif]:
    """A few motifs for each kind, highest lift first, from each gene's kind and letters."""
    import pandas as pd
    from mlxtend.frequent_patterns import fpgrowth

    if not healthy:
        raise InputError("there is no healthy history to set motifs against")
    lettered = [(kind, letters) for kind, letters in genes if letters]
    in_healthy = _words_in(healthy)
    motifs = []
    for kind in Kind:
        present = _words_in([letters for own, letters in lettered if own == kind])
        if len(present) < MIN_GENES:
            continue
        found = fpgrowth(pd.DataFrame(present), max(MIN_SUPPORT, MIN_GENES / len(present)), max_len=MAX_WORDS)
        described = _describe(kind, list(map(sorted, found["itemsets"])), present, in_healthy)
        motifs += _most_telling(described)[:MOTIFS_A_KIND]
    return motifs


def healthy_letters(model: Model, history: History) -> list[str]:
    """Stretches of up to a gene's length, away from faults, outages and excluded periods."""
    samples = history.samples
    length = model.basis.settings.gene_length
    lead = 2 * length * samples.sampling.interval
    faulty = [(fault.time - lead, fault.restored_at or fault.time) for fault in history.faults]
    unhealthy = (
        within(samples, [*faulty, *history.excluded]) | dead_meters(samples).any(axis=1) | after_gap(samples)
    )
    letters = "".join(np.where(unhealthy, NO_LETTER, list(model.letters(samples))))
    pieces = (run[at : at + length] for run in letters.split(NO_LETTER) for at in range(0, len(run), length))
    return [piece for piece in pieces if len(piece) >= length / 2]


def _words_in(sequences: Sequence[str]) -> np.ndarray:
    """(sequences, WORDS) True where a sequence holds a word."""
    return np.array([[word in letters for word in WORDS] for letters in sequences], bool)


def _describe(
    kind: Kind, itemsets: list[list[int]], present: np.ndarray, in_healthy: np.ndarray
) -> list[Motif]:
    genes, healthy = (
        np.array([holders[:, indices].all(axis=1).sum() for indices in itemsets], int)
        for holders in (present, in_healthy)
    )
    support = genes / len(present)
    healthy_support = (healthy + 1) / (len(in_healthy) + 2)
    chance = hypergeom.sf(genes - 1, len(present) + len(in_healthy), genes + healthy, len(present))
    figures = (
        genes,
        support,
        healthy_support,
        support / healthy_support,
        (chance * _POSSIBLE_MOTIFS).clip(max=1),
    )
    return [
        Motif(kind, tuple(WORDS[index] for index in indices), *(figure[row].item() for figure in figures))
        for row, indices in enumerate(itemsets)
    ]


def _most_telling(motifs: Sequence[Motif]) -> list[Motif]:
    """Those commoner before faults than in health, and more so than any part of them is."""
    lifts = {motif.words: motif.lift for motif in motifs} | {(): 1.0}
    telling = [
        motif
        for motif in motifs
        if all(
            motif.lift > lifts[part]
            for size in range(len(motif.words))
            for part in combinations(motif.words, size)
        )
    ]
    return sorted(telling, key=lambda motif: (-motif.lift, motif.words))
