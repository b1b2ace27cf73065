import json
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

import numpy as np
import pytest

from gridgene.archive import from_plain, to_plain
from gridgene.errors import InputError
from gridgene.network.model import Component, Kind
from gridgene.readings import Meter, to_datetime
from gridgene.warning.backtest import LIMIT_ALARM, Report, backtest, replay
from gridgene.warning.limits import LimitAlarm
from gridgene.warning.runs import watched_periods
from gridgene.warning.scoring import from_alerts, from_trace, score_warnings
from gridgene.warning.settings import Method, Settings

WINDOW = timedelta(days=2)


def test_later_readings_and_faults_cannot_change_earlier_warnings(
    each_training, each_method, feeder, future, split
):
    """Live matching, which never saw what was changed, is the reference."""
    cut = len(feeder.samples) - 500
    values = feeder.samples.totals.copy()
    values[cut:] *= np.random.default_rng(0).uniform(0.5, 1.5, values[cut:].shape)
    faults = [
        replace(one, component=Component(Kind.BUS, "2")) if one.time >= split else one
        for one in feeder.faults
    ]
    changed = replace(feeder, samples=feeder.samples.with_totals(values), faults=tuple(faults))
    found = backtest(changed, Settings(each_method), split).trials[0].warnings

    live = from_alerts(each_training.model.start(each_training.genes).feed(future[:-500]).alerts)
    earlier = [one for one in found if one.raised_at < to_datetime(feeder.samples.times[cut])]
    assert len(live) > 1
    assert earlier[:-1] == live[:-1]
    assert replace(earlier[-1], cleared_at=None) == replace(live[-1], cleared_at=None)


def test_a_comparison_scores_all_three_on_the_same_faults_and_is_plain_json(feeder):
    shares = []
    report = backtest(
        feeder, Settings(Method.CLASSIC), compare=True, progress=lambda share, _: shares.append(share)
    )
    assert [trial.name for trial in report.trials] == ["classic", "signature", LIMIT_ALARM]
    assert report.split - report.start == timedelta(days=60)
    later = [fault for fault in feeder.faults if fault.time >= report.split]
    for trial in report.trials:
        assert [outcome.fault for outcome in trial.scorecard.outcomes] == later
    assert from_plain(json.loads(json.dumps(to_plain(report), allow_nan=False)), Report) == report
    assert np.diff([0, *shares, 1]).min() > -1e-9


@pytest.mark.parametrize("days", [-400, 400])
def test_a_split_outside_the_history_is_refused(feeder, split, days):
    with pytest.raises(InputError, match=r"split: .* is outside the history, 2025-03-01"):
        backtest(feeder, Settings(), split + timedelta(days=days))


def test_the_limit_alarm_keeps_its_budget_and_names_the_bus_that_strays(past):
    alarm = LimitAlarm.fit(replace(past, meters=(Meter("9", "depot"),)), 1, WINDOW)
    warnings = from_trace(alarm.trace(past.samples), past.samples.times)
    assert (
        0 < score_warnings(warnings, past.faults, watched_periods(past.samples), WINDOW).false_per_week <= 1
    )

    values = past.samples.totals[:1].copy()
    values[0, past.samples.meters.index("9"), 1] -= 5
    [warning] = from_trace(alarm.trace(past.samples[:1].with_totals(values)), past.samples.times)
    assert warning.component == Component(Kind.BUS, "depot")


def test_a_replay_tells_the_matcher_of_storms_and_switching_when_they_come(past):
    times = [to_datetime(time) for time in past.samples.times]
    networks = (
        (times[0] - WINDOW, "stale"),
        (times[0], "first"),
        (times[30], "second"),
        (times[99], "too late"),
    )
    history = replace(past, samples=past.samples[:50], excluded=((times[10], times[20]),), networks=networks)
    calls = []
    replay(
        SimpleNamespace(
            reconfigure=calls.append, feed=lambda samples, learn: calls.append((len(samples), learn))
        ),
        history,
    )
    assert calls == ["first", (10, True), (10, False), (10, True), "second", (20, True)]
