"""The readings before a fault, and the gene that they give."""

from datetime import datetime, timedelta

from apps.grids.models import Grid
from apps.history.services.readings import read
from gridgene.faults import Fault
from gridgene.genes import MAX_GENE_LENGTH, Gene, Origin, gene_key
from gridgene.resampling import resample
from gridgene.samples import Samples
from gridgene.warning.matcher import Basis, Model

RUN_UP = 2048 + MAX_GENE_LENGTH  # Intervals: more than twice the longest horizon, or the longest gene.


def key_of(fault: Fault) -> str:
    """Of the gene that a logged fault gives."""
    return gene_key(Origin.OBSERVED, fault.component, [fault.time]) if fault.component else ""


def samples_before(grid: Grid, basis: Basis, time: datetime, length: timedelta) -> Samples:
    samples = resample(read(grid, time - length, time + basis.sampling.interval), basis.catalogue)
    return samples[: samples.count_before(time)]


def encode_fault(grid: Grid, model: Model, fault: Fault) -> Gene | None:
    """None if the stored readings show no precursor."""
    samples = samples_before(grid, model.basis, fault.time, RUN_UP * model.basis.sampling.interval)
    return model.encode(samples, [fault])[0] if len(samples) else None
