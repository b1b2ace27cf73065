from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from plotly.graph_objects import Figure

from gridgene.errors import InputError
from gridgene.faults import Fault
from gridgene.network.model import Component, Kind
from gridgene.progress import silent
from gridgene.readings import to_instant
from gridgene.reproduction.report import Report, Section
from gridgene.reproduction.warning_trials import run, score_episodes
from gridgene.samples import Samples, Sampling
from gridgene.warning.matcher import History
from gridgene.warning.scoring import Raised

START = datetime(2025, 1, 1, tzinfo=UTC)
BUS, LINE = Component(Kind.BUS, "4"), Component(Kind.LINE, "L4-5")


def at(episode, second):
    return START + timedelta(hours=episode, seconds=second)


def episodes(count, *faults):
    times = np.array([to_instant(at(episode, second)) for episode in range(count) for second in range(20)])
    values = np.ones((len(times), 1, 3), np.float32)
    return History(Samples.of_totals(times, ("4",), values, Sampling(timedelta(seconds=1))), faults)


def test_an_episode_is_judged_by_its_first_warning_before_the_fault():
    faults = [Fault(at(-1, 20), BUS), *(Fault(at(episode, 15), BUS) for episode in range(4))]
    warnings = [
        Raised(at(0, 11), candidates=(BUS,)),  # right
        Raised(at(1, 5), candidates=(LINE,)),  # wrong, though a later one is right
        Raised(at(1, 12), candidates=(BUS,)),
        Raised(at(2, 16), candidates=(BUS,)),  # too late
        Raised(at(4, 3), candidates=(BUS,)),  # false, twice in one episode
        Raised(at(4, 9), candidates=(BUS,)),
    ]
    score = score_episodes(warnings, episodes(9, *faults))
    assert (score.tally.accuracy, score.tally.warned_share, score.false_share) == (1 / 4, 2 / 4, 1 / 5)
    assert score.tally.median_lead == timedelta(seconds=4)


@pytest.mark.parametrize(("count", "message"), [(7, "not in episodes"), (12, "no logged fault")])
def test_a_history_that_cannot_be_scored_is_refused_before_training(count, message):
    with pytest.raises(InputError, match=message):
        run(episodes(count, Fault(at(0, 20), BUS)), at(6, 0), silent)


def test_a_file_name_stays_text_in_a_report():
    name = "<img src=x>.csv"
    page = Report(name, name, name, (name,), ((name, name),), (Section(name, name, Figure()),)).html()
    assert name not in page
    assert page.count("&lt;img src=x&gt;.csv") == 9
