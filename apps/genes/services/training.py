"""Training a grid: a model, and a draft of its gene table."""

from django.db import transaction

from apps.genes.services import storage, versions
from apps.grids.models import Grid
from apps.history.services.assembly import load_history
from apps.jobs import services as jobs
from apps.jobs.models import Job
from apps.jobs.runner import Run
from apps.tenants.access import Actor
from apps.tenants.services.audit import audit
from gridgene.progress import part
from gridgene.warning import methods


@transaction.atomic
def start_training(grid: Grid, *, actor: Actor) -> Job:
    audit(actor, "training.started", grid)
    return jobs.request("train", actor=actor, grid_id=grid.pk)


def run_training(run: Run) -> None:
    grid = run.grid
    run.progress(0, "Loading the history")
    training = methods.train(load_history(grid), grid.settings, part(run.progress, 0.05, 0.95))
    with run.finishing():
        model, genes = storage.store_model(grid, training), storage.store_genes(grid, training.genes)
        draft = versions.create_draft(model, genes, author=run.job.requested_by)
        run.result = {
            "summary": f"Draft version {draft.number}, with {len(genes):,} genes",
            "gene_table": str(draft.pk),
            "url": draft.get_absolute_url(),
        }
