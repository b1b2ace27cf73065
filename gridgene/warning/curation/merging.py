"""Genes made from several faults: a consensus, and any gene made again under another model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gridgene.errors import InputError
from gridgene.faults import Fault
from gridgene.genes import NO_LETTER, Gene, Origin, gene_key
from gridgene.samples import Samples
from gridgene.warning.alignment import GAP, Aligner, align
from gridgene.warning.matcher import Model
from gridgene.warning.settings import Settings

_VOTERS = 100  # A majority among more sequences would hardly differ.


def merge(model: Model, genes: Sequence[Gene]) -> Gene:
    """The consensus of one component's genes. It points at all their faults."""
    if len(genes) < 2:
        raise InputError("merging takes two genes or more")
    if len({gene.component for gene in genes}) > 1:
        raise InputError("genes of different components cannot be merged")
    if any(gene.origin == Origin.MODELLED for gene in genes):
        raise InputError("a modelled gene comes from the network and cannot be merged")
    if model.likeness(genes[:_VOTERS], genes).min(axis=1).max() < 0:  # None of them is like all the rest.
        raise InputError("these genes move the readings in opposite ways, so merging would cancel them out")
    return consensus(genes, model.basis.settings)


def consensus(genes: Sequence[Gene], settings: Settings) -> Gene:
    """`merge` without its checks."""
    times = tuple(sorted({time for gene in genes for time in gene.fault_times}))
    signed = [(gene.signature, gene.weight) for gene in genes if gene.signature is not None]
    signature = None
    if signed:
        signatures, weights = zip(*signed, strict=True)
        signature = np.average(signatures, axis=0, weights=weights).astype(np.float32)
    # Imported genes have no faults to tell one merger from another.
    unsourced = [gene.key for gene in genes if not gene.fault_times]
    component = genes[0].component
    key = gene_key(Origin.MERGED, component, times, unsourced)
    phases = {gene.phase for gene in genes}
    phase = phases.pop() if len(phases) == 1 else ""
    return Gene(key, component, Origin.MERGED, _consensus_letters(genes, settings), signature, times, phase)


def reencode(model: Model, samples: Samples, gene: Gene) -> Gene | None:
    """The gene made again from its faults, under its own key; None if none of them shows a precursor."""
    faults = [Fault(time, gene.component) for time in gene.fault_times]
    parts = [part for part in model.encode(samples, faults) if part]
    if not parts:
        return None
    made = consensus(parts, model.basis.settings) if len(parts) > 1 else parts[0]
    return replace(gene, letters=made.letters, signature=made.signature)


def _consensus_letters(genes: Sequence[Gene], settings: Settings) -> str:
    """Align each sequence with the most central one, and take the majority at each of its places."""
    voters = sorted((gene for gene in genes if gene.letters), key=lambda gene: gene.key)[:_VOTERS]
    if not voters:
        return ""
    aligner = Aligner([gene.letters for gene in voters], settings.gap, settings.importances)
    weights = np.array([gene.weight for gene in voters]) / aligner.self_scores.clip(1)
    centre = max((gene.letters for gene in voters), key=lambda letters: aligner.scores(letters) @ weights)
    votes = [Counter({letter: 0}) for letter in centre]  # A tie goes to the centre's letter.
    for gene in voters:
        found = align(gene.letters, centre, gap=settings.gap, importances=settings.importances)
        paired = (letter for letter, own in zip(found.live, found.gene, strict=True) if own != GAP)
        for position, letter in enumerate(paired, found.gene_start):
            if letter not in (GAP, NO_LETTER):
                votes[position][letter] += gene.weight
    return "".join(position.most_common(1)[0][0] for position in votes)
