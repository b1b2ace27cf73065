"""Accepting and dismissing proposals, singly or in bulk."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from uuid import UUID

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.core.access import Actor
from apps.core.errors import Conflict
from apps.genes.models import Gene, Proposal, Study, Version
from apps.genes.services import versions
from apps.genes.services.editing import Editor, editing
from apps.grids.models import Grid
from apps.grids.services.grids import lock
from apps.jobs import services as jobs
from apps.tenants.services.audit import audit
from gridgene.errors import InputError
from gridgene.genes import Origin

Kind, State = Proposal.Kind, Proposal.State


@dataclass(frozen=True)
class Skipped:
    """It stays open."""

    proposal: Proposal
    reason: str


@dataclass
class Acceptance:
    draft: Version
    accepted: int = 0
    skipped: list[Skipped] = field(default_factory=list)


@transaction.atomic
def accept(
    grid: Grid,
    *,
    actor: Actor,
    ids: Sequence[UUID] = (),
    study: Study | None = None,
    draft: Version | None = None,
    new_draft: bool = False,
    merge: bool = False,
    reason: str = "",
) -> Acceptance:
    """A redundant group keeps its representative or, with `merge`, becomes its consensus."""
    chosen = _chosen(grid, ids, study, State.OPEN)
    related = "component", "fault__component", "fault__grid"
    proposals = list(chosen.select_related(*related).order_by("rank", "created_at"))
    studied = proposals[0].study.version if proposals[0].study else None
    draft = None if new_draft else draft or draft_for(grid, studied)
    outcome = Acceptance(draft or _new_draft(grid, studied, actor))
    if outcome.draft.grid_id != grid.pk:
        raise InputError("choose a draft of this grid", field="draft")
    with editing(outcome.draft, actor=actor) as editor:
        counts = Counter(gene.component_id for gene in editor.genes.values() if _is_learnt(gene))
        for proposal in proposals:
            try:
                _apply(
                    editor,
                    proposal,
                    counts,
                    merge,
                    reason or f"{proposal.get_kind_display()}. {proposal.summary}",
                )
            except InputError as error:
                outcome.skipped.append(Skipped(proposal, f"For {proposal.component}: {error.cause}"))
    taken = {one.pk for one in proposals} - {one.proposal.pk for one in outcome.skipped}
    if not taken:
        raise Conflict(f"Nothing was accepted. {outcome.skipped[0].reason}")
    outcome.accepted = _decide(grid.proposals.filter(pk__in=taken), State.ACCEPTED, actor, outcome.draft)
    return outcome


@transaction.atomic
def dismiss(
    grid: Grid, *, actor: Actor, ids: Sequence[UUID] = (), study: Study | None = None, reason: str = ""
) -> int:
    """Retraining makes no gene of a fault whose proposal stays dismissed."""
    count = _decide(_chosen(grid, ids, study, State.OPEN), State.DISMISSED, actor, None)
    audit(actor, "gene_proposals.dismissed", grid, reason=reason, count=count)
    return count


@transaction.atomic
def restore(
    grid: Grid, *, actor: Actor, ids: Sequence[UUID] = (), study: Study | None = None, reason: str = ""
) -> int:
    """Undo their dismissal."""
    count = versions.reopen(_chosen(grid, ids, study, State.DISMISSED))
    audit(actor, "gene_proposals.restored", grid, reason=reason, count=count)
    jobs.wake("learn", utility_id=grid.utility_id, grid_id=grid.pk)  # Some may be needless by now.
    return count


def draft_for(grid: Grid, studied: Version | None = None) -> Version | None:
    """Where accepted proposals go by default: the draft studied, or the newest made from the version."""
    if studied and studied.is_draft:
        return studied
    live = versions.live_version(grid)
    return versions.drafts(grid).filter(parent=studied or live, begun_under=live).first()


def attach_genes(version: Version, proposals: Iterable[Proposal]) -> None:
    """Give each proposal its `genes`, as the version or else an earlier one has them, in one query."""
    proposals = list(proposals)
    keys = {key for one in proposals for key in (one.key, *one.other_keys)}
    rows = Gene.objects.filter(grid=version.grid_id, key__in=keys, versions__number__lte=version.number)
    found = {
        row.key: row
        for row in rows.select_related("component").defer("signature").order_by("versions__number")
    }
    for one in proposals:
        one.genes = [found[key] for key in (one.key, *one.other_keys) if key in found]


def _new_draft(grid: Grid, studied: Version | None, actor: Actor) -> Version:
    parent = studied or versions.current_version(grid)
    if parent is None:
        raise Conflict("This grid has no gene table yet.")
    return versions.copy_version(parent, actor=actor)


def _chosen(grid: Grid, ids: Sequence[UUID], study: Study | None, state: str) -> QuerySet[Proposal]:
    """Those of these ids or, with none, all of a study."""
    if not (ids or study):
        raise InputError("choose one proposal or more", field="ids")
    lock(grid)
    proposals = grid.proposals.filter(Q(pk__in=ids) if ids else Q(study=study), state=state)
    if not proposals.exists():
        raise Conflict(f"None of these proposals is {state}. Another curator may have decided first.")
    return proposals


def _decide(proposals: QuerySet[Proposal], state: str, actor: Actor, draft: Version | None) -> int:
    return proposals.update(state=state, draft=draft, decided_by=actor.name, decided_at=timezone.now())


def _is_learnt(gene: Gene) -> bool:
    return gene.is_active and gene.origin != Origin.MODELLED


def _apply(
    editor: Editor, proposal: Proposal, counts: Counter[UUID | None], merge: bool, reason: str
) -> None:
    """`counts` holds each component's active observed and merged genes, and is kept up to date."""
    if proposal.kind == Kind.LEARN:
        editor.add(proposal.fault, reason)
        counts[proposal.component_id] += 1
        return
    gene, *others = (_unchanged(editor, proposal, key) for key in (proposal.key, *proposal.other_keys))
    if proposal.kind == Kind.FLAG:
        editor.switch(gene, reason, on=False)
    elif proposal.kind == Kind.OUTDATED:
        editor.remake(gene, reason)
    elif not others:
        if counts[gene.component_id] <= 1:
            raise Conflict(f"It is now the last gene that {gene.component} has from a fault.")
        editor.remove(gene, reason)
    elif merge or proposal.kind == Kind.PRUNE:  # Pruning measured its groups as merged.
        editor.merge([gene, *others], reason)
    else:
        for other in others:
            editor.remove(other, reason)
    counts[gene.component_id] -= len(others) or _is_learnt(gene)


def _unchanged(editor: Editor, proposal: Proposal, key: str) -> Gene:
    gene = editor.genes.get(key)
    if gene is None or not gene.is_active or gene.component_id != proposal.component_id:
        raise Conflict(f"A gene of {proposal.component} has been removed, disabled or relabelled since.")
    return gene
