"""A long history in few points."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from apps.history.services import summaries
from apps.history.services.readings import store
from apps.monitoring.services import envelopes
from gridgene.readings import TOTALS, to_instant
from gridgene.samples import Samples, Sampling

START = datetime(2023, 1, 1, tzinfo=UTC)
END = START + timedelta(days=365)
V, P, _ = TOTALS
SAMPLING = Sampling(timedelta(minutes=15))


@pytest.fixture
def year():
    times = to_instant(START) + np.arange(365 * 96) * np.timedelta64(15, "m")
    return Samples.of_totals(times, ("a", "b"), np.ones((len(times), 2, 3), np.float32), SAMPLING)


@pytest.mark.parametrize(("is_summarised", "group_meters"), [(False, 2), (True, 2), (True, 1)])
def test_every_spike_and_gap_of_a_year_is_kept(
    grid, year, monkeypatch, run_jobs, is_summarised, group_meters
):
    monkeypatch.setattr(summaries, "GROUP_METERS", group_meters)
    monkeypatch.setattr(summaries, "PART_READINGS", 1000)
    monkeypatch.setattr(summaries, "BLOCK_READINGS", 1000)
    heights = np.arange(2, 42)
    year.totals[np.linspace(0, len(year) - 1, 40).astype(int), 1, 1] = heights
    year.totals[16384, 0, 0] = 0.5  # where one block ends and the next begins
    year.totals[10_000:10_200, 0] = np.nan
    store(grid, year.to_readings())
    if is_summarised:
        summaries.summarise_where_due(grid.utility_id)
        run_jobs()
    assert grid.summaries.exists() == is_summarised
    both = envelopes.overall_envelopes(grid, START, END, SAMPLING)
    [first] = envelopes.envelopes(grid, START, END, ["a"], SAMPLING)
    assert len(both[P].times) <= envelopes.STEPS
    assert both[P].highs[both[P].highs > 1].tolist() == heights.tolist()
    assert (np.nanmin(first[V].lows), np.nanmax(first[V].highs)) == (0.5, 1)
    assert [np.isnan(one[V].lows).sum() for one in (both, first)] == [0, 1]


def test_a_corrected_reading_is_not_drawn(grid, year):
    year.totals[500, 0, 0] = 99
    store(grid, year.to_readings())
    year.totals[500, 0, 0] = 1.5
    store(grid, year[500:501].to_readings())
    assert envelopes.overall_envelopes(grid, START, END, SAMPLING)[V].highs.max() == 1.5


def test_a_gap_breaks_the_line_and_a_zoom_shows_each_reading(grid, year):
    store(grid, year[np.r_[0:10, 20:30]].to_readings())
    day, unknown = envelopes.envelopes(grid, START, START + timedelta(days=1), ["a", "c"], SAMPLING)
    assert np.isnan(day[V].lows).tolist() == [False] * 10 + [True] + [False] * 10
    assert unknown == {}
