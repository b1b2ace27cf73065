"""Keeps a grid's notices in step with its matcher's."""

from datetime import datetime

from apps.events import services as events
from apps.grids.models import Grid
from apps.monitoring.models import Notice
from apps.monitoring.serializers import NoticeSerializer
from apps.monitoring.services.session import Session
from gridgene.warning import matcher


def record_step(grid: Grid, session: Session, step: matcher.Step) -> None:
    if not (step.notices or session.is_settling):
        return
    rows = {(row.kind, row.meter): row for row in grid.notices.filter(ended_at=None)}
    for notice in (*session.before.notices, *step.notices):
        row = rows.get((notice.kind, notice.meter))
        if row and notice.ended:
            _end(rows.pop((notice.kind, notice.meter)), notice.at)
        elif not row and not notice.ended:
            rows[notice.kind, notice.meter] = _start(grid, notice)
    if session.standing.position >= session.settled_at:
        held = {(notice.kind.value, notice.meter) for notice in session.standing.notices}
        for key in rows.keys() - held:
            _end(rows[key], session.standing.position)


def _start(grid: Grid, notice: matcher.Notice) -> Notice:
    row = Notice.objects.create(grid=grid, kind=notice.kind, meter=notice.meter, started_at=notice.at)
    _announce("started", row)
    return row


def _end(row: Notice, at: datetime) -> None:
    row.ended_at = at
    row.save(update_fields=["ended_at"])
    _announce("ended", row)


def _announce(change: str, row: Notice) -> None:
    data = NoticeSerializer(row).data
    events.record(f"notice.{change}", data, utility_id=row.grid.utility_id, grid_id=row.grid_id)
