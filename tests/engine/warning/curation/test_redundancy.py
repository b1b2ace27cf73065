from dataclasses import replace

import numpy as np

from gridgene.network.model import Component, Kind
from gridgene.warning.curation.redundancy import Redundancy, find_redundancy
from gridgene.warning.settings import Method


def test_copies_are_redundant_within_a_component_and_in_conflict_across_two(each_training):
    first, second = each_training.genes[:2]
    rival = replace(second, key="rival", component=Component(Kind.BUS, "elsewhere"))
    table = [first, second, replace(first, key="copy"), rival]
    found = find_redundancy(each_training.model, table, 1)
    assert [(group.representative, group.others) for group in found.groups] == [(first.key, ("copy",))]
    assert [(conflict.gene, conflict.other) for conflict in found.conflicts] == [(second.key, "rival")]


def test_a_chain_of_likenesses_does_not_join_its_ends(classic, gene):
    table = [gene(str(length), "1", "B" * length) for length in range(20, 26)]
    found = find_redundancy(classic.model, table, 0.95)
    assert [(group.representative, group.others) for group in found.groups] == [
        ("21", ("20", "22")),
        ("23", ("24",)),
    ]


def test_a_large_table_is_compared_across_its_blocks(classic, gene):
    table = [gene(str(number), str(number % 1000), "GMB") for number in range(1002)]
    found = find_redundancy(classic.model, table)
    assert [(group.representative, *group.others) for group in found.groups] == [("0", "1000"), ("1", "1001")]
    assert len(found.conflicts) <= len(table)


def test_an_empty_table_has_none(classic):
    assert find_redundancy(classic.model, []) == Redundancy((), ())


def test_equal_letters_do_not_make_signatures_redundant(train_on_past):
    training = train_on_past(Method.SIGNATURE)
    first = training.genes[0]
    other = replace(first, key="other", signature=np.roll(first.signature, 7))
    assert find_redundancy(training.model, [first, other]) == Redundancy((), ())
