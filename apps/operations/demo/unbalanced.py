"""The demo's main grid: an unbalanced feeder, with live SCADA and a daily batch from its smart meters."""

from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from apps.core.access import Actor
from apps.grids.models import Grid
from apps.grids.services.meters import list_meters
from apps.history.services import readings
from apps.operations.demo.streams import Stream
from gridgene.network.model import Component, Kind
from gridgene.samples import Sampling
from gridgene.simulation.customers import MeteredFeeder
from gridgene.simulation.failures import Failure
from gridgene.simulation.unbalanced import FeederRun, simulate_feeder

DAY = timedelta(days=1)
INTERVAL = timedelta(minutes=15)
HISTORY = 49 * DAY
ALREADY_WATCHED = 7 * DAY
AHEAD = 7 * DAY  # simulated at a time
FAILING = Component(Kind.TRANSFORMER, "t5")
FAILING_SINCE = 2.5 * DAY  # before the last midnight
LASTS = 365 * DAY  # longer than any demo


class UnbalancedStream(Stream):
    def __init__(self, grid: Grid, actor: Actor, feeder: MeteredFeeder) -> None:
        super().__init__(grid, actor)
        self._feeder = feeder
        midnight = Sampling(DAY).instant_until(timezone.now())
        self._failures = [Failure(FAILING, midnight - FAILING_SINCE, midnight + LASTS, midnight + LASTS)]
        self._start = midnight - ALREADY_WATCHED - HISTORY
        self._sent_until = self._start
        self._run = self._simulate(midnight + AHEAD)

    def _simulate(self, end: datetime) -> FeederRun:
        self._simulated_until = end
        return simulate_feeder(self._feeder, self._start, end, INTERVAL, seed=1, failures=self._failures)

    def _send_history(self) -> None:
        list_meters(self.grid, self._feeder.meters, keep=())
        self.grid.refresh_from_db()
        self._send(self._start + HISTORY)

    def _send(self, now: datetime) -> None:
        until = Sampling(INTERVAL).instant_until(now)
        if until == self._sent_until:
            return
        if until >= self._simulated_until:
            self._run = self._simulate(until + AHEAD)
        midnights = (Sampling(DAY).instant_until(time) for time in (self._sent_until, until))
        with transaction.atomic():
            readings.store(self.grid, readings.between(self._run.scada, self._sent_until, until))
            readings.store(self.grid, readings.between(self._run.smart_meters, *midnights))
        self._sent_until = until
