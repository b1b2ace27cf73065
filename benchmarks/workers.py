"""The same backlog matched by one live worker and by two: more throughput, and the same warnings."""

import time
from contextlib import ExitStack
from typing import TYPE_CHECKING

from benchmarks import feeder
from benchmarks.result import Result
from gridgene.network.model import Component, Kind
from gridgene.readings import to_datetime
from gridgene.samples import Samples
from gridgene.simulation.failures import Failure
from harness.deployment import Deployment, deployed
from harness.processes import Process
from harness.waiting import wait_for

if TYPE_CHECKING:
    from apps.grids.models import Grid

GRIDS = 40
HISTORY_SECONDS, BACKLOG_SECONDS = 7200, 6000
SECONDS_TO_A_FAILURE = 2000
WARM_UP_SECONDS = 10  # of the backlog, matched first and not timed, so that each grid has its matcher
TARGET_RATIO = 1.2


def run(scale: float) -> Result:
    """The scale lengthens each grid's backlog."""
    start, seconds = feeder.START + HISTORY_SECONDS * feeder.SECOND, round(BACKLOG_SECONDS * scale)
    onsets = (
        start + second * feeder.SECOND for second in range(2 * WARM_UP_SECONDS, seconds, SECONDS_TO_A_FAILURE)
    )
    failures = [
        Failure(Component(Kind.BUS, "9"), onset, onset + 20 * feeder.SECOND, onset + 22 * feeder.SECOND, 2)
        for onset in onsets
    ]
    samples = feeder.simulate(HISTORY_SECONDS + seconds, failures).samples
    with deployed(workers=["worker quick", "beat"]) as deployment:
        deployment.set_up_django()
        from benchmarks import seeding

        grids = seeding.monitored_grids(2 * GRIDS, samples[:HISTORY_SECONDS])
        alone, expected = _drain(deployment, grids[:GRIDS], samples[HISTORY_SECONDS:], workers=1)
        together, raised = _drain(deployment, grids[GRIDS:], samples[HISTORY_SECONDS:], workers=2)
    same = bool(raised) and raised == expected
    figures = {
        "readings": GRIDS * seconds * feeder.BUSES,
        "warnings": len(raised),
        "one_worker_s": alone,
        "two_workers_s": together,
        "same_warnings": same,
    }
    met = same and alone / together >= TARGET_RATIO
    return Result(
        f"two workers {TARGET_RATIO}× one, with no duplicate warning", met, figures, alone / together
    )


def _drain(
    deployment: Deployment, grids: list["Grid"], backlog: Samples, workers: int
) -> tuple[float, list[object]]:
    """The seconds that running workers take to match it all, and when each warning was raised."""
    from benchmarks import seeding

    matched = "SELECT grid_id FROM monitoring_monitor WHERE grid_id = ANY(%s) AND cursor = %s"
    ids = [grid.pk for grid in grids]
    with deployment.connect(autocommit=True) as database, ExitStack() as stack:
        for _ in range(workers):
            stack.enter_context(Process("worker live", deployment.environment))
        deployment.wait_for_roster(workers)

        def match(samples: Samples) -> float:
            seeding.add_backlog(grids, samples)
            start, end = time.perf_counter(), to_datetime(samples.times[-1])
            wait_for(lambda: database.execute(matched, [ids, end]).rowcount == len(grids), 3600, every=0.02)
            return time.perf_counter() - start

        match(backlog[:WARM_UP_SECONDS])
        seconds = match(backlog[WARM_UP_SECONDS:])
        raised = "SELECT raised_at FROM cases_case WHERE grid_id = ANY(%s) ORDER BY raised_at"
        return seconds, list(database.execute(raised, [ids]))
