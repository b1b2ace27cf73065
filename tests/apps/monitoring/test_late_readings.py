"""Readings that come late are matched when they come, and missing ones clear nothing."""

import io
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from apps.cases.services import life
from apps.events.models import Event
from apps.history.services.backlog import Arrival
from apps.history.services.readings import store
from apps.monitoring.models import Checkpoint, EarlyWarning, Monitor, Notice
from apps.monitoring.services import matching, readiness, warnings
from apps.monitoring.services.session import Session
from apps.monitoring.services.status import status_of
from apps.monitoring.services.watch import set_policy
from gridgene.formats.export import write_history
from gridgene.readings import Measurand, Quantity, Readings, to_datetime, to_instant
from gridgene.samples import Catalogue, Sampling
from tests.support.grids import INTERVAL, START

DAY = 96
SCADA = np.arange(33) < 6


@pytest.fixture
def method():
    return "classic"


@pytest.fixture
def alerts(feeder, method):
    training = feeder.training(method)
    return training.model.start(training.genes).feed(feeder.live).alerts


def backtested(alerts):
    """(raised, cleared, the component named first) of each warning."""
    firsts = {alert.raised_at: alert for alert in reversed(alerts)}
    ends = {alert.raised_at: alert.at for alert in alerts if alert.cleared}
    return [(time, ends.get(time), firsts[time].candidates[0].component) for time in sorted(firsts)]


def stored():
    rows = EarlyWarning.objects.order_by("raised_at")
    return [(row.raised_at, row.cleared_at, row.first_component.plain) for row in rows]


def time_of(feeder, row):
    return to_datetime(feeder.live.times[row])


@pytest.mark.parametrize("restarts", [False, True])
def test_most_meters_a_day_late_give_the_warnings_of_a_backtest(send, feeder, alerts, restarts):
    for start in range(0, len(feeder.live) + DAY, DAY):
        if start < len(feeder.live):
            send(feeder.live[start : start + DAY].of_meters(SCADA))
            assert Monitor.objects.get().cursor == to_datetime(feeder.live[start : start + DAY].times[-1])
        if restarts:
            matching._sessions.clear()
        if start:
            send(feeder.live[start - DAY : start].of_meters(~SCADA))
    assert len(stored()) >= 2
    assert stored() == backtested(alerts)
    assert Event.objects.filter(kind="warning.raised").count() == len(stored())
    assert Checkpoint.objects.count() <= 6


def test_the_status_says_how_fresh_each_source_is(send, clock, grid, feeder, viewer):
    send(feeder.live[: 2 * DAY].of_meters(SCADA))
    send(feeder.live[:DAY].of_meters(~SCADA))
    status = viewer.api.get(f"/api/v1/grids/{grid.pk}/status/").json()
    assert [
        (one["name"], one["meters"], one["matched_until"], one["is_overdue"]) for one in status["sources"]
    ] == [
        ("Meters", 6, f"{time_of(feeder, 2 * DAY - 1):%FT%TZ}", False),
        ("Meters, late", 27, f"{time_of(feeder, DAY - 1):%FT%TZ}", False),
    ]
    assert status["matched_until"] == status["sources"][0]["matched_until"]
    assert (status["watch"], status["notices"]) == ("watching", [])
    meters = viewer.api.get(f"/api/v1/grids/{grid.pk}/meter-health/").json()["results"]
    assert sum(one["health"] == "reporting" for one in meters) >= 32
    send(feeder.live[2 * DAY : 5 * DAY].of_meters(SCADA))
    status = viewer.api.get(f"/api/v1/grids/{grid.pk}/status/").json()
    assert [one["is_overdue"] for one in status["sources"]] == [False, True]
    assert [(one["title"], len(one["meters"])) for one in status["notices"]] == [("27 meters are silent", 27)]


