"""The state of a grid at each instant, as a letter: bus goals, k-means labels, then a BP network."""

import warnings
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from gridgene.backpropagation import LEARNING_RATE, BPNetwork
from gridgene.errors import InputError
from gridgene.genes import LETTERS, NO_LETTER
from gridgene.progress import Progress, part, silent
from gridgene.readings import to_datetime
from gridgene.samples import Samples
from gridgene.warning.goals import GoalScale
from gridgene.warning.matcher import History
from gridgene.warning.runs import after_gap, dead_meters
from gridgene.warning.settings import Settings

HIDDEN_SIZES = range(4, 21)
FOLDS = 10
TARGETS = np.array([0.875, 0.625, 0.375, 0.125])  # The middle of each letter's quarter of the output.

_FITTING_ROWS = 5_000
_FITTING_STEPS = 800_000  # Accuracy has levelled off by then.
# The search for the hidden size trains 170 networks, so each takes far fewer and larger steps.
_SEARCH_ROWS = 2_000
_SEARCH_STEPS = 15_000
_SEARCH_RATE = 4.0
_K_MEANS_STARTS = 4


@dataclass(frozen=True)
class SizeAccuracy:
    hidden_size: int
    accuracy: float  # the share of held-out k-means labels that the network gave


@dataclass(frozen=True, eq=False)
class StateModel:
    scale: GoalScale
    network: BPNetwork
    accuracy_by_size: tuple[SizeAccuracy, ...]

    def goals(self, samples: Samples) -> np.ndarray:
        return self.scale.goals(samples)

    def letters(self, samples: Samples) -> str:
        """An outage is B. An instant at which under half of the meters report has `NO_LETTER`."""
        goals = _live_goals(self.scale, samples)
        states = _quarter(self.network.predict(np.where(np.isnan(goals), self.network.centre, goals)))
        states[~_enough(goals)] = len(LETTERS)
        states[self.outages(samples)] = LETTERS.index("B")
        return np.frombuffer((LETTERS + NO_LETTER).encode(), np.uint8)[states].tobytes().decode()

    def outages(self, samples: Samples) -> np.ndarray:
        """(instants,) True where several meters read no voltage. One alone may merely have failed."""
        dead = dead_meters(samples)[:, self.scale.judged]
        return dead.sum(axis=1) >= min(2, dead.shape[1])

    def letters_before(self, samples: Samples, time: datetime, length: int) -> str:
        """Up to `length` letters of the run that led up to `time`; none if the readings stop well before."""
        end = samples.count_before(time)
        recent = samples[max(0, end - 2 * length) : end]
        outages = self.outages(recent)
        if outages.all():
            return ""
        end = np.flatnonzero(~outages)[-1] + 1  # The log's time may be a little late.
        if time - to_datetime(recent.times[end - 1]) > length / 4 * samples.sampling.interval:
            return ""
        starts = [*np.flatnonzero(outages[:end]) + 1, *np.flatnonzero(after_gap(recent[:end]))]
        return self.letters(recent[max([0, end - length, *starts]) : end]).strip(NO_LETTER)


def fit_states(history: History, settings: Settings, progress: Progress = silent) -> StateModel:
    progress(0, "Computing bus goals")
    samples = history.included_samples
    scale = GoalScale.fit(samples, settings.weights)
    goals = goal_vectors(scale, samples, _FITTING_ROWS)
    progress(0.1, "Clustering states")
    labels = cluster_states(goals)
    curve = _try_hidden_sizes(goals[:_SEARCH_ROWS], labels[:_SEARCH_ROWS], part(progress, 0.2, 0.9))
    progress(0.9, "Training the BP network")
    best = max(curve, key=lambda size: size.accuracy)
    return StateModel(
        scale, _fit_network(goals, labels, best.hidden_size, _FITTING_STEPS, LEARNING_RATE), curve
    )


def goal_vectors(scale: GoalScale, samples: Samples, most: int) -> np.ndarray:
    """(rows, judged meters) goals of up to `most` random instants. A blank takes its meter's mean."""
    goals = _live_goals(scale, samples[np.random.default_rng(0).permutation(len(samples))[:most]])
    goals = goals[_enough(goals)]
    if len(goals) < 2 * FOLDS:
        raise InputError(
            f"too little history: half of the meters report together at under {2 * FOLDS} instants"
        )
    missing = np.isnan(goals)
    return np.where(
        missing, np.nansum(goals, axis=0, dtype=np.float64) / (~missing).sum(axis=0).clip(1), goals
    )


def cluster_states(goals: np.ndarray) -> np.ndarray:
    """(rows,) the index in `LETTERS` of each row's k-means cluster, ranked by mean goal (Eq. 5)."""
    from scipy.cluster.vq import kmeans2

    if len(np.unique(goals, axis=0)) < len(LETTERS):
        raise InputError("the history hardly varies: it does not show four different states")
    with warnings.catch_warnings(action="ignore"):  # A start that empties a cluster loses to the others.
        starts = [kmeans2(goals, len(LETTERS), 30, minit="++", rng=seed) for seed in range(_K_MEANS_STARTS)]
    centres, clusters = min(starts, key=lambda start: ((goals - start[0][start[1]]) ** 2).sum())
    return np.argsort(np.argsort(-centres.mean(axis=1)))[clusters]


def _try_hidden_sizes(goals: np.ndarray, labels: np.ndarray, progress: Progress) -> tuple[SizeAccuracy, ...]:
    folds = np.arange(len(goals)) % FOLDS
    curve: list[SizeAccuracy] = []
    for size in HIDDEN_SIZES:
        progress(len(curve) / len(HIDDEN_SIZES), "Choosing the hidden size")
        right = 0
        for fold in range(FOLDS):
            held_out = folds == fold
            network = _fit_network(
                goals[~held_out], labels[~held_out], size, _SEARCH_STEPS, _SEARCH_RATE, fold
            )
            right += int((_quarter(network.predict(goals[held_out])) == labels[held_out]).sum())
        curve.append(SizeAccuracy(size, right / len(goals)))
    return tuple(curve)


def _fit_network(
    goals: np.ndarray, labels: np.ndarray, size: int, steps: int, rate: float, seed: int = 0
) -> BPNetwork:
    return BPNetwork.fit(goals, TARGETS[labels, None], size, epochs=steps // len(goals), rate=rate, seed=seed)


def _live_goals(scale: GoalScale, samples: Samples) -> np.ndarray:
    return np.where(dead_meters(samples), np.nan, scale.goals(samples))[:, scale.judged]


def _enough(goals: np.ndarray) -> np.ndarray:
    return 2 * np.isnan(goals).sum(axis=1) <= goals.shape[1]


def _quarter(outputs: np.ndarray) -> np.ndarray:
    """Table 2: the index in `LETTERS` for each output."""
    return np.digitize(outputs[:, 0], [0.75, 0.5, 0.25])
