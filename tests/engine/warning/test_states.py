from datetime import timedelta

import numpy as np
import pytest

from gridgene.readings import TIME, to_datetime
from gridgene.samples import Samples, Sampling
from gridgene.warning.goals import GoalScale
from gridgene.warning.matcher import History
from gridgene.warning.settings import Method, Settings
from gridgene.warning.states import cluster_states, fit_states

NAN = np.nan


def samples_of(values):
    values = np.array(values, np.float32)
    times = (np.arange(len(values)) * 1_000_000).astype(TIME)
    return Samples.of_totals(
        times, tuple(map(str, range(values.shape[1]))), values, Sampling(timedelta(seconds=1))
    )


@pytest.mark.parametrize(
    ("reading", "goal"),
    [
        ((1.0, 2, 5), 1),
        ((0.95, 3, 5), (0.4 * 0.75 + 0.2 * 0.5) / 0.6),
        ((1.05, 1, 99), (0.4 * 0.75 + 0.2 * 0.5) / 0.6),  # A swell is as bad as a sag; Q never varied.
        ((0.5, 2, 5), 0.2 / 0.6),
        ((NAN, 3, 5), 0.5),
        ((0, 0, 0), 0),
        ((NAN, NAN, NAN), NAN),
    ],
)
def test_goals_worked_by_hand(reading, goal):
    history = samples_of([[(0.9, 1, 5)], [(1.1, 3, 5)], [(0, 0, 0)], [(NAN, NAN, NAN)]])
    scale = GoalScale.fit(history, (0.4, 0.2, 0.4))
    assert scale.goals(samples_of([[reading]])).item() == pytest.approx(goal, abs=1e-6, nan_ok=True)


def test_clusters_are_ranked_by_mean_goal():
    levels = np.tile([0.3, 0.9, 0.1, 0.6], 20)
    goals = levels[:, None] + np.random.default_rng(0).normal(0, 0.01, (80, 5))
    assert cluster_states(goals).tolist() == [2, 0, 3, 1] * 20


@pytest.fixture(scope="module")
def sagging():
    """Four meters whose voltage is at one of four distances from its mean."""
    random = np.random.default_rng(0)
    values = np.full((400, 4, 3), NAN)
    sags = np.tile([0, 0.02, 0.04, 0.06, 0, -0.02, -0.04, -0.06], 50)
    values[:, :, 0] = 1 - sags[:, None] + random.normal(0, 0.001, (400, 4))
    return samples_of(values)


@pytest.fixture(scope="module")
def states(sagging):
    return fit_states(History(sagging), Settings(Method.CLASSIC))


def test_letters_worsen_with_distance_from_normal(states, sagging):
    assert states.letters(sagging) == "EGMB" * 100


def test_the_hidden_size_is_the_best_of_4_to_20(classic):
    states = classic.model.states
    accuracies = {size.hidden_size: size.accuracy for size in states.accuracy_by_size}
    assert list(accuracies) == list(range(4, 21))
    assert accuracies[len(states.network.hidden)] == max(accuracies.values()) > 0.8


@pytest.mark.parametrize(
    ("voltages", "letter"),
    [
        ([NAN] * 4, "?"),
        ([1, NAN, NAN, NAN], "?"),
        ([1, 1, 0, 0], "B"),
        ([0] * 4, "B"),
        ([0.94] * 3 + [NAN], "MB"),
    ],
)
def test_missing_data_and_outages_never_look_healthy(states, voltages, letter):
    assert states.letters(samples_of([[(voltage, NAN, NAN) for voltage in voltages]])) in letter


def test_one_dead_meter_is_not_an_outage(states):
    assert states.letters(samples_of([[(voltage, NAN, NAN) for voltage in (1, 1, 1, 0)]])) in "EG"


def test_letters_before_a_fault_stay_within_its_run(states, sagging):
    time = to_datetime(sagging.times[200])
    assert states.letters_before(sagging, time, 12) == "EGMB" * 3
    assert states.letters_before(sagging[np.r_[:100, 194:400]], time, 12) == "MBEGMB"
    assert states.letters_before(sagging[:150], time, 12) == ""
    values = sagging.totals.copy()
    values[[192, 199]] = 0  # An earlier outage, and the fault's own, logged a sample late.
    assert states.letters_before(sagging.with_totals(values), time, 12) == "GMBEGM"
