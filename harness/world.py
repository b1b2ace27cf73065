"""A utility with a row of every model that a route can name. Import it once Django is set up."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from django.core.files.base import ContentFile
from django.utils import timezone

from apps.cases.models import Case
from apps.cases.services import review
from apps.collectors import services as collectors
from apps.core.access import Actor, Permission
from apps.diagnoses.models import Diagnosis
from apps.diagnoses.services import intake, labelled, placement, training
from apps.genes.models import Offer, Study
from apps.genes.services import editing, sharing, studies, versions
from apps.grids.models import Grid, Period
from apps.grids.services import assets, grids, meters, networks, periods
from apps.grids.services.equipment import equipment
from apps.history.models import Import
from apps.history.services import faults, imports
from apps.integrations.models import Sending
from apps.integrations.services import webhooks
from apps.jobs import services as jobs
from apps.monitoring.models import EarlyWarning, Notice
from apps.tenants.services import invitations, keys, people
from gridgene.faults import Fault
from gridgene.formats.comtrade import write_record
from gridgene.formats.registers import Asset
from gridgene.formats.source import Source
from gridgene.simulation import ieee33
from gridgene.simulation.disturbances import Cause, Feeder, Plan
from gridgene.simulation.recordings import record_event
from gridgene.warning.matcher import NoticeKind

TYPED = "=1+1<u>typed</u>"  # Wherever a user can write. A page or a spreadsheet must show it as text.
FAULT_TIME = datetime(2023, 6, 3, 14, 30, tzinfo=UTC)


@dataclass(frozen=True)
class World:
    grid: Grid  # monitored
    diagnosed_grid: Grid  # with an OpenDSS model, and granted to the same teams
    utility_imports: dict[str, Import]  # by the name of their route
    rows: dict[type, Any]  # by model


def furnish(warning: EarlyWarning, admin: Actor, run_jobs: Callable[[], None]) -> World:
    """Add the rest around a warning. `run_jobs` returns once none is due."""
    grid = Grid.objects.get(pk=warning.grid_id)
    diagnosed = grids.create_grid(actor=admin, name=f"{TYPED} feeder", teams=grid.teams.all())
    log = f"time,feeder,cause\n2023-01-05 10:00,{grid.name},{TYPED}\n".encode()

    def preview(target: Grid | None, kind: str) -> Import:
        return imports.start_import(
            target, actor=admin, kind=kind, files=[ContentFile(log, "log.csv")], preview=True
        )

    kinds = {"outage-logs": "faults", "meter-exports": "history", "onboardings": "onboarding"}
    utility_imports = {route: preview(None, kind) for route, kind in kinds.items()}
    upload = preview(grid, "faults")
    review.add_comment(warning, actor=admin, comment=TYPED)
    rows = [grid, warning, Case.objects.get(pk=warning.pk), upload, upload.job]
    texts: dict[str, Any] = {"place": TYPED, "error": TYPED, "outcome": TYPED, "held_back": [TYPED]}
    rows += [
        collectors.report(actor=admin, collector=TYPED, name=TYPED, grid=grid, carries="readings", **texts)
    ]
    rows += _diagnosis(diagnosed, admin, run_jobs)
    rows += _equipment(grid, warning, admin) + _curation(warning, admin) + _administration(admin)
    run_jobs()
    return World(grid, diagnosed, utility_imports, {type(row): row for row in rows})


def _equipment(grid: Grid, warning: EarlyWarning, admin: Actor) -> list[Any]:
    """What changes does so now or later, so earlier readings are matched as before."""
    network, meter = equipment(grid).network, grid.meters.all()[0]
    assert network
    component, tomorrow = warning.suspects[0], timezone.now() + timedelta(days=1)
    assets.upsert_assets(grid, [Asset(TYPED, name=TYPED, component=component)], actor=admin)
    return [
        meter,
        grid.assets.get(),
        meters.record_change(grid, actor=admin, meter=meter.name, note=TYPED),
        networks.set_switches(grid, {network.branches[16].name: False}, actor=admin, note=TYPED),
        periods.add_period(grid, actor=admin, kind=Period.Kind.PLANNED, starts_at=tomorrow, note=TYPED),
        faults.log_fault(grid, Fault(FAULT_TIME, component, cause=TYPED, device=TYPED), actor=admin),
        Notice.objects.create(
            grid=grid,
            kind=NoticeKind.METER_FROZEN,
            meter=meter.name,
            started_at=FAULT_TIME,
            ended_at=FAULT_TIME,
        ),
    ]


def _curation(warning: EarlyWarning, admin: Actor) -> list[Any]:
    live = warning.grid.versions.get(is_live=True)
    draft, (gene, *_, last) = versions.copy_version(live, actor=admin), live.genes.order_by("-letters", "key")
    editing.edit_draft(draft, "disable", actor=admin, reason=TYPED, genes=[last.pk])
    share = sharing.share_version(live, actor=admin, recipient=TYPED, title=TYPED)
    genes = sharing.shared_genes(live)
    # As if it had come from the other side, which saves training a second utility's grid.
    offer = Offer.objects.create(
        utility=admin.utility, share=share, sender=TYPED, title=TYPED, gene_count=len(genes), genes=genes
    )
    return [draft, gene, share, offer, studies.start_study(draft, Study.Kind.DEDUPLICATE, actor=admin)]


def _diagnosis(grid: Grid, admin: Actor, run_jobs: Callable[[], None]) -> list[Any]:
    feeder, random = Feeder(network := ieee33.feeder_model(), ieee33.SIX_METERS), np.random.default_rng(0)
    networks.set_network(grid, network)
    meters.choose_buses(grid, ieee33.SIX_METERS, actor=admin)
    grid.refresh_from_db()
    training.start_training(grid, actor=admin, training_events=1000, test_events=24)
    run_jobs()
    event = feeder.simulate(Plan(*(np.array([value]) for value in (Cause.FAULT, 1, 8, 0.5, 2.0))), random)
    files = [
        Source.from_bytes(f"{name}.{suffix}", data)
        for name, record in record_event(feeder, event, 0, FAULT_TIME, random).items()
        for suffix, data in zip(("cfg", "dat"), write_record(record), strict=True)
    ]
    diagnosis = Diagnosis.objects.get(pk__in=intake.submit_files(grid, files).diagnosis_ids)
    unread = labelled.add_set(grid, files, Source.from_bytes("labels.csv", b"event"), actor=admin)
    jobs.cancel(unread.job, actor=admin)
    placed = placement.start_placement(grid, actor=admin, count=1, sites=("2", "3"))
    site = grid.sites.create(fault_type="AG", is_settled=True)
    site.events.add(diagnosis)
    return [
        diagnosis,
        diagnosis.recordings.earliest("meter"),
        grid.diagnosis_models.get(),
        unread,
        placed,
        site,
        grid.site_genes.create(
            site=site, failure=diagnosis, letters="GM", leads_s=[9e5, 4e5, 3e5], reason=TYPED
        ),
    ]


def _administration(admin: Actor) -> list[Any]:
    """The webhook is paused, so nothing is ever sent."""
    webhook = webhooks.create_webhook(
        actor=admin, url="https://receiver.invalid/", name=TYPED, is_paused=True
    )
    return [
        admin.utility,
        admin.membership,
        people.save_team(None, actor=admin, name=TYPED),
        invitations.invite(actor=admin, email="invited@example.com").invitation,
        keys.issue_key(actor=admin, name=TYPED, permissions=[Permission.VIEW], every_grid=True)[0],
        admin.utility.audit_entries.latest("created_at"),
        webhook,
        webhook.deliveries.create(state=Sending.FAILED, error=TYPED),
    ]
