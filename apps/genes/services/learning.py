"""Learning from live operation.

It proposes a gene for each fault missed, and flags genes that cry wolf or whose faults were corrected.
"""

from collections.abc import Sequence
from datetime import timedelta
from uuid import UUID

from django.db.models import Max, Q
from django.utils import timezone

from apps.genes.models import Proposal, Sighting, Standing, Version
from apps.genes.models.tables import FLAGGED_AFTER
from apps.genes.services import records, storage, versions
from apps.genes.services.decisions import by_time, still_logged
from apps.genes.services.encoding import encode_fault, key_of
from apps.grids.models import Grid
from apps.grids.services.equipment import FOREVER, equipment
from apps.history.models import Fault
from apps.history.services.readings import extent
from apps.jobs.runner import Run
from gridgene.genes import Origin
from gridgene.readings import EPOCH
from gridgene.warning.matcher import UNFORESEEABLE
from gridgene.warning.scoring import Outcome, Raised, score_warnings

BATCH = 50  # Faults encoded in one run, so that a large import keeps no quick job waiting.
PATIENCE = timedelta(days=1)  # for the readings of a fault that was logged before they arrived
RETRY = timedelta(seconds=30)
Kind, State = Proposal.Kind, Proposal.State


def run_learning(run: Run) -> None:
    """It works from the whole log each time, so corrections and late warnings put it right."""
    grid = run.grid
    live = versions.live_version(grid)
    if live is None or live.model.is_retired:
        return
    faults = list(grid.faults.select_related("component").order_by("time"))
    outcomes, came_true = _outcomes(grid, live.model.window, faults)
    records.set_came_true(grid.pk, came_true)
    misses = _misses(live, faults, outcomes)
    lessons = grid.proposals.filter(kind=Kind.LEARN)
    known = set(lessons.values_list("key", flat=True))
    new = _propose(run, live, [fault for key, fault in misses.items() if key not in known], outcomes)
    # Not within `finishing`, which would hold this job's row while whoever logs a fault waits to wake it.
    undecided = lessons.filter(state__in=[State.OPEN, State.UNFOUNDED])
    undecided.exclude(key__in=misses).delete()
    for proposal in undecided.filter(key__in=misses):  # A late warning turns a miss into a misnaming.
        summary = _what_went_wrong(
            outcomes[misses[proposal.key].pk], has_precursor=proposal.state == State.OPEN
        )
        if summary != proposal.summary:
            undecided.filter(pk=proposal.pk).update(summary=summary)
    Proposal.objects.bulk_create(new, ignore_conflicts=True)
    _flag(live)
    _outdate(live, faults)


def _outcomes(
    grid: Grid, window: timedelta, faults: Sequence[Fault]
) -> tuple[dict[UUID, Outcome], set[UUID]]:
    """What each fault's first warning said, and the warnings whose last name proved right."""
    rows = Sighting.objects.filter(grid=grid).order_by("raised_at")
    components = {row.pk: row.plain for row in grid.components.all()}
    warnings = {
        Raised(raised_at, cleared_at, (components[first],) if first else ()): (pk, last)
        for pk, raised_at, cleared_at, first, last in rows.values_list(
            "pk", "raised_at", "cleared_at", "first_component", "component"
        )
    }
    excluded = equipment(grid).excluded
    card = score_warnings(warnings, (fault.plain for fault in faults), [(EPOCH, FOREVER)], window, excluded)
    judged = {outcome.fault: outcome for outcome in card.outcomes}
    outcomes = {fault.pk: judged[fault.plain] for fault in faults if fault.plain in judged}
    came_true = set()
    for fault in faults:
        if fault.component_id and fault.pk in outcomes and (warning := outcomes[fault.pk].warning):
            pk, last = warnings[warning]
            came_true |= {pk} if last == fault.component_id else set()
    return outcomes, came_true


def _misses(live: Version, faults: Sequence[Fault], outcomes: dict[UUID, Outcome]) -> dict[str, Fault]:
    """By their genes' keys, newest first: those that neither training nor a curator has dealt with."""
    dealt_with = {*live.removed, *live.genes.values_list("key", flat=True)}
    return {
        key: fault
        for fault in reversed(faults)
        if (fault.time > live.model.trained_until or fault.created_at > live.model.created_at)
        and fault.onset not in UNFORESEEABLE
        and fault.pk in outcomes
        and not outcomes[fault.pk].right
        and (key := key_of(fault.plain))
        and key not in dealt_with
    }


