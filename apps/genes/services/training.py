"""Training a grid: a model, and a draft of its gene table that keeps the curators' decisions."""

from dataclasses import replace

from django.db import transaction

from apps.core.access import Actor
from apps.genes.models import Version
from apps.genes.services import storage, versions
from apps.genes.services.decisions import carry_over
from apps.grids.models import Grid
from apps.history.services.assembly import load_history
from apps.jobs import services as jobs
from apps.jobs.models import Job
from apps.jobs.runner import Run
from apps.tenants.services.audit import audit
from gridgene.progress import part
from gridgene.warning import methods


@transaction.atomic
def start_training(grid: Grid, *, actor: Actor, parent: Version | None = None) -> Job:
    """The draft keeps the decisions of `parent`, or of the current version."""
    audit(actor, "training.started", grid)
    ids = {"user": versions.person(actor), "parent": parent.pk if parent else None}
    arguments = {name: str(value) for name, value in ids.items() if value}
    return jobs.request("train", actor=actor, grid_id=grid.pk, **arguments)


def run_training(run: Run) -> None:
    grid, arguments = run.grid, run.job.arguments
    run.progress(0, "Loading the history")
    history = load_history(grid)
    training = methods.train(history, grid.settings, part(run.progress, 0.05, 0.9))
    run.progress(0.9, "Re-encoding the curated genes")
    live = versions.live_version(grid)
    parent = grid.versions.filter(pk=arguments.get("parent")).first() or live or versions.drafts(grid).first()
    table = carry_over(grid, parent, training, history)
    training = replace(
        training, facts=(*training.facts, *table.facts), cautions=(*training.cautions, *table.cautions)
    )
    with run.finishing():
        draft = versions.create_draft(
            storage.store_model(grid, training),
            [*storage.save_rows(table.encoded), *table.foreign],
            author=run.job.requested_by or "GridGene",
            user_id=arguments.get("user"),
            parent=parent,
            removed=table.removed,
        )
        if parent and parent.published_at:  # Another may have gone live during the re-encoding.
            grid.versions.filter(pk=draft.pk).update(begun_under=live)
        run.result = {
            "summary": f"Draft version {draft.number}, with {len(table.encoded):,} genes",
            "gene_table": str(draft.pk),
            "url": draft.get_absolute_url(),
        }
