from dataclasses import replace
from itertools import pairwise

import pytest
from scipy.stats import fisher_exact

from gridgene.errors import InputError
from gridgene.network.model import Kind
from gridgene.warning.curation.motifs import Motif, find_motifs, healthy_letters


def test_support_and_lift_worked_by_hand():
    genes = [(Kind.LINE, "EEE?GMB")] * 6 + [(Kind.LINE, "EEE")] * 4 + [(Kind.BUS, "BBB")] * 4
    healthy = ["EEE"] * 97 + ["EEE?GMB"]
    chance = fisher_exact([[6, 4], [1, 97]], "greater").pvalue * (64 + 2016 + 41_664)
    assert find_motifs(genes, healthy)[0] == Motif(
        Kind.LINE, ("GMB",), 6, 0.6, 0.02, 30, pytest.approx(chance)
    )
    assert all(motif.kind == Kind.LINE and len(motif.words) == 1 for motif in find_motifs(genes, healthy))


def test_words_that_are_common_alone_can_be_telling_together():
    motifs = find_motifs([(Kind.BUS, "GGG?MMM")] * 5, ["GGG", "MMM"] * 9)
    assert [(motif.words, motif.lift) for motif in motifs] == [
        (("GGG", "MMM"), 20),
        (("GGG",), 2),
        (("MMM",), 2),
    ]


def test_a_kind_whose_genes_share_no_word_has_no_motif():
    assert find_motifs([(Kind.BUS, word) for word in ("EEE", "GGG", "MMM", "BBB", "EGM")], ["EEE"]) == []


def test_lift_needs_healthy_history():
    with pytest.raises(InputError, match="no healthy history"):
        find_motifs([(Kind.BUS, "GGG")] * 5, [])


def test_healthy_stretches_leave_out_what_precedes_a_fault(classic, past):
    _, fault = max(pairwise(past.faults), key=lambda pair: pair[1].time - pair[0].time)
    end = past.samples.count_before(fault.time)
    samples = past.samples[end - 110 : end]
    stretches = healthy_letters(classic.model, replace(past, samples=samples, faults=(fault,)))
    assert stretches == [classic.model.letters(samples[:30])]
