"""A grid is shown as watched only while it is, and what follows from time passing."""

from datetime import timedelta

import numpy as np
import pytest

from apps.cases.services import life
from apps.events.models import Event
from apps.genes.models import ModelData
from apps.genes.services import storage
from apps.grids.services.periods import add_period
from apps.history.services.entries import add_faults
from apps.jobs.models import Job
from apps.jobs.sweeper import start_periodic_jobs
from apps.monitoring.models import Monitor
from apps.monitoring.services import notices
from apps.monitoring.services.status import status_of
from apps.monitoring.services.watch import keep_watch, set_policy
from gridgene.faults import Fault
from gridgene.network.model import Component, Kind

pytestmark = pytest.mark.parametrize("method", ["classic"])


def notice_events():
    events = Event.objects.filter(kind__startswith="notice.").order_by("created_at")
    return [(event.kind, event.data["kind"], event.data["suppressed"]) for event in events]


def test_a_grid_goes_from_unmonitored_to_watched(clock, grid, feeder, request):
    assert status_of(grid).watch == "unmonitored"
    send = request.getfixturevalue("send")
    assert status_of(grid).watch == "waiting"
    send(feeder.live[:2])
    assert status_of(grid).watch == "watching"
    Monitor.objects.update(letters="EE?")
    assert status_of(grid).watch == "blind"


def test_silence_is_told_once_and_so_is_its_end(send, clock, grid, feeder, run_jobs, admin):
    set_policy(grid, actor=admin.actor, voltage_standard="none")
    send(feeder.live[:2])
    start_periodic_jobs()
    for minutes, watch in (44, "watching"), (2, "silent"), (5, "silent"):
        clock.advance(minutes=minutes)
        run_jobs()
        assert status_of(grid).watch == watch
    assert status_of(grid).strip.endswith("?")
    assert notice_events() == [("notice.started", "telemetry_silent", None)]
    send(feeder.live[2:6])
    assert status_of(grid).watch == "watching"
    assert notice_events()[1:] == [("notice.ended", "telemetry_silent", None)]


def test_old_readings_do_not_end_a_silence(send, clock, grid, feeder, admin):
    clock.advance(hours=5)
    send(feeder.live[:2])
    assert status_of(grid).watch == "late"
    set_policy(grid, actor=admin.actor, silent_after_minutes=6 * 60)
    assert status_of(grid).watch == "watching"


def test_readings_that_nobody_matches_raise_a_notice(send, clock, grid, feeder, run_jobs):
    send(feeder.live[:2])
    send(feeder.live[2:3], match=False)
    for seconds, watch, count in (1, "watching", 0), (40, "behind", 0), (180, "behind", 1), (60, "behind", 1):
        clock.advance(seconds=seconds)
        keep_watch(grid.utility_id)
        assert (status_of(grid).watch, len(notice_events())) == (watch, count)
    run_jobs()
    keep_watch(grid.utility_id)
    assert notice_events() == [
        (f"notice.{change}", "matching_stalled", None) for change in ("started", "ended")
    ]


def test_failing_matching_is_shown_with_its_cause(send, grid, feeder, viewer):
    send(feeder.live[:2])
    Job.objects.filter(kind="match").update(error={"detail": "The worker stopped."})
    ModelData.objects.update(data=b"damaged")
    storage.load_model.cache_clear()
    assert "Matching is failing" in viewer.client.get("/").text
    page = viewer.client.get(grid.get_absolute_url()).text
    assert "The worker stopped." in page
    assert "0 of 33 reporting" in page


def test_silence_that_outlasts_planned_work_notifies(send, clock, grid, feeder, admin):
    add_period(grid, actor=admin.actor, kind="planned", ends_at=clock() + timedelta(hours=3))
    send(feeder.live[:2])
    for hours in 1, 1, 1, 1:
        clock.advance(hours=hours)
        keep_watch(grid.utility_id)
    assert [(change, suppressed) for change, _, suppressed in notice_events()] == [
        ("notice.started", "planned_work"),
        ("notice.ended", "planned_work"),
        ("notice.started", None),
    ]


