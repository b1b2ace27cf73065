"""Train on eight months of a simulated feeder year and replay the rest, beside ExtraTrees, on one core."""

from datetime import UTC, datetime, timedelta

import numpy as np
from gridgene.warning.signature.budget import Budget, Peaks
from gridgene.warning.signature.kernels import hold
from scipy.signal import lfilter
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier
from threadpoolctl import threadpool_limits

from benchmarks.result import Result, best_seconds
from gridgene.samples import Samples
from gridgene.simulation import ieee33
from gridgene.simulation.operation import simulate_operation
from gridgene.warning import methods
from gridgene.warning.backtest import divide, replay
from gridgene.warning.matcher import History, Trace
from gridgene.warning.runs import dead_meters, watched_periods, within
from gridgene.warning.scoring import Raised, default_window, from_alerts, from_trace, score_warnings
from gridgene.warning.settings import Settings
from gridgene.warning.signature.baseline import GROWTH_SAMPLES

TARGET_RATIO = 3
START = datetime(2025, 1, 1, tzinfo=UTC)
SETTINGS = Settings()
FAULTY, UNSURE = timedelta(hours=4), timedelta(hours=32)  # before a fault: the peer's examples, and left out
FITTED_SHARE = (
    0.8  # The rest of the past sets the peer's threshold, since trees know their own rows by heart.
)


def ours(past: History, future: History) -> list[Raised]:
    training = methods.train(past, SETTINGS)
    steps = replay(training.model.start(training.genes), future)
    return list(from_alerts(alert for step in steps for alert in step.alerts))


def windows(samples: Samples, healthy: np.ndarray) -> np.ndarray:
    """Whitened readings, averaged over the same four windows as the signature matcher's."""
    values = np.where(dead_meters(samples)[:, :, None], np.nan, samples.totals).reshape(len(samples), -1)
    held = hold(values.astype(float), np.nanmean(values, axis=0, dtype=float))
    scaled = held / held[healthy].std(axis=0)
    whitened = PCA(whiten=True).fit(scaled[healthy]).transform(scaled)
    decays = np.exp(-1 / GROWTH_SAMPLES)
    return np.hstack([lfilter([1 - decay], [1, -decay], whitened, axis=0) for decay in decays])


def extra_trees(whole: History, past: History) -> list[Raised]:
    """With scikit-learn's default settings. It knows the fault log, and not the network."""
    samples, count = whole.samples, len(past.samples)
    rows, outage = np.arange(len(samples)), np.asarray(dead_meters(samples).any(axis=1))
    healthy = (
        (rows < count) & ~outage & ~within(samples, [(one.time - UNSURE, one.time) for one in past.faults])
    )
    faults = past.learnable_faults
    components = tuple(sorted({fault.component for fault in faults if fault.component}))
    labels = np.where(healthy, -1, -2)
    for fault in faults:
        labels[within(samples, [(fault.time - FAULTY, fault.time)])] = components.index(fault.component)
    features, fitted = windows(samples, healthy), int(FITTED_SHARE * count)
    examples = (labels > -2) & (rows < fitted)
    forest = ExtraTreesClassifier(random_state=0).fit(features[examples], labels[examples])
    chances = forest.predict_proba(features[fitted:])
    scores, peaks = -10 * np.log(chances[:, 0].clip(0.01)), Peaks()
    peaks.extend(scores[healthy[fitted:]])
    levels = scores / peaks.threshold(Budget(SETTINGS.budget_per_week, samples.sampling.interval))
    levels[outage[fitted:]] = np.nan
    leaders = forest.classes_[1:][chances[:, 1:].argmax(axis=1)]
    trace = Trace(levels[count - fitted :], leaders[count - fitted :], components)
    return list(from_trace(trace, samples.times[count:]))


def run(scale: float) -> Result:
    case, length = ieee33.case(), timedelta(days=max(60, round(365 * scale)))
    simulated = simulate_operation(case, START, START + length)
    whole = History(simulated.samples, simulated.faults, case)
    past, future = divide(whole, START + length * 2 / 3)
    figures: dict[str, float | int | str | bool] = {"days": length.days}
    seconds = {}
    for name, work in (
        ("gridgene", lambda: ours(past, future)),
        ("extra_trees", lambda: extra_trees(whole, past)),
    ):
        results: list[list[Raised]] = []
        with threadpool_limits(1):
            seconds[name] = best_seconds(lambda: results.append(work()), repeats=3)  # noqa: B023
        window = default_window(future.samples.sampling, SETTINGS)
        card = score_warnings(results[0], future.faults, watched_periods(future.samples), window)
        figures |= {
            f"{name}_s": seconds[name],
            f"{name}_right_percent": 100 * card.total.right / max(card.total.faults, 1),
            f"{name}_false_per_week": card.false_per_week or 0.0,
        }
    ratio = seconds["extra_trees"] / seconds["gridgene"]
    return Result(f"{TARGET_RATIO}× ExtraTrees on the same windows", ratio >= TARGET_RATIO, figures, ratio)
