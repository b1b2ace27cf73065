"""One step of live matching for one grid.

The matcher runs on to the newest instant with whatever has come. When readings come for instants that it has
passed, it goes back to a checkpoint before them and matches from there again. So once every source has
delivered, it has seen just what a backtest sees.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import compress
from uuid import UUID

import numpy as np
from cachetools import RRCache
from django.conf import settings
from django.db.models import Min
from django.utils import timezone

from apps.genes.models import Version
from apps.grids.models import Grid
from apps.grids.services.dating import latest_allowed
from apps.history.services import backlog
from apps.history.services.backlog import Arrival
from apps.jobs.runner import Run
from apps.monitoring.models import LATE_HOURS, Monitor
from apps.monitoring.services import budget, checkpoints, notices, readiness, retraining, warnings
from apps.monitoring.services.checkpoints import Schedule
from apps.monitoring.services.session import Advance, Session
from apps.monitoring.services.sources import ON_TIME_INTERVALS, Sources
from gridgene import archive
from gridgene.conversion import energy_columns
from gridgene.energy_intervals import revised_times
from gridgene.readings import MICROSECOND, to_datetime, to_instant
from gridgene.resampling import reading_span, resample
from gridgene.samples import Catalogue, Samples


def _room_taken(session: Session) -> int:
    """Each takes at least its share of the room, which bounds their number too."""
    return max(session.bytes_held, settings.CACHE_BYTES // max(settings.CACHED_MATCHERS, 1))


# Grids take turns, so the one that has waited longest is the next to be needed. A random one makes room.
_sessions: RRCache[UUID, Session] = RRCache(settings.CACHE_BYTES, getsizeof=_room_taken)


@dataclass(frozen=True, eq=False)
class Stretch:
    """The next samples to match."""

    samples: Samples
    until: datetime  # where the matcher will stand
    arrived_at: datetime  # of the first reading among them that is new
    read_until: datetime | None  # the newest reading's time, if none is left waiting
    look_again_at: datetime | None


def match(run: Run) -> None:
    grid = run.grid
    live = Version.objects.filter(grid=grid, is_live=True)
    found = live.values_list(
        "pk",
        "model",
        "model__trained_until",
        "model__is_retired",
        "grid__policy__late_hours",
        "grid__utility__fleet__largest_share",
    ).first()
    if found is None:
        return
    version_id, model_id, trained_until, is_retired, late_hours, largest_share = found
    if is_retired:
        retraining.refit_soon(grid)
        return
    monitor = Monitor.objects.filter(grid=grid).first() or Monitor(grid=grid, cursor=trained_until)
    if monitor.version_id not in (None, version_id) and monitor.cursor < trained_until:
        # A model matches only what follows its history, so the last version first clears that backlog.
        last = Version.objects.filter(pk=monitor.version_id, model__is_retired=False)
        version_id, model_id = last.values_list("pk", "model").first() or (version_id, model_id)
    # Out of the cache until the step has committed: a matcher that is ahead of the cursor cannot go back.
    session = _sessions.pop(grid.pk, None)
    if (
        not session
        or (session.version_id, session.rewinds) != (version_id, monitor.rewinds)
        or session.is_left_behind(monitor.cursor)
        or not session.still_holds(grid)
    ):
        session = Session(grid, version_id, model_id, monitor.rewinds)
    lateness = timedelta(hours=LATE_HOURS if late_hours is None else late_hours)
    session.budgets = budget.adopt(monitor, budget.capped(grid, largest_share))
    _step(run, monitor, session, Schedule(grid.pk, session.basis.sampling.interval, lateness))
    if _sessions.getsizeof(session) <= _sessions.maxsize:
        _sessions[grid.pk] = session


def _step(run: Run, monitor: Monitor, session: Session, schedule: Schedule) -> None:
    grid = run.grid
    last_block = backlog.last_block(grid)
    late_from = _go_back_for_late_readings(grid, monitor, session, last_block, schedule.lateness)
    if session.standing.position < monitor.cursor:
        session.agrees_with_rows = False
    stretch = _next_stretch(grid, monitor, session, last_block)
    advance = session.feed(grid, stretch.samples, stretch.until, schedule)
    with run.finishing():
        run.again_at = stretch.look_again_at
        if late_from:
            grid.checkpoints.filter(at__gte=late_from).delete()
        checkpoints.save(grid, session.version_id, advance.saved, schedule)
        _record(grid, monitor, session, advance, schedule.lateness)
        monitor.last_block = last_block
        monitor.read_until = stretch.read_until or monitor.read_until
        if advance.letters:
            monitor.matched_at = timezone.now()
            monitor.latency_seconds = (monitor.matched_at - stretch.arrived_at).total_seconds()
        if monitor.matched_at or monitor.version_id:
            monitor.save()


def _go_back_for_late_readings(
    grid: Grid, monitor: Monitor, session: Session, last_block: int, lateness: timedelta
) -> datetime | None:
    """Gives the first of the instants already matched that new readings bear on, if any do.

    Posted readings count if they are within `lateness`. Imported ones always do: someone who uploads one
    export after another means them to be matched together.
    """
    catalogue = session.basis.catalogue
    cursor = monitor.cursor
    untrained_from = session.basis.trained_until + MICROSECOND
    if cursor < untrained_from or last_block == monitor.last_block:
        return None
    since = max(cursor - lateness, untrained_from)
    span = reading_span(catalogue, since, cursor)
    arrivals = backlog.arrivals(grid, *span, after=monitor.last_block, until=last_block)
    earliest = readiness.earliest_instants(arrivals, catalogue, since)
    on_time_from = cursor - ON_TIME_INTERVALS * catalogue.sampling.interval
    # A meter that is up to date, and sends old readings again, does not lag.
    behind = set(compress(catalogue.names, session.standing.reached < to_instant(on_time_from)))
    late_meters = {name for name, instant in earliest.items() if instant < on_time_from} & behind
    monitor.late_meters = sorted(late_meters | (set(monitor.late_meters) - earliest.keys()))
    revised = _revised_instants(grid, monitor, catalogue, arrivals, since)
    late_from = min([*earliest.values(), *revised], default=None)
    if since > untrained_from:
        imported_from = backlog.imported_from(
            grid, untrained_from, after=monitor.last_block, until=last_block
        )
        if imported_from and imported_from < since:
            late_from = max(reading_span(catalogue, imported_from, since)[0], untrained_from)
    if late_from is None or late_from > cursor:
        return None
    monitor.rewinds += 1
    monitor.recorded_until = min(monitor.recorded_until or cursor, late_from - MICROSECOND)
    session.restore(grid, monitor.rewinds, before=late_from)
    return late_from


def _revised_instants(
    grid: Grid, monitor: Monitor, catalogue: Catalogue, arrivals: Sequence[Arrival], since: datetime
) -> list[datetime]:
    """Those from `since` on whose interval energies the new readings show to cover another interval."""
    new = [arrival.readings for arrival in arrivals if energy_columns(arrival.readings)]
    if not new:
        return []
    first = to_datetime(min(readings.times.min() for readings in new))
    revisable_from, _ = reading_span(catalogue, first, first)
    span = reading_span(catalogue, revisable_from, monitor.cursor)
    old = [arrival.readings for arrival in backlog.arrivals(grid, *span, until=monitor.last_block)]
    times = np.unique(revised_times(old, new, catalogue))
    return [
        max(catalogue.sampling.instant_until(time), since)
        for time in map(to_datetime, times)
        if time >= since
    ]


def _next_stretch(grid: Grid, monitor: Monitor, session: Session, last_block: int) -> Stretch:
    """Instants up to the cursor are due at once. Those after it wait for the meters that are on time."""
    now = timezone.now()
    catalogue = session.basis.catalogue
    sampling = catalogue.sampling
    position = session.standing.position
    awaited = Sources(catalogue, session.standing.reached, monitor.late_meters).awaited(position)
    horizon = sampling.instant_until(latest_allowed()) + sampling.interval
    after = position
    while True:
        cut = backlog.stretch_end(grid, sampling.boundary_after(after))
        last = min(horizon, sampling.instant_until(cut) + sampling.interval) if cut else horizon
        span = reading_span(catalogue, after + sampling.interval, last)
        arrivals = backlog.arrivals(grid, *span, until=last_block)
        due = readiness.due(arrivals, catalogue, awaited, grace=grid.grace(sampling.interval), now=now)
        until = min(last, max(due.until, monitor.cursor))
        samples = resample([arrival.readings for arrival in arrivals], catalogue)
        samples = samples[
            samples.count_before(after + MICROSECOND) : samples.count_before(until + MICROSECOND)
        ]
        if len(samples) or last == horizon or due.look_again_at:
            break
        after = last  # That stretch held only meters that the model does not know.
    has_more = last < horizon and len(samples) > 0
    look_again_at = now if has_more else due.look_again_at
    newest = max((arrival.readings.times.max() for arrival in arrivals), default=None)
    return Stretch(
        samples,
        min(until, monitor.cursor),
        min((one.received_at for one in arrivals if one.block_id > monitor.last_block), default=now),
        None if look_again_at or newest is None else to_datetime(newest),
        look_again_at,
    )


def _record(grid: Grid, monitor: Monitor, session: Session, advance: Advance, lateness: timedelta) -> None:
    """What has ended is recorded as it is met, and what is open once the matcher is back at the cursor."""
    standing = session.standing
    recorded_until = monitor.recorded_until or monitor.cursor
    is_current = standing.position >= monitor.cursor and standing.position > session.basis.trained_until
    sources = Sources(session.basis.catalogue, standing.reached, monitor.late_meters)
    warnings.record_calibrations(session, advance)
    if advance.has_news or not session.agrees_with_rows:
        lagging = sources.lagging(standing.position - lateness, session.basis.trained_until)
        doubts = warnings.record(
            grid, session, advance, since=recorded_until, cursor=monitor.cursor, is_current=is_current
        )
        doubts += notices.record(grid, session, advance, lagging, since=recorded_until, is_current=is_current)
        session.agrees_with_rows = is_current and not doubts
    monitor.recorded_until = max(recorded_until, standing.position)
    if is_current:
        monitor.cursor = standing.position
        monitor.version_id = session.version_id
        monitor.letters = standing.letters
        monitor.dead_meters = list(standing.dead_meters)
        monitor.sources = [archive.to_plain(source) for source, _ in sources.members()]


def unmatched_stretch(grid: Grid) -> list[tuple[datetime, None]]:
    """The readings that rebuilding the matcher may replay."""
    version = Version.objects.filter(grid=grid, is_live=True).select_related("model").first()
    if version is None:
        return []
    oldest = grid.checkpoints.filter(version=version).aggregate(at=Min("at"))["at"]
    return [(oldest or version.model.trained_until, None)]
