"""The differences between two versions of one grid's table. Genes are paired by key."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from apps.genes.models import Gene, Version
from apps.genes.services import storage
from gridgene.errors import InputError

CHANGES = ("added", "removed", "changed", "re-encoded")


@dataclass(frozen=True)
class Difference:
    before: Gene | None
    after: Gene | None
    was_retrained: bool

    @property
    def gene(self) -> Gene:
        return next(filter(None, (self.after, self.before)))

    @property
    def change(self) -> str:
        """One of `CHANGES`."""
        if self.before is None or self.after is None:
            return "removed" if self.before else "added"
        is_same = _decided(self.before) == _decided(self.after)
        return "re-encoded" if self.was_retrained and is_same else "changed"


def _decided(gene: Gene) -> tuple[object, ...]:
    return gene.component_id, gene.standing, gene.trimmed_start, gene.trimmed_end


class Comparison:
    def __init__(self, before: Version, after: Version) -> None:
        if before.grid_id != after.grid_id:
            raise InputError("choose a version of the same grid", field="against")
        self.before, self.after = before, after
        self.was_retrained = before.model_id != after.model_id

    def counts(self) -> dict[str, int]:
        gone, new = self._rows_only_in(self.before, self.after), self._rows_only_in(self.after, self.before)
        changed = new.filter(key__in=gone.values("key")).count()
        return {"added": new.count() - changed, "removed": gone.count() - changed, "changed": changed}

    def rows(self, change: str = "") -> QuerySet[Gene]:
        """A row for each difference, or for those `added`, `removed` or `changed`. `pair` completes them."""
        gone, new = self._rows_only_in(self.before, self.after), self._rows_only_in(self.after, self.before)
        parts = {
            "added": new.exclude(key__in=gone.values("key")),
            "removed": gone.exclude(key__in=new.values("key")),
            "changed": new.filter(key__in=gone.values("key")),
        }
        rows = parts.get(change, new | parts["removed"])
        return rows.select_related("component").defer("signature").order_by("-is_curated", "kind", "key")

    def pair(self, rows: Iterable[Gene]) -> list[Difference]:
        keys = [row.key for row in rows]
        before, after = (
            {row.key: row for row in storage.rows_of(version).filter(key__in=keys).defer("signature")}
            for version in (self.before, self.after)
        )
        return [Difference(before.get(key), after.get(key), self.was_retrained) for key in keys]

    @staticmethod
    def _rows_only_in(version: Version, other: Version) -> QuerySet[Gene]:
        links = Version.genes.through.objects.values("gene")
        return Gene.objects.filter(
            Q(pk__in=links.filter(version=version)), ~Q(pk__in=links.filter(version=other))
        )