@pytest.mark.parametrize(("minutes", "expected"), [(30, [0, 1, 1]), (0, [0, 0, 0]), (60, [0, 0, 1])])
def test_an_unacknowledged_warning_escalates_once(clock, new_warning, grid, admin, minutes, expected):
    if minutes != 30:
        set_policy(grid, actor=admin.actor, escalate_after_minutes=minutes)
    ignored = new_warning(clock())
    life.acknowledge(new_warning(clock()), actor=admin.actor)
    new_warning(clock(), cleared_at=clock())
    for waited, count in zip((29, 2, 60), expected, strict=True):
        clock.advance(minutes=waited)
        keep_watch(grid.utility_id)
        escalated = [event.data["id"] for event in Event.objects.filter(kind="case.escalated")]
        assert escalated == [str(ignored.pk)] * count


@pytest.mark.parametrize("kind", ["storm", "planned"])
def test_escalation_waits_for_the_end_of_a_storm_or_of_planned_work(clock, new_warning, grid, admin, kind):
    add_period(grid, actor=admin.actor, kind=kind, ends_at=clock() + timedelta(hours=2))
    new_warning(clock())
    for count in 0, 1:
        clock.advance(minutes=90)
        keep_watch(grid.utility_id)
        assert Event.objects.filter(kind="case.escalated").count() == count
    assert Event.objects.get(kind="case.escalated").data["suppressed"] is None


@pytest.mark.parametrize(("kind", "told"), [("storm", (None, True)), ("planned", ("planned_work", False))])
def test_a_warnings_events_say_what_is_going_on(send, grid, feeder, admin, kind, told):
    add_period(grid, actor=admin.actor, kind=kind)
    send(feeder.live)
    events = Event.objects.filter(kind__in=["warning.raised", "warning.cleared"])
    assert {(event.data["suppressed"], event.data["storm"]) for event in events} == {told}


def test_in_a_storm_dark_meters_are_grouped_under_their_outages(send, clock, grid, feeder, admin):
    send(feeder.live[:2])
    for meter in "16", "17", "18", "23", "24", "25":
        notices.start(grid, "meter_silent", clock(), meter)
    add_faults(grid, [Fault(clock() - timedelta(minutes=20), Component(Kind.LINE, "L22"), cause="Tree")])
    url = f"/api/v1/grids/{grid.pk}/outages/"
    assert admin.api.get(url).json()["results"] == []
    add_period(grid, actor=admin.actor, kind="storm")
    assert [
        (one["meters"], one["lines"], bool(one["fault"])) for one in admin.api.get(url).json()["results"]
    ] == [
        (["16", "17", "18"], ["L15"], False),
        (["23", "24", "25"], ["L22"], True),
    ]
    page = admin.client.get(grid.get_absolute_url()).text
    assert "Outage at line L22" in page
    assert "is silent" not in page


def test_a_grid_in_an_outage_is_not_shown_as_watched(send, grid, feeder, viewer):
    samples = feeder.live[:4].with_totals(feeder.live.totals[:4].copy())
    samples.totals[2, 15:18] = 0
    send(samples[:3])
    assert status_of(grid).watch == "outage"
    page = viewer.client.get(grid.get_absolute_url()).text
    assert all(text in page for text in ("Outage beyond line L15", "3 meters dark", "30 of 33 reporting"))
    send(samples[3:])
    assert status_of(grid).watch == "watching"


def test_a_meter_with_no_reading_has_no_goal(send, grid, feeder, viewer):
    samples = feeder.live[:2].with_totals(feeder.live.totals[:2].copy())
    samples.totals[-1, 4] = np.nan
    send(samples)
    meters = viewer.api.get(f"/api/v1/grids/{grid.pk}/meter-health/").json()["results"]
    assert meters[4] == {"name": "5", "bus": "5", "health": "missing", "voltage_pu": None, "goal": None}
    assert meters[5]["voltage_pu"] == pytest.approx(samples.totals[-1, 5, 0], abs=1e-6)


def test_a_warning_that_outlasts_planned_work_notifies_with_escalation_off(clock, new_warning, grid, admin):
    set_policy(grid, actor=admin.actor, escalate_after_minutes=0)
    add_period(grid, actor=admin.actor, kind="planned", ends_at=clock() + timedelta(minutes=1))
    new_warning(clock())
    clock.advance(minutes=2)
    keep_watch(grid.utility_id)
    assert Event.objects.filter(kind="case.escalated").count() == 1
