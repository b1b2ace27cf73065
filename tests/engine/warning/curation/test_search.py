from dataclasses import replace

import pytest

from gridgene.errors import InputError
from gridgene.warning.curation.search import nearest_genes, search_letters
from gridgene.warning.settings import Settings


def test_letters_are_found_as_typed_and_ranked_by_score(gene):
    table = [
        gene("none", "1", "EEEE"),
        gene("part", "2", "EEMBEE"),
        gene("whole", "3", "EGMBBE"),
        gene("blank", "4", ""),
    ]
    hits = search_letters(" gmb b\n", table, Settings())
    assert [(hit.gene.key, hit.alignment.score) for hit in hits] == [("whole", 45), ("part", 25)]


def test_a_search_at_the_end_prefers_what_is_happening_now(gene):
    table = [gene("earlier", "1", "BB"), gene("now", "2", "GGGG")]
    assert search_letters("BB" + "E" * 8 + "GGGG", table, Settings(), at_end=True)[0].gene.key == "now"


def test_other_letters_are_refused(gene):
    with pytest.raises(InputError, match="'A' is not one of"):
        search_letters("ACGT", [gene("a", "1", "EG")], Settings())


def test_a_genes_nearest_is_its_copy_and_never_itself(each_training):
    first = each_training.genes[0]
    nearest = nearest_genes(each_training.model, first, [*each_training.genes, replace(first, key="copy")], 3)
    assert (nearest[0].gene.key, nearest[0].likeness) == ("copy", pytest.approx(1, abs=1e-5))
    assert first.key not in [neighbour.gene.key for neighbour in nearest]
