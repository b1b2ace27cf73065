"""Early warning on a simulated feeder of 500 buses: training on 120 days, and matching the next 60."""

import resource
import time
from datetime import UTC, datetime, timedelta

import numpy as np

from benchmarks.result import Result, best_seconds
from gridgene.network.model import Branch, Bus, Network
from gridgene.simulation.operation import simulate_operation
from gridgene.warning import methods
from gridgene.warning.backtest import divide, replay
from gridgene.warning.matcher import History
from gridgene.warning.runs import watched_periods
from gridgene.warning.scoring import default_window, from_alerts, score_warnings
from gridgene.warning.settings import Settings

START = datetime(2025, 1, 1, tzinfo=UTC)
TRAINED, REPLAYED = timedelta(days=120), timedelta(days=60)
LONGEST_STEP_S, LEAST_WARNED_SHARE = 0.1, 0.5
SINGLE_SAMPLES = 64


def feeder(size: int) -> Network:
    """Radial, with laterals of about ten buses. Each begins at a breaker."""
    random, branches = np.random.default_rng(0), []
    for bus in range(1, size):
        is_lateral = random.random() < 0.1
        parent = random.integers(bus) if is_lateral else bus - 1
        r_pu, x_pu = random.uniform(0.05, 0.3, 2).tolist()
        branches.append(Branch(f"L{bus}", str(parent), str(bus), r_pu, x_pu, breaker=f"CB{bus}" * is_lateral))
    buses = (Bus(str(bus), 11, f"DG{bus}" * (bus % 50 == 25)) for bus in range(size))
    return Network(tuple(buses), tuple(branches))


def run(scale: float) -> Result:
    network, settings = feeder(max(10, round(500 * scale))), Settings()
    simulated = simulate_operation(network, START, START + TRAINED + REPLAYED)
    past, future = divide(History(simulated.samples, simulated.faults, network), START + TRAINED)
    start = time.perf_counter()
    training = methods.train(past, settings)
    training_seconds = time.perf_counter() - start

    steps = replay(training.model.start(training.genes), future)
    warnings = from_alerts(alert for step in steps for alert in step.alerts)
    window = default_window(future.samples.sampling, settings)
    card = score_warnings(warnings, future.faults, watched_periods(future.samples), window)
    matcher = training.model.start(training.genes)
    singles = (future.samples[row : row + 1] for row in range(len(future.samples)))
    step_seconds = best_seconds(lambda: matcher.feed(next(singles)), repeats=3, calls=SINGLE_SAMPLES)
    figures: dict[str, float | int | str | bool] = {
        "buses": len(network.buses),
        "train_s": training_seconds,
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "one_sample_ms": 1000 * step_seconds,
        "faults": card.total.faults,
        "warned": card.total.warned,
        "right": card.total.right,
        "false_per_week": card.false_per_week or 0.0,
    }
    met = step_seconds <= LONGEST_STEP_S and card.total.warned >= LEAST_WARNED_SHARE * card.total.faults
    return Result(f"a sample in {LONGEST_STEP_S} s, and half of the faults warned of", met, figures)
