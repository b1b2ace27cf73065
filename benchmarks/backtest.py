"""Train on eight months of a simulated feeder year and replay the rest, beside ExtraTrees, in CPU seconds."""

import time
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
from scipy.signal import lfilter
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier
from threadpoolctl import threadpool_limits

from benchmarks.result import Result
from gridgene.samples import Samples
from gridgene.simulation import ieee33
from gridgene.simulation.operation import simulate_operation
from gridgene.warning import methods
from gridgene.warning.backtest import divide, replay
from gridgene.warning.matcher import History, Trace
from gridgene.warning.runs import dead_meters, watched_periods, within
from gridgene.warning.scoring import WEEK, Raised, default_window, from_alerts, from_trace, score_warnings
from gridgene.warning.settings import Settings

TARGET_RATIO = 3
START = datetime(2025, 1, 1, tzinfo=UTC)
SETTINGS = Settings()
WINDOW_SAMPLES = np.array([4, 8, 16, 32])  # of the peer's moving averages
FAULTY = timedelta(hours=4)  # before a fault: the peer's examples of it
UNSURE = timedelta(hours=32)  # before a fault: not taken for healthy
WARM_UP = timedelta(days=20)  # trained on and replayed first, untimed, so that the kernels are compiled
FITTED_SHARE = 0.8  # The rest of the past sets the peer's threshold, since trees know their own rows.
HEALTHY = -1
UNLABELLED = -2


def ours(past: History, future: History) -> list[Raised]:
    training = methods.train(past, SETTINGS)
    steps = replay(training.model.start(training.genes), future)
    return list(from_alerts(alert for step in steps for alert in step.alerts))


def windows(samples: Samples, healthy: np.ndarray) -> np.ndarray:
    """Exponentially weighted means of the whitened readings. A blank takes the reading before it."""
    values = np.where(dead_meters(samples)[:, :, None], np.nan, samples.totals).reshape(len(samples), -1)
    table = pl.DataFrame(values.astype(float)).fill_nan(None)
    held = table.fill_null(strategy="forward").fill_null(strategy="mean").to_numpy()
    scaled = held / held[healthy].std(axis=0)
    whitened = PCA(whiten=True).fit(scaled[healthy]).transform(scaled)
    decays = np.exp(-1 / WINDOW_SAMPLES)
    return np.hstack([lfilter([1 - decay], [1, -decay], whitened, axis=0) for decay in decays])


def budget_threshold(healthy: Trace, times: np.ndarray, allowed: float) -> float:
    """The lowest threshold at which a healthy trace raises at most `allowed` warnings, by bisection."""
    low = 0.0
    high = float(np.nanmax(healthy.levels)) + 1
    for _ in range(10):
        middle = (low + high) / 2
        if len(from_trace(healthy, times, middle)) > allowed:
            low = middle
        else:
            high = middle
    return high


def extra_trees(whole: History, past: History) -> list[Raised]:
    """With scikit-learn's default settings. It knows the fault log, and not the network."""
    samples = whole.samples
    count = len(past.samples)
    rows = np.arange(len(samples))
    outage = np.asarray(dead_meters(samples).any(axis=1))
    unsure = within(samples, [(fault.time - UNSURE, fault.time) for fault in past.faults])
    healthy = (rows < count) & ~outage & ~unsure
    faults = past.learnable_faults
    components = tuple(sorted({fault.component for fault in faults if fault.component}))
    labels = np.where(healthy, HEALTHY, UNLABELLED)
    for fault in faults:
        labels[within(samples, [(fault.time - FAULTY, fault.time)])] = components.index(fault.component)
    features = windows(samples, healthy)
    fitted = int(FITTED_SHARE * count)
    examples = (labels != UNLABELLED) & (rows < fitted)
    forest = ExtraTreesClassifier(random_state=0).fit(features[examples], labels[examples])

    chances = forest.predict_proba(features[fitted:])
    scores = np.where(outage[fitted:], np.nan, -np.log(chances[:, 0].clip(0.01)))
    leaders = forest.classes_[1:][chances[:, 1:].argmax(axis=1)]
    held_out = healthy[fitted:]
    threshold = budget_threshold(
        Trace(scores[held_out], leaders[held_out], components),
        samples.times[fitted:][held_out],
        SETTINGS.budget_per_week * int(held_out.sum()) * samples.sampling.interval / WEEK,
    )
    trace = Trace(scores[count - fitted :], leaders[count - fitted :], components)
    return from_trace(trace, samples.times[count:], threshold)


def run(scale: float) -> Result:
    case = ieee33.case()
    length = timedelta(days=max(60, round(365 * scale)))
    simulated = simulate_operation(case, START, START + length)
    whole = History(simulated.samples, simulated.faults, case)
    past, future = divide(whole, START + length * 2 / 3)
    figures: dict[str, float | int | str | bool] = {"days": length.days}
    ours(*divide(divide(whole, START + WARM_UP)[0], START + WARM_UP * 2 / 3))
    seconds = {}
    for name, work in (
        ("gridgene", lambda: ours(past, future)),
        ("extra_trees", lambda: extra_trees(whole, past)),
    ):
        with threadpool_limits(1):
            start = time.process_time()
            warnings = work()
            seconds[name] = time.process_time() - start
        window = default_window(future.samples.sampling, SETTINGS)
        card = score_warnings(warnings, future.faults, watched_periods(future.samples), window)
        figures |= {
            f"{name}_s": seconds[name],
            f"{name}_right_percent": 100 * card.total.right / max(card.total.faults, 1),
            f"{name}_false_per_week": card.false_per_week or 0.0,
        }
    ratio = seconds["extra_trees"] / seconds["gridgene"]
    return Result(f"{TARGET_RATIO}× ExtraTrees on the same history", ratio >= TARGET_RATIO, figures, ratio)
