"""The worker's part: diagnose each pending event, and tell the control room what has changed."""

import logging
from collections.abc import Sequence
from typing import Any

from django.db import Error, transaction
from django.utils import timezone

from apps.cases.models import State
from apps.cases.services import life, record
from apps.diagnoses.models import Diagnosis, Finding, Recording
from apps.diagnoses.serializers.events import DiagnosisSerializer
from apps.diagnoses.services import judging, queue, verdicts
from apps.diagnoses.services.judging import Judgement
from apps.diagnoses.services.versions import InUse
from apps.grids.services.equipment import component_rows, equipment
from apps.grids.services.grids import lock
from apps.jobs.runner import Run
from gridgene import archive
from gridgene.network.model import Component, Kind

BATCH = 25  # The newest go first, so a live event waits for no more of an upload than this.

logger = logging.getLogger(__name__)


def diagnose_pending(run: Run) -> None:
    in_use = InUse.of(run.grid)
    pending = Diagnosis.objects.filter(grid=run.grid, pending__isnull=False)
    for event in pending.order_by("-created_at")[:BATCH]:
        recordings = list(event.recordings.order_by("time", "meter"))
        event.raised_at = recordings[0].time if recordings else event.raised_at
        _store(event, recordings, _judged(event, recordings, in_use), in_use)
    if pending.exists():
        run.again_at = timezone.now()


def _judged(event: Diagnosis, recordings: Sequence[Recording], in_use: InUse) -> Judgement:
    if not (recordings or event.digest):
        return Judgement(Finding.MERGED, notes=["Its records turned out to be of another event."])
    try:
        return judging.judge(event, recordings, in_use)
    except Error:
        raise
    except Exception:  # One event must not hold up those behind it.
        logger.exception("Event %s could not be diagnosed", event.pk)
        return Judgement(Finding.UNDIAGNOSED, notes=["GridGene met an internal error. The log has more."])


@transaction.atomic
def _store(seen: Diagnosis, recordings: Sequence[Recording], judgement: Judgement, in_use: InUse) -> None:
    """Nothing is stored if the event, the grid or its models changed meanwhile; it stays pending."""
    record.lock(Diagnosis(pk=seen.pk))
    grid = lock(in_use.grid)
    event = Diagnosis.objects.get(pk=seen.pk)
    event.grid = grid
    is_overtaken = judgement.awaits_model and InUse.of(grid) != in_use
    if event.pending != seen.pending or grid.revision != in_use.grid.revision or is_overtaken:
        return
    Recording.objects.bulk_update(recordings, ["windows", "left_out"])
    event.pending = None
    if recordings:
        event.measurements = archive.pack(judgement.measurements) if judgement.measurements else None
    if event.verdict and event.diagnosed_at and judgement.finding != Finding.MERGED:
        event.awaits_model = False
        event.save()
        record.note(event, "revised", "Its measurements changed after the verdict. The diagnosis stands.")
        return
    before, needed_attention = DiagnosisSerializer(event).data, event.needs_attention
    event.raised_at = seen.raised_at
    _take(event, recordings, judgement)
    event.save()
    if event.awaits_model and not event.obstacle:
        queue.wake(grid, "retrain_diagnosis")
    if event.finding != Finding.WAITING:
        _tell(event, before, needed_attention)
    if event.verdict:
        verdicts.follow_verdict(event)


def _take(event: Diagnosis, recordings: Sequence[Recording], judgement: Judgement) -> None:
    event.awaits_model, event.obstacle = judgement.awaits_model, judgement.obstacle
    event.notes = judgement.notes
    if judgement.finding == Finding.WAITING:
        if not event.diagnosed_at or not event.needs_attention:
            return
        judgement.finding, judgement.fault_type = Finding.UNDIAGNOSED, ""  # What it named may be wrong.
    result, shown = judgement.result, judging.fullest(recordings)
    event.finding, event.fault_type, event.model = judgement.finding, judgement.fault_type, judgement.model
    event.candidates = archive.to_plain(result.candidates) if result else []
    event.resistance_ohm, event.misfit = (result.resistance_ohm, result.misfit) if result else (None, None)
    event.meters = list(result.meters) if result else []
    event.stages = [stage | {"meter": shown.meter} for stage in shown.description["stages"]] if shown else []
    event.network_id = equipment(event.grid).network_id_at(event.raised_at)
    event.diagnosed_at = timezone.now()
    line = Component(Kind.LINE, event.section) if event.section else None
    event.component = component_rows(event.grid, [line])[line] if line else None


def _tell(event: Diagnosis, before: dict[str, Any], needed_attention: bool) -> None:
    if before["finding"] == Finding.WAITING:
        record.change(event, state=State.UNACKNOWLEDGED if event.needs_attention else event.state)
        life.begin(event, f"Diagnosed: {event.summary}")
        _announce(event, "made", is_news=event.needs_attention)
        return
    after = DiagnosisSerializer(event).data
    if all(before[name] == after[name] for name in ("summary", "candidates", "meters", "stages")):
        return
    has_changed = any(before[name] != after[name] for name in ("finding", "fault_type", "section"))
    basis = f" from {len(event.meters)} meter{'s' * (len(event.meters) > 1)}" if event.meters else ""
    record.note(event, "revised", f"{'Revised' if has_changed else 'Upheld'}{basis}: {event.summary}")
    has_moved = event.section and before["section"] != event.section
    if event.needs_attention and event.state in (State.ACKNOWLEDGED, State.CLOSED):
        if has_moved or not needed_attention:
            life.raise_again(event, "Reopened by the revision")
    elif not event.needs_attention and event.state in (State.UNACKNOWLEDGED, State.SHELVED):
        record.change(event, state=State.CLOSED)
        record.report(event, "closed", "Closed, since it needs nobody")
    _announce(event, "revised", is_news=has_changed and (event.needs_attention or needed_attention))


def _announce(event: Diagnosis, what: str, *, is_news: bool) -> None:
    record.announce(event.grid, f"diagnosis.{what}", {**DiagnosisSerializer(event).data, "is_news": is_news})