def _propose(
    run: Run, live: Version, faults: Sequence[Fault], outcomes: dict[UUID, Outcome]
) -> list[Proposal]:
    grid, now = run.grid, timezone.now()
    proposals: list[Proposal] = []
    last_at = extent(grid).last_at if faults else None
    for fault in faults:
        if len(proposals) == BATCH:
            run.again_at = now
            break
        gene = encode_fault(grid, storage.load_model(live.model_id), fault.plain)
        if gene is None and (last_at or EPOCH) < fault.time and now < fault.created_at + PATIENCE:
            run.again_at = now + RETRY
            continue
        proposals.append(
            Proposal(
                grid=grid,
                kind=Kind.LEARN,
                state=State.OPEN if gene else State.UNFOUNDED,
                fault=fault,
                component_id=fault.component_id,
                key=key_of(fault.plain),
                letters=gene.letters if gene else "",
                summary=_what_went_wrong(outcomes[fault.pk], has_precursor=gene is not None),
            )
        )
    return proposals


def _what_went_wrong(outcome: Outcome, *, has_precursor: bool) -> str:
    precursor = "The readings show a precursor." if has_precursor else "The readings show no precursor."
    if outcome.warning is None:
        return f"Missed: no warning came before this fault. {precursor}"
    return f"Misnamed: the first warning named {outcome.warning.component or 'no component'}. {precursor}"


def _flag(live: Version) -> None:
    """After a curator's decision, it takes as many new false warnings to flag the gene again."""
    flags = Proposal.objects.filter(grid=live.grid_id, kind=Kind.FLAG)
    tallies = {row["gene_key"]: row for row in records.tallies(live.grid_id).filter(records.FLAGGED)}
    decided = dict(flags.exclude(state=State.OPEN).values_list("key").annotate(Max("decided_at")))
    flagged = []
    for gene in live.genes.filter(key__in=tallies, standing=Standing.ACTIVE):
        since = Q(grid=live.grid_id, gene_key=gene.key, judged_at__gt=decided.get(gene.key, EPOCH))
        if Sighting.objects.filter(records.FALSE, since).count() < FLAGGED_AFTER:
            continue
        tally = tallies[gene.key]
        summary = (
            f"Of this gene's warnings, {tally['false_warnings']} were false and {tally['hits']} proved right."
        )
        values = {"component_id": gene.component_id, "letters": gene.letters, "summary": summary}
        flags.update_or_create(values, grid_id=live.grid_id, kind=Kind.FLAG, state=State.OPEN, key=gene.key)
        flagged.append(gene.key)
    flags.filter(state=State.OPEN).exclude(key__in=flagged).delete()


def _outdate(live: Version, faults: Sequence[Fault]) -> None:
    """Propose to remake each gene of a fault that has been corrected or removed in the log."""
    proposals = Proposal.objects.filter(grid=live.grid_id, kind=Kind.OUTDATED)
    logged = by_time(fault.plain for fault in faults)
    removed = set(live.removed)
    learnt = storage.rows_of(live).filter(standing=Standing.ACTIVE).exclude(origin=Origin.MODELLED)
    of_components = {(fault.component_id, fault.time) for fault in faults if fault.onset not in UNFORESEEABLE}
    outdated = {
        row.key: row
        for row in learnt.defer("signature")
        for time in set(row.times) - set(still_logged(row, logged, removed))
        if (row.component_id, time) not in of_components  # A curator may have relabelled it to suit.
    }
    proposals.filter(state=State.OPEN).exclude(key__in=outdated).delete()
    for key in outdated.keys() - set(proposals.values_list("key", flat=True)):
        gene = outdated[key]
        summary = f"The log no longer has a fault of {gene.component} that this gene was made from."
        values = {"component_id": gene.component_id, "letters": gene.letters, "summary": summary}
        proposals.create(grid_id=live.grid_id, kind=Kind.OUTDATED, key=key, **values)