def test_readings_sent_again_do_not_put_off_the_notice_of_silence(send, clock, grid, feeder):
    send(feeder.live[:DAY])
    send(feeder.live[:DAY])
    clock.advance(hours=1)
    status = status_of(grid)
    assert (status.watch, [one.name for one in status.sources]) == ("silent", ["Meters"])


def test_a_source_that_lags_is_not_waited_for(send, grid, feeder):
    send(feeder.live[:DAY].of_meters(SCADA))
    send(feeder.live[:DAY].of_meters(~SCADA))
    grid.grace_seconds = 3600
    grid.save()
    send(feeder.live[DAY : DAY + 1].of_meters(SCADA))
    assert Monitor.objects.get().cursor == time_of(feeder, DAY)


def test_one_dark_meter_in_a_hundred_is_no_outage_of_the_grid(send, grid, feeder, viewer):
    samples = feeder.live[:4].with_totals(feeder.live.totals[:4].copy())
    samples.totals[2:, 17] = 0
    send(samples)
    assert viewer.api.get(f"/api/v1/grids/{grid.pk}/status/").json()["watch"] == "watching"


@pytest.mark.parametrize(("late_hours", "are_matched"), [(None, False), (24 * 30, True)])
def test_the_policy_says_how_late_readings_may_be(send, grid, feeder, alerts, admin, late_hours, are_matched):
    if late_hours:
        set_policy(grid, actor=admin.actor, late_hours=late_hours)
    send(feeder.live.of_meters(SCADA))
    send(feeder.live[: -4 * DAY].of_meters(~SCADA))
    early = [one for one in backtested(alerts) if one[1] and one[1] < time_of(feeder, -4 * DAY)]
    assert early
    assert stored()[: len(early)] == (early if are_matched else [])


def test_one_export_imported_long_after_another_is_matched_with_it(
    send, grid, feeder, alerts, curator, run_jobs
):
    send(feeder.live.of_meters(SCADA))
    file = io.BytesIO()
    write_history(feeder.live.of_meters(~SCADA).to_readings(), file, parquet=True)
    body = {"kind": "history", "files": [SimpleUploadedFile("late.parquet", file.getvalue())]}
    curator.api.post(f"/api/v1/grids/{grid.pk}/imports/", body, format="multipart")
    run_jobs()
    assert stored() == backtested(alerts)


def test_a_gap_in_the_feed_never_clears_a_warning(send, clock, feeder, alerts, admin, viewer):
    raised_at = alerts[0].raised_at
    row = feeder.live.count_before(raised_at) + 1
    send(feeder.live[:row])
    warning = EarlyWarning.objects.get()
    life.acknowledge(warning, actor=admin.actor)
    clock.advance(hours=30)
    assert "The feed has stopped" in viewer.client.get(warning.get_absolute_url()).text
    again = feeder.live[max(row - 40, 0) : row]
    send(replace(again, times=again.times + np.timedelta64(2, "D")))
    warning.refresh_from_db()
    assert (warning.state, warning.cleared_at, EarlyWarning.objects.count()) == ("acknowledged", None, 1)
    assert "The feed has stopped" not in viewer.client.get(warning.get_absolute_url()).text


def test_a_warning_that_nothing_confirms_waits_for_its_own_meters(send, feeder, new_warning, monkeypatch):
    monkeypatch.setattr(warnings, "QUIET_INSTANTS", 10)
    warning = new_warning(to_datetime(feeder.history.times[-1]))
    EarlyWarning.objects.update(finding={"defect": "leakage", "summary": "Line L9 leaks", "meters": ["10"]})
    send(feeder.live[:20].of_meters(SCADA))
    warning.refresh_from_db()
    assert warning.cleared_at is None
    send(feeder.live[:12].of_meters(~SCADA))
    warning.refresh_from_db()
    assert warning.cleared_at == time_of(feeder, 9)


