"""Many grids post every second while a training runs. How long from sending a reading to its warning?"""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from threading import Event

import numpy as np
import polars as pl

from benchmarks import feeder
from benchmarks.result import Result
from gridgene.network.model import Component, Kind
from gridgene.readings import to_datetime
from gridgene.samples import Samples
from gridgene.simulation.failures import Failure
from harness.deployment import Deployment, deployed
from harness.waiting import wait_for

GRIDS = 100
SECONDS = 60
HISTORY_SECONDS = 7200
WARM_UP_SECONDS = 3
SCRIPTS = 10  # Grids fail at different moments, as they would.
SENDERS = 16


@dataclass(frozen=True)
class Fleet:
    grids: list[str]
    bodies: list[list[bytes]]  # by script and second
    instants: list[datetime]


def run(scale: float) -> Result:
    with deployed() as deployment:
        fleet = _set_up(deployment, max(1, round(GRIDS * scale)))
        deployment.wait_until_idle(within_seconds=5)
        _post(deployment, fleet, range(WARM_UP_SECONDS))
        _wait_until_matched(deployment, fleet.instants[WARM_UP_SECONDS - 1])
        stop, before = Event(), _cpu_seconds(deployment)
        with ThreadPoolExecutor(1) as pool:
            trainings = pool.submit(_keep_training, deployment, fleet.grids[0], stop)
            sent = _post(deployment, fleet, range(WARM_UP_SECONDS, WARM_UP_SECONDS + SECONDS))
            _wait_until_matched(deployment, fleet.instants[-1])
            drain_seconds = time.time() - max(sent.values())
            spent = {name: seconds - before[name] for name, seconds in _cpu_seconds(deployment).items()}
            stop.set()
        with deployment.connect() as database:
            rows = database.execute("SELECT grid_id::text, raised_at, created_at FROM cases_case").fetchall()
    latencies = [
        made.timestamp() - sent[grid, raised] for grid, raised, made in rows if (grid, raised) in sent
    ]
    figures = {
        "grids": len(fleet.grids),
        "warnings": len(latencies),
        "median_s": float(np.median(latencies)),
        "p95_s": float(np.quantile(latencies, 0.95)),
        "backlog_at_the_end_s": drain_seconds,
        "trainings_meanwhile": trainings.result(),
        **{f"{name}_cpu_ms_a_post": 1000 * seconds / len(sent) for name, seconds in spent.items()},
    }
    met = len(latencies) >= len(fleet.grids) and figures["p95_s"] <= 1 and drain_seconds <= 2
    return Result("reading to warning within 1 s at the 95th percentile; no growing backlog", met, figures)


def _set_up(deployment: Deployment, count: int) -> Fleet:
    """Each grid gets its own copy of one trained model, which saves training them all."""
    deployment.set_up_django()
    from benchmarks import seeding

    seconds = HISTORY_SECONDS + WARM_UP_SECONDS + SECONDS
    runs = [feeder.simulate(seconds, [_failure(script)]).samples for script in range(SCRIPTS)]
    history = runs[0][:HISTORY_SECONDS]
    grids = seeding.monitored_grids(count, history)
    live = [samples[HISTORY_SECONDS:] for samples in runs]
    bodies = [[_body(samples[second : second + 1]) for second in range(len(samples))] for samples in live]
    return Fleet([str(grid.pk) for grid in grids], bodies, list(map(to_datetime, live[0].times)))


def _failure(script: int) -> Failure:
    onset = feeder.START + (HISTORY_SECONDS + WARM_UP_SECONDS + 4 * script) * feeder.SECOND
    failure = onset + 20 * feeder.SECOND
    return Failure(Component(Kind.BUS, str(5 + 2 * script)), onset, failure, failure + 2 * feeder.SECOND, 2)


def _body(samples: Samples) -> bytes:
    table = feeder.as_table(samples.to_readings())
    every_bus = pl.DataFrame({"timestamp": table["timestamp"][0], "bus": samples.meters})
    return every_bus.join(table, ["timestamp", "bus"], "left").write_json().encode()


def _post(deployment: Deployment, fleet: Fleet, seconds: range) -> dict[tuple[str, datetime], float]:
    """When each grid's instant was due to be sent. A sender that falls behind counts against the server."""
    start = time.time()
    due = {
        (place, second): start + count + place / len(fleet.grids)
        for count, second in enumerate(seconds)
        for place in range(len(fleet.grids))
    }

    def send(sender: int) -> None:
        for (place, second), moment in due.items():
            if place % SENDERS == sender:
                time.sleep(max(0, moment - time.time()))
                body = fleet.bodies[place % SCRIPTS][second]
                deployment.api("POST", f"grids/{fleet.grids[place]}/readings/", "application/json", body=body)

    with ThreadPoolExecutor(SENDERS) as pool:
        list(pool.map(send, range(SENDERS)))
    return {(fleet.grids[place], fleet.instants[second]): moment for (place, second), moment in due.items()}


def _cpu_seconds(deployment: Deployment) -> dict[str, float]:
    return {
        "web": deployment.web.cpu_seconds,
        "live_worker": deployment.workers["worker live"].cpu_seconds,
        "quick_worker": deployment.workers["worker quick"].cpu_seconds,
        "postgresql": deployment.servers.postgres.cpu_seconds,
    }


def _keep_training(deployment: Deployment, grid: str, stop: Event) -> int:
    count = 0
    while not stop.is_set():
        deployment.api.finish(deployment.api("POST", f"grids/{grid}/training/"))
        count += 1
    return count


def _wait_until_matched(deployment: Deployment, instant: datetime) -> None:
    behind = "SELECT id FROM grids_grid EXCEPT SELECT grid_id FROM monitoring_monitor WHERE cursor >= %s"
    with deployment.connect(autocommit=True) as database:
        wait_for(lambda: not database.execute(behind, [instant]).fetchone(), 600)
