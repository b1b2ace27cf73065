from dataclasses import replace

import numpy as np
import pytest

from gridgene.errors import InputError
from gridgene.genes import Origin
from gridgene.warning.curation.merging import consensus, merge, reencode
from gridgene.warning.settings import Method, Settings


def test_the_consensus_outvotes_each_genes_own_slip(classic, gene):
    genes = [gene("a", "1", "GGEGMMMMBBBB"), gene("b", "1", "GGGGMMGMBBBB"), gene("c", "1", "GGGGMMMMBMBB")]
    merged = merge(classic.model, genes)
    assert (merged.letters, merged.origin) == ("GGGGMMMMBBBB", Origin.MERGED)
    assert merged.fault_times == tuple(one.fault_times[0] for one in genes)
    assert merge(classic.model, genes[::-1]).key == merged.key


def test_merging_in_steps_weighs_every_fault_alike(gene):
    a, b, c = (gene(str(size), "1", "", np.float32([size, 0])) for size in (1, 2, 6))
    assert consensus([consensus([a, b], Settings()), c], Settings()).signature.tolist() == [3, 0]


@pytest.mark.parametrize(("phases", "merged"), [("BB", "B"), ("AB", "")])
def test_a_merged_gene_keeps_the_phase_that_its_faults_share(gene, phases, merged):
    genes = [replace(gene(str(key), "1", "GGMM"), phase=phase) for key, phase in enumerate(phases)]
    assert consensus(genes, Settings()).phase == merged


def test_what_cannot_be_merged_is_refused(classic, gene):
    one = gene("a", "1", "EGMB")
    for others, cause in (
        ([], "two genes or more"),
        ([gene("b", "2", "EGMB")], "different components"),
        ([replace(one, origin=Origin.MODELLED)], "modelled"),
    ):
        with pytest.raises(InputError, match=cause):
            merge(classic.model, [one, *others])


def test_reencoding_restores_a_gene_from_its_faults_and_keeps_its_label(each_training, past, gene):
    model, first, stranger = each_training.model, each_training.genes[0], gene("curated", "relabelled", "E")
    again = reencode(model, past.samples, replace(stranger, fault_times=first.fault_times))
    assert (again.key, again.component, again.letters) == ("curated", stranger.component, first.letters)
    assert model.likeness([again], [first]).item() > 0.99
    assert reencode(model, past.samples, stranger) is None


def test_opposite_signatures_are_not_merged(train_on_past):
    training = train_on_past(Method.SIGNATURE)
    first = training.genes[0]
    with pytest.raises(InputError, match="opposite ways"):
        merge(training.model, [first, replace(first, key="opposite", signature=-first.signature)])
