"""Keeps a grid's notices in step with its matcher's."""

from datetime import datetime

from apps.cases.services.record import announce
from apps.grids.models import Grid, Period
from apps.grids.services.equipment import equipment
from apps.monitoring.models import Notice
from apps.monitoring.serializers.warnings import NoticeSerializer
from apps.monitoring.services.session import Session
from gridgene.warning import matcher


def record_step(grid: Grid, session: Session, step: matcher.Step) -> int:
    """Gives how many open notices the matcher has yet to confirm."""
    if not (step.notices or session.is_settling):
        return 0
    open_rows = grid.notices.filter(ended_at=None, kind__in=list(matcher.NoticeKind))
    rows = {(row.kind, row.meter): row for row in open_rows}
    for notice in (*session.before.notices, *step.notices):
        row = rows.get((notice.kind, notice.meter))
        if row and notice.ended:
            end(rows.pop((notice.kind, notice.meter)), notice.at)
        elif not row and not notice.ended:
            rows[notice.kind, notice.meter] = start(grid, notice.kind, notice.at, notice.meter)
    unconfirmed = rows.keys() - {(notice.kind.value, notice.meter) for notice in session.standing.notices}
    while unconfirmed and session.standing.position >= session.settled_at:
        end(rows[unconfirmed.pop()], session.standing.position)
    return len(unconfirmed)


def start(grid: Grid, kind: str, at: datetime, meter: str = "") -> Notice:
    planned = bool(equipment(grid).periods_at(at, Period.Kind.PLANNED))
    row = Notice.objects.create(grid=grid, kind=kind, meter=meter, started_at=at, in_planned_work=planned)
    _announce("started", row)
    return row


def end(row: Notice, at: datetime) -> None:
    row.ended_at = at
    row.save(update_fields=["ended_at"])
    _announce("ended", row)


def _announce(change: str, row: Notice) -> None:
    announce(row.grid, f"notice.{change}", NoticeSerializer(row).data)