def test_many_silent_meters_share_one_notice_which_ends_with_the_last(send, feeder):
    send(feeder.live[:4])
    send(feeder.live[4:20].of_meters(np.arange(33) < 23))
    assert [(one.meter, len(one.meters)) for one in Notice.objects.all()] == [("", 10)]
    send(feeder.live[20:22].of_meters(np.arange(33) < 32))
    assert Notice.objects.get().title == "Meter 33 is silent"
    send(feeder.live[22:24])
    assert Notice.objects.get().ended_at == time_of(feeder, 22)


@pytest.mark.parametrize(
    ("quantity", "every", "last", "complete"),
    [
        (Quantity.KWH, 15, 15, 15),
        (Quantity.KWH_REGISTER, 15, 15, 0),
        (Quantity.VOLTS, 1, 28, 0),
        (Quantity.VOLTS, 1, 29, 15),
        (Quantity.KWH, 60, 60, 60),
    ],
)
def test_an_instant_is_due_once_all_its_readings_can_have_come(quantity, every, last, complete):
    """In minutes after the hour, on a grid of 15."""
    times = to_instant(START) + np.arange(0, last + 1, every).astype("m8[m]")
    values = np.ones((len(times), 1))
    readings = Readings(times, np.zeros(len(times), np.int32), values, ("a",), (Measurand(quantity),))
    catalogue = replace(
        Catalogue.of_totals(("a",), Sampling(INTERVAL)), intervals=(timedelta(minutes=every),)
    )
    now = START + timedelta(days=1)
    due = readiness.due([Arrival(readings, now, 1)], catalogue, np.ones(1, bool), grace=INTERVAL, now=now)
    assert due.until == START + timedelta(minutes=complete)


def as_energies(samples, hours):
    """What meters that report every so many `hours` send: their voltage, and the energy of each interval."""
    count = round(hours * 4)
    means = samples.totals.reshape(-1, count, *samples.totals.shape[1:]).mean(axis=1)
    readings = samples[::count].with_totals(means).to_readings()
    measurands = tuple(map(Measurand, (Quantity.V_PU, Quantity.KWH, Quantity.KVARH)))
    values = readings.values * np.float32([1, -1000 * hours, -1000 * hours])
    return replace(readings, values=values, measurands=measurands)


@pytest.mark.parametrize("method", ["signature"])
@pytest.mark.parametrize("batch", [1, 5, 100])
@pytest.mark.parametrize("changed", [np.arange(33) == 5, np.arange(33) >= 0], ids=["one", "all"])
def test_a_meter_set_to_a_longer_interval_gives_a_notice_and_no_wrong_load(
    clock, version, run_jobs, feeder, monkeypatch, changed, batch
):
    live = feeder.live[:48]
    matched = {}
    feed = Session.feed

    def noting(session, grid, samples, *more):
        assert np.isnan(samples.totals[samples.times >= live.times[12]][:, changed, 1]).all()
        matched.update(zip(samples.times, samples.totals[:, :, 1], strict=True))
        return feed(session, grid, samples, *more)

    monkeypatch.setattr(Session, "feed", noting)
    before = np.delete(np.arange(12), 4)  # The reading after a gap counts once the next has come.
    parts = [as_energies(live[before], 0.25), as_energies(live[12:].of_meters(changed), 1)]
    if not changed.all():
        parts.append(as_energies(live[12:].of_meters(~changed), 0.25))
    readings = Readings.join(parts)
    for start in range(0, len(live), batch):
        times = live.times[start : start + batch]
        clock.time = to_datetime(times[-1]) + timedelta(seconds=2)
        if len(arrived := readings[np.isin(readings.times, times)]):
            store(version.grid, arrived)
        run_jobs()
    expected = live.totals[:, :, 1].copy()
    expected[4] = np.nan
    expected[12:, changed] = np.nan
    found = [matched.get(time, np.full(33, np.nan)) for time in live.times]
    np.testing.assert_allclose(found, expected, rtol=1e-5)
    assert not EarlyWarning.objects.exists()
    silent = Notice.objects.filter(kind="meter_silent", ended_at=None)
    assert {name for one in silent for name in one.meters} == set(np.array(live.meters)[changed])
