"""One step of live matching for one grid."""

import random
from dataclasses import replace
from datetime import datetime
from itertools import compress
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from apps.genes.models import Version
from apps.genes.services.storage import load_model
from apps.grids.models import Grid
from apps.grids.services.dating import latest_allowed
from apps.history.services.backlog import stretch
from apps.jobs.runner import Run
from apps.monitoring.models import Monitor
from apps.monitoring.services import notices, warnings
from apps.monitoring.services.readiness import Ready, ready_samples
from apps.monitoring.services.session import Session
from apps.tenants.prepared import Update, prepared, prepared_update
from gridgene.warning.runs import dead_meters

STRIP_LETTERS = 96

_sessions: dict[UUID, Session] = {}


def match(run: Run) -> None:
    grid = run.grid
    standing = next(iter(_standing(grid.pk)), None)
    if standing is None:
        return
    version_id, model_id, cursor, letters, settles_at, last_version_id = standing
    if last_version_id not in (None, version_id) and cursor < load_model(model_id).basis.trained_until:
        # A model matches only what follows its history, so the last version first clears that backlog.
        version_id, model_id = Version.objects.values_list("pk", "model").get(pk=last_version_id)
    # Out of the cache until the step has committed: a matcher that is ahead of the cursor cannot go back.
    session = _sessions.pop(grid.pk, None)
    if (
        not session
        or session.version_id != version_id
        or session.is_left_behind(cursor)
        or not session.still_holds(grid)
    ):
        session = Session(grid, version_id, model_id)
    session.replay(grid, cursor or session.standing.position)
    if cursor and session.standing.position < cursor:
        with run.finishing():  # A long replay takes turns with the other grids.
            run.again_at = timezone.now()
            session.checkpoint_if_due(grid)
    else:
        # Workers that take turns each replay the other's step, which must not put off the settling for ever.
        if settles_at and settles_at > session.standing.position:
            session.settled_at = settles_at
        _step(run, session, letters or "")
    _sessions[grid.pk] = session
    if len(_sessions) > settings.CACHED_MATCHERS:
        # Grids take turns, so the one that has waited longest is the next to be needed.
        _sessions.pop(random.choice(list(_sessions)), None)


@prepared
def _standing(grid_id: UUID) -> QuerySet[Version, tuple[Any, ...]]:
    monitor = (f"grid__monitor__{name}" for name in ("cursor", "letters", "settles_at", "version"))
    return Version.objects.filter(grid=grid_id, is_live=True).values_list("pk", "model", *monitor)


@prepared_update
def _move_on(grid_id: UUID, **values: Any) -> Update:
    return Monitor.objects.filter(grid=grid_id), values


def _save_monitor(grid: Grid, **values: Any) -> None:
    if not _move_on(grid.pk, **values):
        Monitor.objects.create(grid=grid, **values)


def _step(run: Run, session: Session, letters: str) -> None:
    grid, now = run.grid, timezone.now()
    ready = _next_samples(grid, session, now)
    step = session.feed(grid, ready.samples)
    with run.finishing():
        run.again_at = ready.look_again_at
        unconfirmed = warnings.record_step(grid, session, step) + notices.record_step(grid, session, step)
        if step.letters:
            _save_monitor(
                grid,
                cursor=session.standing.position,
                version_id=session.version_id,
                letters=(letters + step.letters)[-STRIP_LETTERS:],
                dead_meters=list(compress(ready.samples.meters, dead_meters(ready.samples[-1:])[0])),
                settles_at=session.settled_at if unconfirmed else None,
                matched_at=now,
                latency_seconds=(timezone.now() - ready.arrived_at).total_seconds(),
            )
        session.checkpoint_if_due(grid)


def _next_samples(grid: Grid, session: Session, now: datetime) -> Ready:
    basis, position = session.basis, session.standing.position
    horizon = latest_allowed() + basis.sampling.interval
    while True:
        batch = stretch(grid, basis.sampling, after=position, until=horizon)
        ready = ready_samples(batch.arrivals, basis, grace=grid.grace(basis.sampling.interval), now=now)
        if batch.until == horizon or (ready.look_again_at and not len(ready.samples)):
            return ready
        if len(ready.samples):
            return replace(ready, look_again_at=now)
        position = batch.until  # That stretch held only meters that the model does not know.


def unmatched_stretch(grid: Grid) -> list[tuple[datetime, None]]:
    """The readings that rebuilding the matcher would replay."""
    version = Version.objects.filter(grid=grid, is_live=True).first()
    return [(Session(grid, version.pk, version.model_id).standing.position, None)] if version else []
