"""Asking for studies and backtests, and storing what their jobs find."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from django.db import transaction

from apps.core.access import Actor
from apps.core.errors import Conflict
from apps.genes.models import Proposal, Study, Version
from apps.genes.services import versions
from apps.grids.models import Grid
from apps.grids.services.grids import lock
from apps.jobs import services as jobs
from apps.jobs.runner import Run
from apps.tenants.services.audit import audit
from gridgene import archive
from gridgene.errors import InputError


@transaction.atomic
def start_study(version: Version, kind: str, *, actor: Actor, least_likeness: float | None = None) -> Study:
    """`least_likeness` is how alike the genes of a redundant group must be."""
    arguments: dict[str, Any] = {}
    if kind == Study.Kind.EVIDENCE and versions.live_version(version.grid_id) in (None, version):
        raise Conflict("Evidence sets a version against the live one, so it takes another that is live.")
    if kind == Study.Kind.DEDUPLICATE and least_likeness is not None:
        if not 0 < least_likeness <= 1:
            raise InputError("must be above 0 and at most 1", field="least_likeness")
        arguments["least_likeness"] = least_likeness
    if kind == Study.Kind.MOTIFS:
        arguments["grids"] = [str(pk) for pk in Grid.visible_to(actor).values_list("pk", flat=True)]
    return _start(version.grid, kind, actor, version, arguments)


@transaction.atomic
def start_backtest(
    grid: Grid,
    *,
    actor: Actor,
    split: datetime | None = None,
    budget_per_week: float | None = None,
    gene_table: Version | None = None,
) -> Study:
    """With the grid's settings, of which the budget may be changed for this run alone.

    `gene_table` adds a trial with that version's decisions applied to what is trained.
    """
    if gene_table and gene_table.grid_id != grid.pk:
        raise InputError("choose a version of this grid", field="gene_table")
    settings = grid.settings
    if budget_per_week is not None:
        settings = replace(settings, budget_per_week=budget_per_week)
    arguments = {"split": split and split.isoformat(), "settings": archive.to_plain(settings)}
    arguments["version"] = str(gene_table.pk) if gene_table else None
    return _start(grid, Study.Kind.BACKTEST, actor, None, arguments)


def _start(grid: Grid, kind: str, actor: Actor, version: Version | None, arguments: dict[str, Any]) -> Study:
    study = Study(grid=grid, kind=kind, version=version, created_by=actor.name)
    study.job = jobs.request(str(kind), actor=actor, grid_id=grid.pk, study=str(study.pk), **arguments)
    study.save()
    audit(actor, "study.started", study)
    return study


def run_study(run: Run) -> None:
    from apps.genes.services.findings import FINDERS

    study = Study.objects.select_related("version", "grid").get(pk=run.job.arguments["study"])
    findings = FINDERS[study.kind](study, run)
    with run.finishing():
        lock(study.grid)
        study.revision = study.version.revision if study.version else None
        study.summary, study.result = findings.summary, archive.to_plain(findings.result)
        study.save()
        earlier = Proposal.objects.filter(grid=study.grid, study__kind=study.kind, state=Proposal.State.OPEN)
        earlier.filter(study__version=study.version).delete()
        Proposal.objects.bulk_create(findings.proposals, batch_size=500)
        run.result = {"summary": study.summary, "study": str(study.pk), "url": study.get_absolute_url()}
