from dataclasses import replace

from gridgene.network.model import Component, Kind
from gridgene.warning.curation.evidence import compare_tables
from gridgene.warning.curation.merging import consensus


def test_a_gene_gets_no_credit_for_its_own_fault(each_training, past):
    """With a component for each fault, only a gene's own fault could be named rightly."""
    model = each_training.model
    faults = [replace(fault, component=Component(Kind.BUS, str(fault.time))) for fault in past.faults]
    genes = [gene for gene in model.encode(past.samples, faults) if gene]
    merged = [consensus([gene, gene], model.basis.settings) for gene in genes]
    evidence = compare_tables(model, genes, merged, replace(past, faults=tuple(faults)))
    assert evidence.live.total.right == evidence.draft.total.right == 0
    assert len(evidence.live.outcomes) == len(faults)

    unsourced = [replace(gene, fault_times=()) for gene in genes]
    assert compare_tables(model, genes, unsourced, replace(past, faults=tuple(faults))).draft.total.right > 0


def test_emptying_the_table_loses_every_warning(each_training, feeder):
    evidence = compare_tables(each_training.model, each_training.genes, [], feeder)
    assert len(evidence.lost) == evidence.live.total.warned > 0
    assert evidence.gained == ()
    assert evidence.false_warnings_added == -len(evidence.live.false_warnings)
