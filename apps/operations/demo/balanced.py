"""The demo's balanced grids, which have V, P and Q at every bus and a long fault log."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import count, cycle, takewhile

from django.utils import timezone

from apps.core.access import Actor
from apps.grids.models import Grid
from apps.history.services import entries, faults, readings
from apps.operations.demo.relay import send_records
from apps.operations.demo.streams import Stream
from gridgene.faults import Fault
from gridgene.network.model import Component, Kind, Network
from gridgene.phasors import FaultType
from gridgene.samples import Sampling
from gridgene.simulation import ieee33
from gridgene.simulation.failures import Failure, random_failures
from gridgene.simulation.operation import Simulated, simulate_operation
from gridgene.simulation.recordings import record_fault

# In instants:
HISTORY = 8000  # twelve weeks at 15 minutes, or four hours at 2 seconds
ALREADY_WATCHED = 2000  # after the history, so that the scorecard has something to show
AHEAD = 1000  # simulated at a time
INSTANTS_PER_FAULT = 250

SCRIPT = (
    (Kind.LINE, "L9"),
    (Kind.BUS, "24"),
    (Kind.LINE, "L29"),
    (Kind.GENERATOR, "DG1"),
    (Kind.LINE, "L20"),
)
FIRST_ONSET, DEVELOPS_FOR, OUT_FOR, REPEATS_EVERY = (
    timedelta(seconds=seconds) for seconds in (6, 56, 8, 300)
)


@dataclass(frozen=True)
class Scenario:
    case: Network
    interval: timedelta
    seed: int
    budget_per_week: float = 1
    is_scripted: bool = False  # From when it is published, it fails as `SCRIPT` says, and has recorders.


class BalancedStream(Stream):
    def __init__(self, grid: Grid, actor: Actor, scenario: Scenario) -> None:
        super().__init__(grid, actor)
        self._scenario = scenario
        now = Sampling(scenario.interval).instant_until(timezone.now())
        interval = scenario.interval
        self._sent_until = now if scenario.is_scripted else now - ALREADY_WATCHED * interval
        self._start = self._sent_until - HISTORY * interval
        self._simulated_until = now
        faults_so_far = (now - self._start) // interval // INSTANTS_PER_FAULT
        self._past = random_failures(
            scenario.case, self._start, now, interval, seed=scenario.seed, count=faults_so_far
        )
        self._run = self._simulate()

    def _send_history(self) -> None:
        samples = self._run.samples
        readings.store(self.grid, samples[: samples.count_before(self._sent_until)].to_readings())
        entries.add_faults(self.grid, [fault for fault in self._run.faults if fault.time < self._sent_until])

    def _send(self, now: datetime) -> None:
        if now >= self._simulated_until:
            self._simulated_until = now + AHEAD * self._scenario.interval
            self._run = self._simulate()
        samples = self._run.samples
        readings.store(
            self.grid,
            samples[samples.count_before(self._sent_until) : samples.count_before(now)].to_readings(),
        )
        for fault in self._run.faults:
            if self._sent_until <= fault.time < now:
                self._report(fault)
        self._sent_until = now

    def _report(self, fault: Fault) -> None:
        """A line's fault is recorded, and waits for a reviewer to enter it in the log. Others are logged."""
        if not (self._scenario.is_scripted and fault.component and fault.component.kind == Kind.LINE):
            faults.log_fault(self.grid, fault, actor=self._actor)
            return
        network = self._scenario.case
        records = record_fault(network, ieee33.SIX_METERS, fault.component.name, fault.time, FaultType.AG)
        send_records(self.grid, records)

    def _simulate(self) -> Simulated:
        scenario = self._scenario
        failures = list(self._past)
        if scenario.is_scripted and self._published_at:
            onsets = (self._published_at + FIRST_ONSET + turn * REPEATS_EVERY for turn in count())
            for onset, part in zip(takewhile(self._simulated_until.__gt__, onsets), cycle(SCRIPT)):
                failure = onset + DEVELOPS_FOR
                failures.append(Failure(Component(*part), onset, failure, failure + OUT_FOR, severity=2))
        end = self._simulated_until
        return simulate_operation(
            scenario.case, self._start, end, scenario.interval, seed=scenario.seed, failures=failures
        )
