"""Finding genes in a version: by their letters, and by their likeness to another."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING
from uuid import UUID

from django.db.models import QuerySet

from apps.genes.models import Gene, Standing, Version
from apps.genes.services import storage
from apps.genes.services.records import attach_records
from gridgene import genes as engine_genes
from gridgene.network.model import Component, Kind
from gridgene.warning import matcher

if TYPE_CHECKING:
    from gridgene.warning.alignment import Alignment

HITS = 50
NEIGHBOURS = 8


@dataclass(frozen=True)
class Hit:
    gene: Gene
    alignment: "Alignment"


@dataclass(frozen=True)
class Neighbour:
    gene: Gene
    likeness: float


def search(version: Version, rows: QuerySet[Gene], letters: str, count: int = HITS) -> list[Hit]:
    """Those of `rows` that align best with the letters."""
    from gridgene.warning.curation.search import search_letters

    nowhere = Component(Kind.BUS, "")  # Alignment reads only the letters.
    table = [
        engine_genes.Gene(key, nowhere, engine_genes.Origin.OBSERVED, own)
        for key, own in rows.exclude(letters="").order_by("key").values_list("key", "letters")
    ]
    hits = search_letters(letters, table, version.model.plain_settings, count)
    found = _by_key(version, [hit.gene.key for hit in hits])
    return [Hit(found[hit.gene.key], hit.alignment) for hit in hits if hit.gene.key in found]


def nearest(version: Version, gene: Gene) -> list[Neighbour]:
    """The active genes that the version's method finds most like this one."""
    from gridgene.warning.curation.search import nearest_genes

    if version.model.is_retired or not gene.is_encoded:
        return []
    model, table = storage.load_model(version.model_id), _active_genes(version.pk, version.revision)
    neighbours = nearest_genes(model, gene.plain, table, NEIGHBOURS)
    found = _by_key(version, [one.gene.key for one in neighbours])
    return [Neighbour(found[one.gene.key], one.likeness) for one in neighbours if one.gene.key in found]


def alike_across_grids(version: Version, gene: Gene) -> list[Hit]:
    """By letters, which is all that two grids' genes have in common: foreign ones for its own, and back."""
    rows = version.genes.filter(standing=Standing.ACTIVE if gene.component is None else Standing.FOREIGN)
    return search(version, rows, gene.letters, NEIGHBOURS) if gene.letters and rows.exists() else []


def deviations(version: Version, gene: Gene) -> tuple[matcher.Deviation, ...]:
    if version.model.is_retired or not gene.is_encoded:
        return ()
    return storage.load_model(version.model_id).deviations(gene.plain)


@lru_cache(maxsize=4)
def _active_genes(version_id: UUID, revision: int) -> list[engine_genes.Gene]:
    return storage.load_genes(version_id)


def _by_key(version: Version, keys: Sequence[str]) -> dict[str, Gene]:
    rows = storage.rows_of(version).filter(key__in=keys).defer("signature")
    return {row.key: row for row in attach_records(rows)}
