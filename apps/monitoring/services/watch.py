"""What follows from time passing: silence, stalled matching, escalation, and the return from the shelf."""

from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db import transaction

from apps.cases.models import Case, Priority, State
from apps.cases.services import life, review
from apps.core.access import Actor
from apps.core.rows import save
from apps.grids.models import Grid
from apps.history.services.readings import blocks_between
from apps.monitoring.models import MATCHING_STALLED, TELEMETRY_SILENT, Policy
from apps.monitoring.services import notices
from apps.monitoring.services.status import Status, Watch, statuses
from apps.tenants.services.audit import audit

STALLED_AFTER = timedelta(minutes=2)  # A restart of the workers is no reason to call anyone.
ESCALATIONS_A_ROUND = 100  # for each grid, so that a round stays short


def keep_watch(utility_id: UUID) -> None:
    life.unshelve_due(utility_id)
    review.release_unseen(utility_id)
    for status in statuses(Grid.objects.filter(utility=utility_id)):
        _keep_notice(status, TELEMETRY_SILENT, _silent_since(status), is_over=not status.is_silent)
        is_matching = status.watch != Watch.BEHIND and not status.failure
        stalled_since = _stalled_since(status) if status.is_silent or not is_matching else None
        _keep_notice(status, MATCHING_STALLED, stalled_since, is_over=is_matching and not stalled_since)
        if status.unacknowledged and not status.periods:
            _escalate(status)


@transaction.atomic
def set_policy(grid: Grid, *, actor: Actor, **values: Any) -> Policy:
    policy, _ = Policy.objects.select_for_update().get_or_create(grid=grid)
    audit(actor, "grid.policy_changed", grid, changes=values)
    return save(policy, **values)


def _silent_since(status: Status) -> datetime | None:
    return (status.newest_at or status.now) if status.is_silent else None


def _stalled_since(status: Status) -> datetime | None:
    """When the first reading that is long overdue for matching arrived. Working off a backlog is no stall."""
    if not (status.live and status.unmatched_from):
        return None
    overdue = status.now - status.patience - STALLED_AFTER
    signs_of_life = [status.live.published_at, status.monitor.matched_at if status.monitor else None]
    if max(filter(None, signs_of_life)) > overdue:
        return None
    waiting = blocks_between(status.grid, status.unmatched_from, overdue).filter(received_at__lt=overdue)
    return waiting.order_by("received_at").values_list("received_at", flat=True).first()


def _keep_notice(status: Status, kind: str, since: datetime | None, *, is_over: bool) -> None:
    notice = next((notice for notice in status.notices if notice.kind == kind), None)
    if notice and is_over:
        with transaction.atomic():
            notices.end(notice, status.now)
    elif notice and notice.suppressed and not status.in_planned_work:
        # It has outlasted the work that excused it, so now somebody must hear of it.
        with transaction.atomic():
            notices.end(notice, status.now)
            notices.start(status.grid, kind, status.now)
    elif since and not notice:
        with transaction.atomic():
            notices.start(status.grid, kind, since)


def _escalate(status: Status) -> None:
    """Nobody has been told of a warning that outlasts its planned work, so that one does not wait."""
    waiting = status.grid.cases.filter(kind=Case.Kind.WARNING, state=State.UNACKNOWLEDGED, escalated_at=None)
    for case in waiting.filter(in_planned_work=True, outlasted_planned_work=False)[:ESCALATIONS_A_ROUND]:
        life.outlast_planned_work(case)
    if minutes := Policy.of(status.grid).escalate_after_minutes:
        due = waiting.filter(priority=Priority.HIGH, state_at__lte=status.now - timedelta(minutes=minutes))
        for case in due[:ESCALATIONS_A_ROUND]:
            life.escalate(case)
