"""Which job a worker runs next.

Urgent jobs go first, then recurring ones, then the rest. Within each of these the utilities take turns, and
a utility's own jobs go oldest first. Each worker keeps its own turns, which makes them fair together.
"""

from datetime import datetime
from itertools import count
from uuid import UUID

from django.db.models import Case, Exists, OuterRef, Q, QuerySet, When
from django.utils import timezone

from apps.jobs.kinds import KINDS, Queue, kinds_of, recurring_kinds
from apps.jobs.models import UNFINISHED, Job, State

_turn_numbers = count(1)
_last_turns: dict[tuple[str, UUID], int] = {}  # by queue and utility


def ready(now: datetime) -> QuerySet[Job]:
    """The jobs that are due, and not behind another in their grid's line."""
    ahead = _heavy_requests().filter(grid=OuterRef("grid"), created_at__lt=OuterRef("created_at"))
    is_behind = Q(key="", kind__in=kinds_of(Queue.HEAVY)) & Exists(ahead)
    return Job.objects.filter(~is_behind, state=State.QUEUED, run_at__lte=now)


def next_job(queue: Queue) -> Job | None:
    rank = Case(When(is_urgent=True, then=0), When(kind__in=recurring_kinds(), then=1), default=2)
    waiting = ready(timezone.now()).filter(kind__in=kinds_of(queue)).annotate(rank=rank)
    lanes = waiting.values_list("rank", "utility").distinct()
    for own_rank, utility_id in sorted(lanes, key=lambda one: (one[0], _last_turns.get((queue, one[1]), 0))):
        theirs = waiting.filter(rank=own_rank, utility=utility_id)
        if job := theirs.select_related("grid").order_by("run_at").first():
            return job
    return None


def note_turn(job: Job) -> None:
    """A recurring job is not asked for, so it costs its utility no turn."""
    if not KINDS[job.kind].every:
        _last_turns[KINDS[job.kind].queue, job.utility_id] = next(_turn_numbers)


def first_in_line(job: Job) -> Job | None:
    """A grid's heavy requests form a line, so that a training sees the imports asked for before it."""
    if job.key or job.grid_id is None or KINDS[job.kind].queue != Queue.HEAVY:
        return None
    return _heavy_requests().filter(grid=job.grid_id).order_by("created_at").first()


def _heavy_requests() -> QuerySet[Job]:
    return Job.objects.filter(key="", kind__in=kinds_of(Queue.HEAVY), state__in=UNFINISHED)
