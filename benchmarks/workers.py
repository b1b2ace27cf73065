"""The same backlog matched by one live worker and by two: more throughput, and the same warnings."""

import time
from contextlib import ExitStack

from benchmarks import feeder
from benchmarks.result import Result
from gridgene.readings import Samples, to_datetime
from gridgene.simulation.failures import random_failures
from harness.deployment import Deployment, deployed
from harness.processes import Process
from harness.waiting import wait_for

GRIDS = 16
HISTORY_SECONDS, BACKLOG_SECONDS = 7200, 15_000
TARGET_RATIO = 1.2


def run(scale: float) -> Result:
    count, start = max(2, round(GRIDS * scale)), feeder.START + HISTORY_SECONDS * feeder.SECOND
    failures = random_failures(
        feeder.CASE, start, start + BACKLOG_SECONDS * feeder.SECOND, feeder.SECOND, count=8
    )
    samples = feeder.simulate(HISTORY_SECONDS + BACKLOG_SECONDS, failures).samples
    with deployed(workers=["worker quick", "beat"]) as deployment:
        deployment.set_up_django()
        from benchmarks import seeding

        grids = [str(grid.pk) for grid in seeding.monitored_grids(2 * count, samples[:HISTORY_SECONDS])]
        alone, expected = _drain(deployment, grids[:count], samples[HISTORY_SECONDS:], workers=1)
        together, raised = _drain(deployment, grids[count:], samples[HISTORY_SECONDS:], workers=2)
    same = bool(raised) and raised == expected
    figures = {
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
    deployment: Deployment, grids: list[str], backlog: Samples, workers: int
) -> tuple[float, list[object]]:
    """The seconds from starting the workers until all is matched, and when each warning was raised."""
    body = feeder.as_table(backlog.to_readings()).write_csv().encode()
    for grid in grids:
        deployment.api("PATCH", f"grids/{grid}/", json={"grace_seconds": 0})
        deployment.api("POST", f"grids/{grid}/readings/", "text/csv", body=body)
    matched = "SELECT grid_id FROM monitoring_monitor WHERE grid_id = ANY(%s::uuid[]) AND cursor = %s"
    end = to_datetime(backlog.times[-1])
    with deployment.connect(autocommit=True) as database, ExitStack() as stack:
        start = time.perf_counter()
        for _ in range(workers):
            stack.enter_context(Process("worker live", deployment.environment))
        wait_for(lambda: database.execute(matched, [grids, end]).rowcount == len(grids), 600)
        seconds = time.perf_counter() - start
        raised = "SELECT raised_at FROM cases_case WHERE grid_id = ANY(%s::uuid[]) ORDER BY raised_at"
        return seconds, list(database.execute(raised, [grids]))
