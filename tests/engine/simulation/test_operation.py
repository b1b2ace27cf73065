from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridgene.cataloguing import find_catalogue
from gridgene.errors import InputError
from gridgene.faults import Defect, Onset
from gridgene.network.model import Component, Kind, Network, Peak
from gridgene.simulation import ieee14, ieee33
from gridgene.simulation.failures import Failure, Span, random_failures
from gridgene.simulation.loading import loaded_tables, peak_mw
from gridgene.simulation.operation import simulate_operation
from gridgene.simulation.profiles import Drift

START = datetime(2025, 3, 3, tzinfo=UTC)
HOUR, DAY, QUARTER = timedelta(hours=1), timedelta(days=1), timedelta(minutes=15)
FEEDER = ieee33.case()
UNLOADED = Network(tuple(replace(bus, peak=Peak()) for bus in ieee14.case().buses), ieee14.case().branches)
V, P, Q = range(3)
LAST_SOUND_ROW, OUTAGE_ROW = 79, 82


def failure(kind, name, **options):
    return Failure(Component(kind, name), START + 10 * HOUR, START + 20 * HOUR, START + 22 * HOUR, **options)


def one_day(*failures):
    return simulate_operation(FEEDER, START, START + DAY, failures=failures, seed=1)


def effect(scripted):
    """By bus number, just before the failure."""
    change = one_day(scripted).samples.totals[LAST_SOUND_ROW] - one_day().samples.totals[LAST_SOUND_ROW]
    return dict(enumerate(change, 1))


def test_a_leaking_bus_draws_power_through_its_own_meter():
    change = effect(failure(Kind.BUS, "10"))
    assert change[10][P] == pytest.approx(-0.02 * 3.715, rel=0.06)
    assert change[9][P] == 0


def test_a_leaking_line_draws_power_that_only_the_source_shows():
    change = effect(failure(Kind.LINE, "L9"))
    assert change[1][P] == pytest.approx(0.02 * 3.715, rel=0.1)
    assert change[9][P] == change[10][P] == 0


def test_a_bad_contact_lowers_the_voltage_beyond_it_alone():
    change = effect(failure(Kind.BREAKER, "CB22"))
    assert -0.015 < change[23][V] < -0.004
    assert abs(change[3][V]) < 0.0002


def test_a_failing_generator_absorbs_reactive_power():
    assert effect(failure(Kind.GENERATOR, "DG1"))[18][Q] == pytest.approx(-0.3 * 0.5, rel=0.06)


def test_the_buses_beyond_a_failed_line_are_dead_until_it_is_restored():
    values = one_day(failure(Kind.LINE, "L25")).samples.totals
    assert list(np.flatnonzero((values[OUTAGE_ROW] == 0).all(axis=1)) + 1) == list(range(26, 34))
    assert list(np.flatnonzero((values[:, :, V] == 0).any(axis=1))) == list(range(80, 88))


def test_a_scripted_failure_is_logged_and_has_its_true_span():
    scripted = failure(Kind.LINE, "L9", defect=Defect.BAD_CONTACT)
    run = one_day(scripted)
    assert [(f.time, f.component, f.onset) for f in run.faults] == [
        (scripted.time, scripted.component, Onset.DEVELOPING)
    ]
    assert run.spans == (
        Span(START, START + 10 * HOUR),
        Span(START + 10 * HOUR, START + 20 * HOUR, scripted.component),
        Span(START + 22 * HOUR, START + DAY),
    )


def test_a_sudden_failure_gives_no_sign():
    sudden = Failure(Component(Kind.BUS, "5"), None, START + 20 * HOUR, START + 22 * HOUR)
    assert np.nanmax(np.abs(list(effect(sudden).values()))) < 1e-5


def test_a_longer_run_with_a_later_failure_continues_a_shorter_one():
    later = Failure(Component(Kind.BUS, "5"), START + 20 * DAY, START + 21 * DAY, START + 22 * DAY)
    short = simulate_operation(FEEDER, START, START + 20 * DAY, failures=(), seed=3).samples
    long = simulate_operation(FEEDER, START, START + 40 * DAY, failures=[later], seed=3).samples
    np.testing.assert_allclose(long.totals[: len(short)], short.totals, atol=1e-5)
    other = simulate_operation(FEEDER, START, START + DAY, seed=4).samples
    assert not np.allclose(other.totals, short.totals[: len(other)], atol=1e-3, equal_nan=True)


@pytest.mark.parametrize("case", [FEEDER, ieee14.case(), UNLOADED])
@pytest.mark.parametrize("interval", [timedelta(seconds=1), QUARTER])
def test_readings_are_plausible_at_any_interval_on_radial_and_meshed_grids(case, interval):
    run = simulate_operation(case, START, START + 2400 * interval, interval, seed=2)
    assert find_catalogue([run.samples.to_readings()]).sampling == run.samples.sampling
    assert len(run.faults) == 10
    voltages = run.samples.totals[:, :, V]
    assert 0.001 < np.isnan(voltages).mean() < 0.02
    low, high = np.quantile(voltages[voltages > 0], [0.01, 0.99])
    assert 0.9 < low < high < 1.25
    sound = run.samples.totals[(voltages > 0).all(axis=1)]
    assert 0 < np.median(sound[:, :, P].sum(axis=1)) < 0.06 * peak_mw(loaded_tables(case))  # the losses


@given(st.integers(0, 10**6), st.integers(1, 24))
def test_random_failures_never_overlap_and_end_in_time(seed, count):
    failures = random_failures(FEEDER, START, START + 30 * DAY, QUARTER, seed=seed, count=count)
    assert len(failures) == count
    assert all(one.restored_at < other.start for one, other in pairwise(failures))
    assert failures[0].start > START and failures[-1].restored_at <= START + 30 * DAY


def test_a_drift_has_unit_variance_and_its_memory_whatever_the_batches():
    whole, pieces = (Drift(np.random.default_rng(0), 50, HOUR, QUARTER) for _ in range(2))
    values = whole.take(2000)
    np.testing.assert_allclose(np.concatenate([pieces.take(1), pieces.take(1999)]), values, atol=1e-9)
    assert values.var() == pytest.approx(1, abs=0.05)
    assert (values[4:] * values[:-4]).mean() == pytest.approx(1 / np.e, abs=0.05)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: one_day(failure(Kind.BUS, "99")), "bus 99 is not a live component"),
        (lambda: failure(Kind.BUS, "9", defect=Defect.BAD_CONTACT), "cannot fail by"),
        (lambda: Failure(Component(Kind.BUS, "9"), START, START, START), "in that order"),
        (lambda: one_day(failure(Kind.BUS, "18", severity=1000)), "cannot carry"),
        (lambda: simulate_operation(FEEDER, START, START + DAY, HOUR), "1 second to 15 minutes"),
        (lambda: simulate_operation(FEEDER, START, START), "shorter than one interval"),
        (lambda: simulate_operation(FEEDER, START, START + 99 * DAY, HOUR / 3600), "the limit is"),
        (lambda: random_failures(FEEDER, START, START + 5 * DAY, QUARTER, count=5), "at most 4 fit"),
    ],
)
def test_an_impossible_request_is_refused_with_its_cause(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()
