"""Training: a baseline, the genes, and a rehearsal of the history that sets threshold and confidence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gridgene.errors import InputError
from gridgene.genes import Gene
from gridgene.progress import Progress, part
from gridgene.readings import to_datetime
from gridgene.samples import Samples
from gridgene.warning.matcher import Basis, History, Training
from gridgene.warning.settings import Settings
from gridgene.warning.signature import report
from gridgene.warning.signature.baseline import Baseline
from gridgene.warning.signature.budget import Peaks
from gridgene.warning.signature.confidence import Confidence
from gridgene.warning.signature.model import Model
from gridgene.warning.signature.survey import Survey, survey
from gridgene.warning.signature.watch import Watch
from gridgene.warning.states import fit_states
from gridgene.warning.trigger import Trigger


def train(history: History, settings: Settings, progress: Progress) -> Training:
    samples = history.samples
    basis = Basis(settings, samples.catalogue, to_datetime(samples.times[-1]))
    states = fit_states(history, settings, part(progress, 0, 0.1))
    found = survey(history, settings.horizon, part(progress, 0.1, 0.6))
    latest = samples[np.arange(len(samples))[-found.baseline.horizon :]]
    model = Model(basis, states, found.baseline, None, None, latest)
    progress(0.6, "Building the gene table")
    observed = {gene.key: gene for gene in model.encode(samples, history.learnable_faults) if gene}
    genes = (*observed.values(), *_modelled_genes(found.baseline))
    if not genes:
        raise InputError(
            "no faults to learn from: the readings show no precursor of any logged fault; "
            "add faults, or a network that fits the readings to model genes from"
        )
    rehearsal = _rehearse(model, genes, samples, found, part(progress, 0.7, 1))
    peaks = Peaks()
    peaks.extend(rehearsal.scores[found.healthy & ~np.isnan(rehearsal.scores)])
    posteriors, right = rehearsal.first_names(list(observed.values()), model, peaks.threshold(model.budget))
    model = replace(model, peaks=peaks, confidence=Confidence.fit(posteriors, right))
    facts = report.facts(model, genes, history, right, found.horizon_measured)
    return Training(model, genes, facts, report.cautions(model, genes, history))


def _modelled_genes(baseline: Baseline) -> list[Gene]:
    """A network model that the history refutes still says which meters a bus or a generator moves."""
    if baseline.physics is None:
        return []
    genes = [defect.gene for defect in baseline.defects(baseline.physics.reference)]
    if not baseline.physics.is_refuted:
        return genes
    drivers, following = baseline.channels.drivers, baseline.normal.dynamics.following
    moved = [(gene, gene.signature[:drivers]) for gene in genes if gene.signature is not None]
    return [
        replace(gene, signature=np.concatenate([powers, powers @ following]).astype(np.float32))
        for gene, powers in moved
        if powers.any()
    ]


@dataclass(frozen=True, eq=False)
class _Rehearsal:
    """A row per instant of the history."""

    samples: Samples
    scores: np.ndarray
    leaders: np.ndarray  # of objects: the component, or None
    posteriors: np.ndarray

    def first_names(
        self, observed: Sequence[Gene], model: Model, threshold: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each gene's fault that was warned of, the first name's posterior and whether it was right."""
        rows, components = [], []
        for gene in observed:
            end = self.samples.count_before(gene.fault_times[0])
            trigger, raised = Trigger(), []
            start = max(0, end - model.baseline.horizon)
            for row, level in enumerate((self.scores[start:end] / threshold).tolist(), start):
                if trigger.advance(level):
                    raised = [row] if trigger.is_open else []
            rows += raised
            components += [gene.component] * len(raised)
        return self.posteriors[rows], self.leaders[rows] == np.array(components, object)


def _rehearse(
    model: Model, genes: Sequence[Gene], samples: Samples, found: Survey, progress: Progress
) -> _Rehearsal:
    """Each stretch is matched as the future will be: with a fit and with genes that know nothing of it."""
    scores, posteriors = np.full(len(samples), np.nan), np.full(len(samples), np.nan)
    leaders = np.full(len(samples), None, object)
    ends = {gene: samples.count_before(time) for gene in genes for time in gene.fault_times}
    views = model.baseline.healthy_views.astype(np.float32)  # Widening them is slow, so the folds share it.
    for stretch, normal in found.folds:
        progress(stretch.start / len(samples), "Setting the threshold")
        unseen = [gene for gene in genes if not stretch.start < ends.get(gene, 0) <= stretch.stop]
        baseline = replace(model.baseline, normal=normal, healthy_views=views)
        watch = Watch(replace(model, baseline=baseline), unseen or genes)
        components, start = np.array([*watch.bank.components, None], object), stretch.start
        for block in watch.replay(samples[stretch], found.healthy[stretch]):
            rows = slice(start, start := start + len(block.scores))
            scores[rows], posteriors[rows] = block.scores, block.certainties
            leaders[rows] = components[block.leaders]
    return _Rehearsal(samples, scores, leaders, posteriors)
