from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridgene.faults import Fault, Onset
from gridgene.network.model import Component, Kind
from gridgene.readings import to_instant
from gridgene.warning.matcher import Trace
from gridgene.warning.scoring import Raised, Tally, from_trace, score_warnings

HOUR = timedelta(hours=1)
LINE, BUS = Component(Kind.LINE, "L1"), Component(Kind.BUS, "7")


def at(hours):
    return None if hours is None else datetime(2025, 1, 1, tzinfo=UTC) + hours * HOUR


def raised(start, end=None, component=LINE):
    return Raised(at(start), at(end), (component,))


def score(warnings, faults, excluded=()):
    return score_warnings(warnings, faults, [(at(0), at(168))], 10 * HOUR, excluded)


@pytest.mark.parametrize(
    ("warning", "counts"),
    [
        (raised(45, 51, BUS), True),
        (raised(45, 47, LINE), True),
        (raised(20, None, LINE), True),
        (raised(45, 47, BUS), False),
        (raised(20, None, BUS), False),
        (raised(20, 47, LINE), False),
        (raised(50, None, LINE), False),
    ],
)
def test_a_warning_is_of_a_fault_by_two_of_recent_open_and_right(warning, counts):
    card = score([warning], [Fault(at(50), LINE)])
    assert (card.total.warned, len(card.false_warnings)) == (counts, not counts)


def test_a_week_worked_by_hand():
    faults = [
        Fault(at(20), LINE, restored_at=at(24)),
        Fault(at(60), BUS),
        Fault(at(90), LINE),
        Fault(at(110), BUS, onset=Onset.SUDDEN),
        Fault(at(130)),
        Fault(at(500), LINE),  # After the readings end.
    ]
    warnings = [
        raised(14, 16),
        raised(18, 21),
        raised(22, 23),
        raised(40, 41),
        raised(57, 61),
        raised(129, 131),
    ]
    card = score(warnings, faults)
    assert card.total == Tally(faults=4, named=3, warned=3, right=1, median_lead=6 * HOUR)
    assert card.total.accuracy == 1 / 3
    assert [miss.fault for miss in card.misses] == faults[1:3]
    assert card.false_warnings == (raised(40, 41),)
    assert card.false_per_week == pytest.approx(168 / (168 - 4 - 6 - 3 - 1))
    assert {kind: tally.right for kind, tally in card.by_kind.items()} == {Kind.LINE: 1, Kind.BUS: 0}
    assert card.by_onset[Onset.SUDDEN] == Tally(1, 1, 0, 0, None)


def test_one_warning_is_not_credited_to_two_faults():
    assert score([raised(5)], [Fault(at(8), LINE), Fault(at(9), LINE)]).total.right == 1


def test_excluded_periods_count_for_nothing():
    card = score([raised(5, 6)], [Fault(at(30), LINE)], [(at(0), at(40)), (at(20), at(68))])
    assert (card.outcomes, card.false_warnings, card.healthy_time) == ((), (), 100 * HOUR)


def test_no_watched_time_gives_no_rate():
    assert score_warnings([], [], [], HOUR).false_per_week is None


@given(st.lists(st.tuples(st.integers(0, 160), st.integers(0, 30)), max_size=8))
def test_healthy_time_is_the_hours_in_no_outage(outages):
    card = score([], [Fault(at(start), LINE, at(start + length)) for start, length in outages])
    out = {hour for start, length in outages for hour in range(start, start + length)}
    assert card.healthy_time == len(set(range(168)) - out) * HOUR


def test_a_trace_clears_after_four_calm_samples_or_at_an_interruption():
    levels = np.array([0.9, 1, 0.5, 0.5, 0.5, 0.7, 0.5, 0.5, 0.5, 0.5, 2, np.nan, 0.9])
    times = np.array([to_instant(at(hour)) for hour in range(len(levels))])
    trace = Trace(levels, np.arange(len(levels)) % 2, (LINE, BUS))
    assert from_trace(trace, times) == [Raised(at(1), at(9), (BUS,), 1), Raised(at(10), at(11), (LINE,), 2)]
    assert [warning.raised_at for warning in from_trace(trace, times, 2)] == [at(10)]
