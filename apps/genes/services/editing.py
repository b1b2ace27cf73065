"""Editing a draft, with a reason for each change.

A gene's row never changes, so its id says which state of the gene a curator saw. An edit of a row that is no
longer in the draft is refused, and edits of different genes never get in each other's way.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from uuid import UUID

from django.db import transaction

from apps.core.access import Actor
from apps.core.errors import Conflict
from apps.genes.models import Edit, Gene, Standing, Version
from apps.genes.models.tables import REASON_LENGTH
from apps.genes.services import storage, versions
from apps.genes.services.encoding import encode_fault, key_of
from apps.grids.models import Component
from apps.history.models import Fault
from apps.tenants.services.audit import audit
from gridgene.errors import InputError
from gridgene.genes import Origin
from gridgene.warning.settings import SHORTEST_GENE

Action = Edit.Action


@contextmanager
def editing(draft: Version, *, actor: Actor) -> Iterator["Editor"]:
    """All that is done within is one revision."""
    with transaction.atomic():
        versions.hold_draft(draft)
        editor = Editor(draft, actor)
        yield editor
        editor.save()


def edit_draft(
    draft: Version,
    action: str,
    *,
    actor: Actor,
    reason: str = "",
    genes: Sequence[UUID] = (),
    fault: Fault | None = None,
    component: Component | None = None,
    first: int | None = None,
    last: int | None = None,
) -> list[Edit]:
    """`add` takes a `fault`, and the rest `genes`: `relabel` with a `component`, `trim` with its ends."""
    if not 0 < len(reason.strip()) <= REASON_LENGTH:
        raise InputError(f"give a reason, of at most {REASON_LENGTH:,} characters", field="reason")
    with editing(draft, actor=actor) as editor:
        if action == Action.ADD:
            editor.add(fault, reason)
        elif action == Action.MERGE:
            editor.merge(editor.find(genes), reason)
        else:
            for gene in editor.find(genes):
                if action == Action.RELABEL:
                    editor.relabel(gene, component, reason)
                elif action == Action.TRIM:
                    editor.trim(gene, first, last, reason)
                elif action == Action.REMOVE:
                    editor.remove(gene, reason)
                else:
                    editor.switch(gene, reason, on=action == Action.ENABLE)
        if not editor.edits:
            raise Conflict("That would change nothing.")
    return editor.edits


class Editor:
    """A draft's genes in memory. A method that raises has changed nothing."""

    def __init__(self, draft: Version, actor: Actor) -> None:
        self.draft = draft
        self.genes = {row.key: row for row in storage.rows_of(draft)}
        self.edits: list[Edit] = []
        self._actor = actor
        self._stored = {row.pk: row for row in self.genes.values()}
        self._removed = set(draft.removed)

    def find(self, ids: Iterable[UUID]) -> list[Gene]:
        wanted = dict.fromkeys(ids)
        if not wanted:
            raise InputError("choose one gene or more", field="genes")
        if missing := next((one for one in wanted if one not in self._stored), None):
            key = Gene.objects.filter(pk=missing, grid=self.draft.grid_id).values("key")
            last = self.draft.edits.filter(key__in=key).order_by("revision").last()
            if last is None:
                raise Conflict("One of these genes is not in this draft.")
            raise Conflict(
                f"Nothing was changed, because {last.created_by} edited one of these genes first. "
                f"{last.summary}: {last.reason}"
            )
        return [self._stored[one] for one in wanted]

    def add(self, fault: Fault | None, reason: str) -> None:
        if fault is None or fault.grid_id != self.draft.grid_id or fault.component is None:
            raise InputError("choose a fault of this grid whose component is logged", field="fault")
        time, key = fault.time, key_of(fault.plain)
        own = (gene for gene in self.genes.values() if gene.component_id == fault.component_id)
        if key in self.genes or any(time in gene.times for gene in own):
            raise Conflict("The draft has a gene of this fault already.", field="fault")
        gene = encode_fault(fault.grid, storage.load_model(self.draft.model_id), fault.plain)
        if gene is None:
            cause = "it is logged as sudden or planned, or the readings before it show no precursor"
            raise InputError(f"this fault gives no gene: {cause}", field="fault")
        self.genes[key] = row = storage.new_row(fault.grid, gene, fault.component, is_curated=True)
        self._removed.discard(key)
        self._note(Action.ADD, key, f"Added an {row}", reason)

    def add_foreign(self, rows: Sequence[Gene], source: str) -> None:
        new = {row.key: row for row in rows if row.key not in self.genes}
        if not new:
            raise Conflict("The table has all these genes already.")
        self.genes |= new
        self._note(Action.ADD, "", f"Added {len(new):,} foreign genes", source)

    def relabel(self, gene: Gene, component: Component | None, reason: str) -> None:
        if component is None or component.grid_id != self.draft.grid_id:
            raise InputError("choose a component of this grid", field="component")
        _check_from_faults(gene, "relabelled")
        if component != gene.component:
            self.genes[gene.key] = storage.changed_row(gene, component=component, kind=component.kind)
            self._note(Action.RELABEL, gene.key, f"Relabelled from {gene.component} to {component}", reason)

    def trim(self, gene: Gene, first: int | None, last: int | None, reason: str) -> None:
        """Keep the letters from `first` to `last`, counted from 1."""
        _check_from_faults(gene, "trimmed")
        length = len(gene.letters)
        first, last = 1 if first is None else first, length if last is None else last
        if first < 1 or last > length or last - first + 1 < SHORTEST_GENE:
            raise InputError(f"keep {SHORTEST_GENE} letters or more, between 1 and {length}", field="last")
        if (first, last) != (1, length):
            self.genes[gene.key] = storage.changed_row(
                gene,
                letters=gene.letters[first - 1 : last],
                trimmed_start=gene.trimmed_start + first - 1,
                trimmed_end=gene.trimmed_end + length - last,
            )
            self._note(Action.TRIM, gene.key, f"Trimmed the {gene} to letters {first}–{last}", reason)

    def switch(self, gene: Gene, reason: str, *, on: bool) -> None:
        if gene.standing == Standing.FOREIGN:
            raise InputError("another grid's gene never warns, so it is neither enabled nor disabled")
        if on != (gene.standing == Standing.DISABLED):
            return
        standing = Standing.DISABLED if not on else Standing.ACTIVE if gene.is_encoded else Standing.LAPSED
        self.genes[gene.key] = storage.changed_row(gene, standing=standing)
        action = Action.ENABLE if on else Action.DISABLE
        self._note(action, gene.key, f"{action.label}d the {gene}", reason)

    def merge(self, genes: Sequence[Gene], reason: str) -> None:
        from gridgene.warning.curation import merging

        if not all(gene.is_active for gene in genes):
            raise InputError("only active genes can be merged")
        merged = merging.merge(storage.load_model(self.draft.model_id), [gene.plain for gene in genes])
        for gene in genes:
            self._drop(gene)
            self._note(Action.MERGE, gene.key, f"Merged the {gene} into {merged.key}", reason)
        self.genes[merged.key] = storage.new_row(self.draft.grid, merged, genes[0].component, is_curated=True)
        self._note(Action.MERGE, merged.key, f"Made from {len(genes)} genes of {merged.component}", reason)

    def remove(self, gene: Gene, reason: str) -> None:
        if gene.origin == Origin.MODELLED:
            raise InputError("a modelled gene comes from the network and cannot be removed; disable it")
        self._drop(gene)
        self._note(Action.REMOVE, gene.key, f"Removed the {gene}", reason)

    def remake(self, gene: Gene, reason: str) -> None:
        """Replace it with the genes of its faults as they are now logged, if they still give any."""
        del self.genes[gene.key]
        self._note(Action.REMOVE, gene.key, f"Removed the {gene}", reason)
        for fault in self.draft.grid.faults.filter(time__in=gene.times).select_related("component"):
            with suppress(InputError):
                self.add(fault, reason)

    def save(self) -> None:
        if not self.edits:
            return
        draft, kept = self.draft, {row.pk: row for row in self.genes.values()}
        draft.genes.remove(*(row for pk, row in self._stored.items() if pk not in kept))
        draft.genes.add(*storage.save_rows([row for pk, row in kept.items() if pk not in self._stored]))
        if member := self._actor.membership:
            draft.editors.add(member.user)
        draft.revision, draft.removed = draft.revision + 1, sorted(self._removed)
        draft.edited_by_key |= member is None
        draft.save(update_fields=["revision", "removed", "edited_by_key"])
        Edit.objects.bulk_create(self.edits, batch_size=500)
        counts = Counter(str(edit.action) for edit in self.edits)
        audit(self._actor, "gene_table.edited", draft, reason=self.edits[0].reason, **counts)

    def _drop(self, gene: Gene) -> None:
        del self.genes[gene.key]
        if gene.standing != Standing.FOREIGN:
            self._removed.add(gene.key)

    def _note(self, action: str, key: str, summary: str, reason: str) -> None:
        self.edits.append(
            Edit(
                version=self.draft,
                revision=self.draft.revision + 1,
                action=action,
                key=key,
                summary=summary,
                reason=reason.strip(),
                created_by=self._actor.name,
            )
        )


def _check_from_faults(gene: Gene, done: str) -> None:
    if gene.standing == Standing.FOREIGN:
        raise InputError(f"another grid's gene cannot be {done}")
    if gene.origin == Origin.MODELLED:
        raise InputError(f"a modelled gene comes from the network and cannot be {done}")
