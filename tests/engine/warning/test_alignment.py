import numpy as np
import parasail
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridgene import Aligner
from gridgene.errors import InputError
from gridgene.warning.alignment import ALPHABET, LANES, Alignment, align, substitution_matrix

letters = st.text(ALPHABET, min_size=1, max_size=50)
gaps = st.integers(0, 12)
importances = st.tuples(*[st.integers(1, 6) | st.just(100)] * 4)


def peer(live, gene, gap=2, importances=(1, 2, 3, 4)):
    """parasail's plain, unvectorised matrix."""
    matrix = parasail.matrix_create(ALPHABET, 1, -1)
    for (row, column), score in np.ndenumerate(substitution_matrix(importances)):
        matrix.set_value(row, column, int(score))
    result = parasail.sw_table(live, gene, gap, gap, matrix)
    return np.array(result.score_table)


def test_the_substitution_matrix_is_the_papers_table_9():
    table = [[1, -1, -2, -3], [-1, 4, -1, -2], [-2, -1, 9, -1], [-3, -2, -1, 16]]
    assert substitution_matrix((1, 2, 3, 4))[:4, :4].tolist() == table


def test_scores_worked_by_hand():
    assert Aligner(["EGMB", "GGMBB"], gap=2).scores("EGGMB").tolist() == [4 + 9 + 16, 4 + 4 + 9 + 16]
    assert align("EEMGBE", "GMB") == Alignment(9 - 2 + 16, 23 / 29, "MGB", "M-B", 2, 1)
    assert align("EEMGBE", "GMB", at_end=True) == Alignment(21, 21 / 29, "MGBE", "M-B-", 2, 1)


@given(letters, st.lists(letters, max_size=6), gaps, importances)
def test_scores_equal_parasails(live, genes, gap, importances):
    expected = [peer(live, gene, gap, importances).max() for gene in genes]
    assert Aligner(genes, gap, importances).scores(live).tolist() == expected


@given(letters, st.lists(letters, min_size=1, max_size=4), gaps, importances, st.integers(0, 50))
def test_incremental_scores_are_the_row_maxima_however_the_letters_arrive(live, genes, gap, importances, cut):
    aligner = Aligner(genes, gap, importances)
    state = aligner.start()
    scores = np.vstack([aligner.advance(state, live[:cut]), aligner.advance(state, live[cut:])])
    assert scores.T.tolist() == [peer(live, gene, gap, importances).max(axis=1).tolist() for gene in genes]


@given(letters, letters, gaps, importances, st.booleans())
def test_a_traceback_spells_both_sequences_and_adds_up_to_its_score(live, gene, gap, importances, at_end):
    found = align(live, gene, gap=gap, importances=importances, at_end=at_end)
    table, matrix = peer(live, gene, gap, importances), substitution_matrix(importances)
    assert found.score == (table[-1] if at_end else table).max()
    pairs = zip(found.live, found.gene, strict=True)
    assert found.score == sum(-gap if "-" in pair else matrix[*map(ALPHABET.index, pair)] for pair in pairs)
    assert gene.startswith(found.gene.replace("-", ""), found.gene_start)
    assert live.startswith(found.live.replace("-", ""), found.live_start)
    assert not at_end or live[found.live_start :] == found.live.replace("-", "")


def test_genes_keep_their_places_across_blocks():
    random = np.random.default_rng(0)
    genes = ["".join(random.choice(list("EGMB"), random.integers(1, 60))) for _ in range(2 * LANES + 5)]
    assert Aligner(genes).scores(genes[7]).tolist() == [peer(genes[7], gene).max() for gene in genes]


@pytest.mark.parametrize("length", [2047, 2048, 5000])
def test_scores_do_not_overflow_sixteen_bits(length):
    assert Aligner(["B" * length, "EB"]).scores("B" * (length + 1)).tolist() == [16 * length, 16]


def test_a_missing_letter_matches_nothing_and_empty_sequences_score_nothing():
    assert Aligner(["???", "", "B?B"]).scores("???").tolist() == [0, 0, 0]
    assert Aligner(["EG"]).scores("").tolist() == [0]
    assert align("", "").score == 0


def test_either_case_is_read():
    assert Aligner(["egmb"]).scores("EGmb").tolist() == [30]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: Aligner(["EGXB"]), "'X' is not one of"),
        (lambda: Aligner(["EG"]).scores("EÉ"), "'É' is not one of"),
        (lambda: Aligner(["EG"], gap=-1), "gap: must be a whole number"),
        (lambda: Aligner(["EG"], gap=1.5), "gap: must be a whole number"),
        (lambda: Aligner(["EG"], importances=(1, 2, 3)), "importances: must be four"),
    ],
)
def test_bad_input_is_named(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()


def test_a_state_of_other_genes_is_refused():
    with pytest.raises(ValueError, match="other genes"):
        Aligner(["EGMB" * 5]).advance(Aligner(["EG"]).start(), "E")
