"""Between the engine's models and genes and their rows."""

import io
from collections.abc import Sequence
from functools import lru_cache
from uuid import UUID

import numpy as np

from apps.genes.models import Gene, ModelData, TrainedModel
from apps.grids.models import Grid
from apps.grids.services.equipment import component_rows
from gridgene import archive
from gridgene.warning import matcher, methods


def store_model(grid: Grid, training: matcher.Training) -> TrainedModel:
    row = TrainedModel.objects.create(
        grid=grid,
        method=training.model.basis.settings.method,
        basis=archive.to_plain(training.model.basis),
        facts=archive.to_plain(training.facts),
        cautions=training.cautions,
    )
    ModelData.objects.create(model=row, data=archive.pack(training.model))
    return row


@lru_cache(maxsize=32)
def load_model(model_id: UUID) -> matcher.Model:
    method, data = ModelData.objects.values_list("model__method", "data").get(pk=model_id)
    return methods.load_model(method, bytes(data))


def store_genes(grid: Grid, genes: Sequence[matcher.Gene]) -> list[Gene]:
    components = component_rows(grid, (gene.component for gene in genes))
    rows = [
        Gene(
            grid=grid,
            key=gene.key,
            component=components[gene.component],
            origin=gene.origin,
            letters=gene.letters,
            signature=None if gene.signature is None else _npy(gene.signature),
            fault_times=[time.isoformat() for time in gene.fault_times],
        )
        for gene in genes
    ]
    return Gene.objects.bulk_create(rows, batch_size=500)


def load_genes(version_id: UUID) -> list[matcher.Gene]:
    """Those that may raise a warning, in the same order on every database."""
    rows = Gene.objects.filter(versions=version_id).select_related("component")
    return sorted((row.plain for row in rows), key=lambda gene: (gene.fault_times, gene.key))


def _npy(array: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()
