"""The differences between two versions of one grid's table. Genes are paired by key."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.db.models import QuerySet

from apps.genes.models import Gene, Version
from apps.genes.services import storage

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
    """It asks only what is *not* in a set, which PostgreSQL answers by hashing.

    Knowing nothing yet of a new draft's size, it would join two sets by comparing every pair of their rows.
    """

    def __init__(self, before: Version, after: Version) -> None:
        self.before, self.after = before, after
        self.was_retrained = before.model_id != after.model_id
        self._gone, self._new = _rows_only_in(before, after), _rows_only_in(after, before)
        self._added = self._new.exclude(key__in=self._gone.values("key"))
        self._removed = self._gone.exclude(key__in=self._new.values("key"))

    def counts(self) -> dict[str, int]:
        added = self._added.count()
        changed = self._new.count() - added
        return {"added": added, "removed": self._gone.count() - changed, "changed": changed}

    def rows(self, change: str = "") -> QuerySet[Gene]:
        """A row for each difference, or for those `added`, `removed` or `changed`. `pair` completes them."""
        parts = {
            "added": self._added,
            "removed": self._removed,
            "changed": self._new.exclude(pk__in=self._added.values("pk")),
        }
        rows = parts.get(change, self._new | self._removed).filter(grid=self.after.grid_id)
        return rows.only("key").order_by("-is_curated", "kind", "key")

    def pair(self, rows: Iterable[Gene]) -> list[Difference]:
        keys = [row.key for row in rows]
        before, after = (
            {row.key: row for row in storage.rows_of(version).filter(key__in=keys).defer("signature")}
            for version in (self.before, self.after)
        )
        return [Difference(before.get(key), after.get(key), self.was_retrained) for key in keys]


def _rows_only_in(version: Version, other: Version) -> QuerySet[Gene]:
    links = Version.genes.through.objects.values("gene")
    return Gene.objects.filter(pk__in=links.filter(version=version)).exclude(
        pk__in=links.filter(version=other)
    )
