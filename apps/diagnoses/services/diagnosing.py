"""The worker's part: diagnose each pending event, and tell the control room what has changed."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.db import Error, transaction
from django.utils import timezone

from apps.cases.models import Case, State
from apps.cases.services import life, record
from apps.core.shortages import Shortage
from apps.diagnoses.models import Diagnosis, Finding, Recording
from apps.diagnoses.models.events import VOID
from apps.diagnoses.serializers.events import DiagnosisSerializer
from apps.diagnoses.services import judging, queue, sites, verdicts
from apps.diagnoses.services.customers import customers_affected
from apps.diagnoses.services.judging import Judgement
from apps.diagnoses.services.recordings import read_samples
from apps.diagnoses.services.versions import InUse
from apps.grids.models import Component as ComponentRow
from apps.grids.models import Grid
from apps.grids.services.equipment import component_rows, equipment
from apps.grids.services.grids import lock
from apps.jobs.runner import Run
from gridgene import archive
from gridgene.diagnosis.recordings.grouping import event_time
from gridgene.network.model import Component, Kind

# A batch is stored in one transaction. The newest go first, so a live event waits for one batch at most.
BATCH = 15
BATCH_CPU_SECONDS = 1  # It ends sooner where events are slow, as with large records.

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Judged:
    event: Diagnosis  # as it was seen
    recordings: Sequence[Recording]
    judgement: Judgement


def diagnose_pending(run: Run) -> None:
    in_use = InUse.of(run.grid)
    pending = Diagnosis.objects.filter(grid=run.grid, pending__isnull=False)
    # If an event made the last attempt fail, it must not take newer ones down with it again.
    events = list(pending.order_by("-created_at")[: BATCH if run.job.attempts <= 1 else 1])
    rows = Recording.objects.filter(diagnosis__in=[event.pk for event in events]).order_by("time", "meter")
    judged: list[_Judged] = []
    started = time.thread_time()
    for event in events:
        if judged and time.thread_time() - started > BATCH_CPU_SECONDS:
            break
        recordings = [row for row in rows if row.diagnosis_id == event.pk]
        if unread := [row for row in recordings if row.is_unread]:
            read_samples(unread[0])  # That leaves the event pending, for the next run.
            continue
        event.raised_at = event_time([row.time for row in recordings]) if recordings else event.raised_at
        judged.append(_Judged(event, recordings, _judged(event, recordings, in_use)))
    if judged:
        _store_all(judged, in_use)
    if pending.exists():
        run.again_at = timezone.now()


def _judged(event: Diagnosis, recordings: Sequence[Recording], in_use: InUse) -> Judgement:
    if not (recordings or event.digest):
        is_merged = event.emptied_as == Finding.MERGED
        return Judgement(
            Finding(event.emptied_as), notes=["Its records turned out to be of another event."] * is_merged
        )
    try:
        return judging.judge(event, recordings, in_use)
    except Error:
        raise
    except MemoryError:
        return Judgement(Finding.UNDIAGNOSED, notes=[Shortage.MEMORY.message])
    except Exception:  # One event must not hold up those behind it.
        logger.exception("Event %s could not be diagnosed", event.pk)
        return Judgement(Finding.UNDIAGNOSED, notes=["GridGene met an internal error. The log has more."])


@transaction.atomic
def _store_all(batch: Sequence[_Judged], in_use: InUse) -> None:
    """An event stays pending if it, the grid or its models changed meanwhile."""
    cases = Case.objects.filter(pk__in=[one.event.pk for one in batch]).order_by("pk")
    list(cases.select_for_update(no_key=True).values_list("pk"))
    grid = lock(in_use.grid)
    if grid.revision != in_use.grid.revision:
        return
    if any(one.judgement.awaits_model for one in batch) and InUse.of(grid) != in_use:
        batch = [one for one in batch if not one.judgement.awaits_model]
    results = (one.judgement.result for one in batch)
    lines = component_rows(
        grid, [Component(Kind.LINE, one.section) for one in results if one and one.section]
    )
    for one in batch:
        _store(grid, one.event, one.recordings, one.judgement, lines)


def _store(
    grid: Grid,
    seen: Diagnosis,
    recordings: Sequence[Recording],
    judgement: Judgement,
    lines: dict[Component, ComponentRow],
) -> None:
    event = Diagnosis.objects.get(pk=seen.pk)  # Storing the one before may have changed its site.
    event.grid = grid
    if event.pending != seen.pending:
        return
    if not event.is_measured_from([row.pk for row in recordings]):
        Recording.objects.bulk_update(recordings, ["windows", "left_out"])
        event.measurements = archive.pack(judgement.measurements) if judgement.measurements else None
    event.pending = None
    if event.verdict and event.diagnosed_at and judgement.finding not in VOID:
        event.awaits_model = False
        event.save()
        record.note(event, "revised", "Its measurements changed after the verdict. The diagnosis stands.")
        return
    before = None if event.finding == Finding.WAITING else _told(event)
    needed_attention = event.needs_attention
    event.raised_at = seen.raised_at
    _take(event, recordings, judgement, lines)
    event.headline = event.summary
    event.save()
    if event.signature or seen.signature:
        sites.regroup(grid, event, is_revision=bool(seen.signature))
    if event.awaits_model and not event.obstacle:
        queue.wake(grid, "retrain_diagnosis")
    if event.finding != Finding.WAITING:
        _tell(event, before, needed_attention)
    if event.verdict:
        verdicts.follow_verdict(event)


def _take(
    event: Diagnosis,
    recordings: Sequence[Recording],
    judgement: Judgement,
    lines: dict[Component, ComponentRow],
) -> None:
    event.awaits_model = judgement.awaits_model
    event.obstacle = judgement.obstacle
    event.notes = judgement.notes
    if judgement.finding == Finding.WAITING:
        if not event.diagnosed_at or not event.needs_attention:
            return
        judgement.finding, judgement.fault_type = Finding.UNDIAGNOSED, ""  # What it named may be wrong.
    result = judgement.result
    shown = judging.fullest(recordings)
    event.finding = judgement.finding
    event.fault_type = judgement.fault_type
    event.model = judgement.model
    event.candidates = archive.to_plain(result.candidates) if result else []
    event.resistance_ohm, event.misfit = (result.resistance_ohm, result.misfit) if result else (None, None)
    event.distance = archive.to_plain(result and result.distance)
    event.takagi_km = result.takagi_km if result else None
    event.self_clearing = archive.to_plain(result and result.flashover)
    event.signature = archive.to_plain(judgement.signature)
    event.figures = judging.figures_of(recordings)
    event.fault_amps = result.fault_amps if result else None
    event.meters = list(result.meters) if result else []
    event.stages = [stage | {"meter": shown.meter} for stage in shown.description["stages"]] if shown else []
    event.network_id = equipment(event.grid).network_id_at(event.raised_at)
    event.customers = customers_affected(event)
    event.diagnosed_at = timezone.now()
    event.component = lines[Component(Kind.LINE, event.section)] if event.section else None


def _tell(event: Diagnosis, before: dict[str, Any] | None, needed_attention: bool) -> None:
    """`before` is what was last told of it, if anything."""
    if before is None:
        record.change(event, state=State.UNACKNOWLEDGED if event.needs_attention else event.state)
        life.begin(event, f"Diagnosed: {event.summary}")
        _announce(event, "made", is_news=event.needs_attention)
        return
    after = _told(event)
    if all(before[name] == after[name] for name in ("summary", "candidates", "meters", "stages")):
        return
    has_changed = any(before[name] != after[name] for name in ("finding", "fault_type", "section"))
    basis = f" from {len(event.meters)} meter{'s' * (len(event.meters) > 1)}" if event.meters else ""
    is_same = not has_changed and before["summary"] == after["summary"]
    record.note(event, "revised", f"{'Upheld' if is_same else 'Revised'}{basis}: {event.summary}")
    has_moved = event.section and before["section"] != event.section
    if event.needs_attention and event.state in (State.ACKNOWLEDGED, State.CLOSED):
        if has_moved or not needed_attention:
            life.raise_again(event, "Reopened by the revision")
    elif not event.needs_attention and event.state in (State.UNACKNOWLEDGED, State.SHELVED):
        record.change(event, state=State.CLOSED)
        record.report(event, "closed", "Closed, since it needs nobody")
    _announce(event, "revised", is_news=has_changed and (event.needs_attention or needed_attention))


def _announce(event: Diagnosis, what: str, *, is_news: bool) -> None:
    record.announce(event.grid, f"diagnosis.{what}", {**_told(event), "is_news": is_news})


def _told(event: Diagnosis) -> dict[str, Any]:
    return _serializer().to_representation(event)


@cache
def _serializer() -> DiagnosisSerializer:
    """Building its fields takes longer than using them."""
    return DiagnosisSerializer()
