"""One sequence against a gene table, beside pyopal and parasail, on one core."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.result import Result, best_seconds
from gridgene import Aligner
from gridgene.genes import LETTERS
from gridgene.warning.alignment import substitution_matrix
from gridgene.warning.settings import Settings

TARGET_RATIO = 3
QUERY_LENGTH = 40
MATRIX = substitution_matrix(Settings.importances)[: len(LETTERS), : len(LETTERS)].tolist()


def run(scale: float) -> Result:
    figures: dict[str, float | int | str | bool] = {}
    ratios, agree = [], True
    for count in (max(1, round(size * scale)) for size in (250, 10_000)):
        genes, query = random_genes(count), random_letters(QUERY_LENGTH)
        contenders = {"gridgene": Aligner(genes).scores, "pyopal": opal(genes), "parasail": _parasail(genes)}
        expected = list(contenders["gridgene"](query))
        agree &= [result.score for result in contenders["pyopal"](query)] == expected
        agree &= contenders["parasail"](query) == expected
        seconds = {
            name: best_seconds(partial(scores, query), repeats=15, calls=max(1, 5_000 // count))
            for name, scores in contenders.items()
        }
        figures |= {f"{name}_{count}_genes_us": round(time * 1e6, 1) for name, time in seconds.items()}
        ratios.append(min(seconds["pyopal"], seconds["parasail"]) / seconds["gridgene"])
    figures["same_scores"] = agree
    target = f"{TARGET_RATIO}× the faster of pyopal and parasail"
    return Result(target, agree and min(ratios) >= TARGET_RATIO, figures, min(ratios))


def random_letters(length: int, seed: int = 0) -> str:
    return "".join(np.random.default_rng(seed).choice(list(LETTERS), length))


def random_genes(count: int) -> list[str]:
    lengths = np.random.default_rng(0).integers(10, 61, count)
    return [random_letters(length, seed) for seed, length in enumerate(lengths, 1)]


def opal(genes: list[str]) -> Callable[[str], Any]:
    """pyopal at its best: the database built beforehand, and scores alone."""
    import pyopal
    from scoring_matrices import ScoringMatrix

    aligner = pyopal.Aligner(ScoringMatrix(MATRIX, alphabet=LETTERS), Settings.gap, Settings.gap)
    database = pyopal.Database(genes, alphabet=aligner.alphabet)
    return lambda query: aligner.align(query, database, algorithm="sw")


def _parasail(genes: list[str]) -> Callable[[str], list[int]]:
    import parasail

    matrix = parasail.matrix_create(LETTERS, 1, -1)
    for (row, column), score in np.ndenumerate(MATRIX):
        matrix.set_value(row, column, int(score))

    def scores(query: str) -> list[int]:
        profile = parasail.profile_create_16(query, matrix)
        return [
            parasail.sw_scan_profile_16(profile, gene, Settings.gap, Settings.gap).score for gene in genes
        ]

    return scores
