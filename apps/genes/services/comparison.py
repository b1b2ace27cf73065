"""The differences between two versions of one grid's table. Genes are paired by key."""

from collections.abc import Iterable
from dataclasses import dataclass
from uuid import UUID

from django.db.models import QuerySet

from apps.genes.models import Gene, Version
from apps.genes.services import storage

CHANGES = ("added", "removed", "changed", "re-encoded")
CONTENT = (
    "component", "phase", "defect", "standing", "letters", "signature", "fault_times", "trimmed_start",
    "trimmed_end",
)  # fmt: skip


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
    """Two genes of one key are the same if all that they hold is, whichever rows they are stored in."""

    def __init__(self, before: Version, after: Version) -> None:
        self.before = before
        self.after = after
        self.was_retrained = before.model_id != after.model_id
        gone = _contents_only_in(before, after)
        new = _contents_only_in(after, before)
        self._ids = {
            "added": [pk for key, (pk, _) in new.items() if key not in gone],
            "removed": [pk for key, (pk, _) in gone.items() if key not in new],
            "changed": [pk for key, (pk, content) in new.items() if key in gone and gone[key][1] != content],
        }

    def counts(self) -> dict[str, int]:
        return {change: len(ids) for change, ids in self._ids.items()}

    def rows(self, change: str = "") -> QuerySet[Gene]:
        """A row for each difference, or for those `added`, `removed` or `changed`. `pair` completes them."""
        ids = self._ids.get(change, [pk for ids in self._ids.values() for pk in ids])
        return Gene.objects.filter(pk__in=ids).only("key").order_by("-is_curated", "kind", "key")

    def pair(self, rows: Iterable[Gene]) -> list[Difference]:
        keys = [row.key for row in rows]
        before, after = (
            {row.key: row for row in storage.rows_of(version).filter(key__in=keys).defer("signature")}
            for version in (self.before, self.after)
        )
        return [Difference(before.get(key), after.get(key), self.was_retrained) for key in keys]


def _contents_only_in(version: Version, other: Version) -> dict[str, tuple[UUID, list[object]]]:
    """By key, the id and the content of each row that the other version does not share."""
    links = Version.genes.through.objects.values("gene")
    rows = Gene.objects.filter(pk__in=links.filter(version=version).difference(links.filter(version=other)))
    return {key: (pk, content) for key, pk, *content in rows.values_list("key", "pk", *CONTENT)}
