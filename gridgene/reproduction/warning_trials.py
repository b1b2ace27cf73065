"""The early-warning paper's experiments: each episode is judged by its first warning (Eq. 20)."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from gridgene.errors import InputError
from gridgene.genes import Gene
from gridgene.progress import Progress, part
from gridgene.samples import Samples
from gridgene.simulation.episodes import BUDGET
from gridgene.warning import classic, methods
from gridgene.warning.backtest import divide
from gridgene.warning.matcher import History, Model, Training
from gridgene.warning.runs import watched_periods
from gridgene.warning.scoring import Outcome, Raised, Tally, from_alerts, from_trace
from gridgene.warning.settings import Method, Settings, parse_budget
from gridgene.warning.states import SizeAccuracy, cluster_states, goal_vectors

WEIGHT_SETS = ((0.34, 0.33, 0.33), (0.4, 0.4, 0.2), (0.4, 0.2, 0.4), (0.2, 0.4, 0.4))  # Table 3
THRESHOLDS = (0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9)  # Table 5
CLASSIC = Settings(Method.CLASSIC)
DEFAULT = Settings(budget_per_week=parse_budget(BUDGET))

_FAULTS_SEEN = (30, 60, 90, 120, 150, 200)  # Fig. 14 runs from 30 to 150.
_MAPPED_INSTANTS = 1200
_MIN_EPISODES = 5


@dataclass(frozen=True)
class Score:
    tally: Tally
    healthy: int  # episodes without a fault
    healthy_warned: int

    @property
    def false_share(self) -> float | None:
        return self.healthy_warned / self.healthy if self.healthy else None


@dataclass(frozen=True, eq=False)
class Findings:
    training_episodes: int
    training_faults: int
    components: int  # that failed in training
    state_map: np.ndarray  # (instants, 2) by t-SNE
    states: np.ndarray  # (instants,) the k-means label of each, as an index into `LETTERS`
    accuracy_by_size: tuple[SizeAccuracy, ...]
    by_threshold: dict[tuple[float, float, float], dict[float, Score]]  # classic, for each weight set
    classic_growth: dict[int, Score]  # by the number of faults seen
    default_growth: dict[int, Score]


def run(history: History, split: datetime, progress: Progress) -> Findings:
    """Trains on the episodes before `split`, and tests on the rest."""
    past, future = divide(history, split)
    episodes = len(watched_periods(past.samples))
    if min(episodes, len(watched_periods(future.samples))) < _MIN_EPISODES:
        raise InputError(
            "this history is not in episodes: each side of the split needs"
            f" {_MIN_EPISODES}, with pauses between them; `gridgene backtest` takes a continuous one"
        )
    if not score_episodes([], future).tally.named:
        raise InputError("no logged fault with a component follows the split", field="faults")
    trainings = {
        weights: methods.train(past, replace(CLASSIC, weights=weights), part(progress, n / 10, (n + 1) / 10))
        for n, weights in enumerate(WEIGHT_SETS)
    }
    model = trainings[CLASSIC.weights].model
    assert isinstance(model, classic.Model)
    progress(0.4, "Mapping the states")
    goals = goal_vectors(model.states.scale, past.samples, _MAPPED_INSTANTS)
    faults = past.learnable_faults
    counts = [*(count for count in _FAULTS_SEEN if count < len(faults)), len(faults)]
    return Findings(
        training_episodes=episodes,
        training_faults=len(faults),
        components=len({fault.component for fault in faults}),
        state_map=_t_sne(goals),
        states=cluster_states(goals),
        accuracy_by_size=model.states.accuracy_by_size,
        by_threshold={weights: _try_thresholds(training, future) for weights, training in trainings.items()},
        classic_growth=_grow_table(model, past, future, counts),
        default_growth=_grow_history(past, future, counts, part(progress, 0.6, 1)),
    )


def score_episodes(warnings: Sequence[Raised], history: History) -> Score:
    """An episode is a stretch of readings between long pauses. A fault belongs to the last one begun."""
    starts = [start for start, _ in watched_periods(history.samples)]
    first = {bisect_right(starts, warning.raised_at): warning for warning in reversed(warnings)}
    faults = {bisect_right(starts, fault.time): fault for fault in history.faults if fault.time >= starts[0]}
    outcomes = [
        Outcome(fault, first[episode] if episode in first and first[episode].raised_at < fault.time else None)
        for episode, fault in faults.items()
    ]
    return Score(Tally.of(outcomes), len(starts) - len(faults), len(first.keys() - faults.keys()))


def _t_sne(goals: np.ndarray) -> np.ndarray:
    from sklearn.manifold import TSNE

    return TSNE(max_iter=500, random_state=0).fit_transform(goals)


def _try_thresholds(training: Training, future: History) -> dict[float, Score]:
    trace = training.model.start(training.genes).feed(future.samples).trace
    assert trace
    return {
        threshold: score_episodes(
            from_trace(trace, future.samples.times, threshold / CLASSIC.threshold), future
        )
        for threshold in THRESHOLDS
    }


def _replay(model: Model, genes: Sequence[Gene], samples: Samples) -> list[Raised]:
    return from_alerts(model.start(genes).feed(samples).alerts)


def _grow_table(model: Model, past: History, future: History, counts: Sequence[int]) -> dict[int, Score]:
    """The paper's rule: a fault that the table does not foresee rightly becomes a new gene."""
    samples = past.samples
    faults = past.learnable_faults
    starts = [start for start, _ in watched_periods(samples)]
    table: list[Gene] = []
    scores = {}
    for seen, (fault, gene) in enumerate(zip(faults, model.encode(samples, faults), strict=True), 1):
        start = starts[max(bisect_left(starts, fault.time) - 1, 0)]
        warnings = _replay(
            model, table, samples[samples.count_before(start) : samples.count_before(fault.time)]
        )
        if gene and not (warnings and warnings[0].component == fault.component):
            table.append(gene)
        if seen in counts:
            scores[seen] = score_episodes(_replay(model, table, future.samples), future)
    return scores


def _grow_history(
    past: History, future: History, counts: Sequence[int], progress: Progress
) -> dict[int, Score]:
    """The default method, trained afresh on all that came before the next fault's episode."""
    faults = past.learnable_faults
    starts = [start for start, _ in watched_periods(past.samples)]
    scores = {}
    for done, count in enumerate(counts):
        known = (
            past
            if count == len(faults)
            else divide(past, starts[bisect_left(starts, faults[count].time) - 1])[0]
        )
        training = methods.train(known, DEFAULT, part(progress, done / len(counts), (done + 1) / len(counts)))
        scores[count] = score_episodes(_replay(training.model, training.genes, future.samples), future)
    return scores
