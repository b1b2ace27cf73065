"""A month of warnings and faults, scored by hand."""

from datetime import timedelta

import pytest

from apps.cases.models import Case
from apps.cases.services import review
from apps.grids.services.grids import create_grid
from apps.grids.services.periods import add_period
from apps.history.services.entries import add_faults
from apps.history.services.readings import store
from apps.jobs import services as jobs
from apps.monitoring.models import Monitor, Notice, Score
from apps.monitoring.services import scorecard
from gridgene.faults import Fault, Onset
from gridgene.network.model import Component, Kind
from gridgene.readings import to_datetime

pytestmark = pytest.mark.parametrize("method", ["classic"])
DAY, HOUR = timedelta(days=1), timedelta(hours=1)


@pytest.fixture
def month(version, grid, feeder, new_warning, admin):
    start = to_datetime(feeder.history.times[-1])
    Monitor.objects.create(grid=grid, cursor=start + 30 * DAY)
    storm = start + 22 * DAY
    add_period(grid, actor=admin.actor, kind="storm", starts_at=storm, ends_at=storm + 2 * DAY)
    Notice.objects.create(
        grid=grid, kind="telemetry_silent", started_at=start + 8.5 * DAY, ended_at=start + 9.5 * DAY
    )
    faults = [
        (3, "L9", Onset.DEVELOPING),  # warned 6 h before
        (6, "L3", Onset.DEVELOPING),  # warned 6 h before, of another line
        (9, "L4", Onset.UNKNOWN),  # missed, while telemetry was silent
        (10, "L5", Onset.SUDDEN),
        (11, "L6", Onset.PLANNED),
        (23, "L7", Onset.UNKNOWN),  # in the storm
        (23.5, "L8", Onset.SUDDEN),
    ]
    add_faults(
        grid,
        [Fault(start + day * DAY, Component(Kind.LINE, name), onset=onset) for day, name, onset in faults],
    )
    # Right, wrong, false, prevented, judged false, in the storm, too recent.
    times = [start + day * DAY for day in (2.75, 5.75, 13, 16, 19, 22.1, 29)]
    warnings = [new_warning(time, cleared_at=time + 7 * HOUR) for time in times]
    review.judge(warnings[3], actor=admin.actor, verdict="prevented")
    review.judge(warnings[4], actor=admin.actor, verdict="false")
    for warning, minutes in zip(warnings, (1, 4, 30), strict=False):
        Case.objects.filter(pk=warning.pk).update(
            acknowledged_at=warning.created_at + timedelta(minutes=minutes)
        )
    return [str(warning.pk) for warning in warnings]


def test_the_month(month, grid, viewer):
    card = viewer.api.get(f"/api/v1/grids/{grid.pk}/scorecard/").json()
    assert card["foreseeable"] == {
        "faults": 3,
        "warned": 2,
        "named": 3,
        "right": 1,
        "median_lead_seconds": 21600,
    }
    assert [card[onset]["faults"] for onset in ("developing", "unknown", "sudden", "planned")] == [2, 1, 2, 1]
    assert [one["warning"] for one in card["outcomes"]] == [month[0], month[1], None]
    assert (card["false_count"], card["false_warnings"]) == (2, [month[2], month[4]])
    assert (card["warnings"], card["undecided"], card["faults_set_aside"]) == (7, 1, 1)
    healthy_days = 30 - 2 - 1 - 2 * 0.25  # less the storm, the silence and two run-ups
    assert card["false_per_week"] == pytest.approx(2 / healthy_days * 7)
    assert card["median_seconds_to_acknowledge"] == 240
    page = viewer.client.get(f"/grids/{grid.pk}/scorecard/").text
    assert all(text in page for text in ("2 of 3", "1 of 3", "Warned, naming line L9", "Missed", "4 min"))


def test_a_warning_from_just_before_the_period_still_counts_for_its_fault(month, grid, viewer):
    card = viewer.api.get(f"/api/v1/grids/{grid.pk}/scorecard/?days=24").json()
    assert [one["warning"] for one in card["outcomes"]] == [month[1], None]
    assert card["warnings"] == 5


def test_the_curve_counts_false_warnings_alone(month, grid):
    assert [count for _, count in scorecard.scorecard(grid).false_so_far] == [0, 0, 1, 2, 2, 2]


def test_many_false_warnings_are_all_counted_and_the_latest_named(month, grid, monkeypatch):
    for name, value in ("FALSE_NAMED", 1), ("CURVE_POINTS", 4), ("SPANS_A_QUERY", 2):
        monkeypatch.setattr(scorecard, name, value)
    report = scorecard.scorecard(grid)
    assert [str(report.ids[one]) for one in report.card.false_warnings] == [month[4]]
    assert (report.false_count, [count for _, count in report.false_so_far]) == (2, [0, 2, 2])


def test_a_warning_that_stayed_open_for_days_counts_for_its_fault(month, grid, new_warning):
    start = scorecard.scorecard(grid).start
    long = new_warning(start + 12 * DAY, cleared_at=start + 18 * DAY)
    add_faults(grid, [Fault(start + 17.5 * DAY, Component(Kind.LINE, "L9"))])
    report = scorecard.scorecard(grid)
    assert report.ids[report.card.foreseeable[-1].warning] == long.pk
    assert report.false_count == 2


def test_there_is_no_scorecard_before_matching(grid, viewer):
    assert viewer.api.get(f"/api/v1/grids/{grid.pk}/scorecard/").status_code == 409
    assert viewer.api.get(f"/api/v1/grids/{grid.pk}/scorecard/?days=0").status_code == 400
    assert "first reading that is matched" in viewer.client.get(f"/grids/{grid.pk}/scorecard/").text


def test_a_silence_whose_readings_came_later_was_watched(month, grid, feeder, viewer):
    url = f"/api/v1/grids/{grid.pk}/scorecard/"
    before = viewer.api.get(url).json()["healthy_seconds"]
    store(grid, feeder.live.to_readings())
    assert viewer.api.get(url).json()["healthy_seconds"] == before + DAY.total_seconds()


def test_a_wrong_component_verdict_outranks_the_log(month, grid, admin):
    review.judge(Case.objects.get(pk=month[0]), actor=admin.actor, verdict="wrong_component")
    card = admin.api.get(f"/api/v1/grids/{grid.pk}/scorecard/").json()
    assert (card["foreseeable"]["warned"], card["foreseeable"]["right"]) == (2, 0)
    assert card["outcomes"][0]["warning"] == month[0]


def test_a_warning_that_ended_in_an_outage_is_not_false(month, grid):
    Case.objects.filter(pk=month[2]).update(ended_in_outage=True)
    report = scorecard.scorecard(grid)
    assert (report.false_count, report.undecided) == (1, 2)


def test_an_outage_leaves_undecided_only_warnings_that_no_fault_storm_or_verdict_explains(month, grid):
    Case.objects.update(ended_in_outage=True)
    report = scorecard.scorecard(grid)
    assert (report.false_count, report.undecided) == (1, 2)
    assert [str(report.ids[one]) for one in report.card.false_warnings] == [month[4]]


def test_a_few_hours_give_no_weekly_rate(version, grid, feeder, new_warning, admin):
    start = to_datetime(feeder.history.times[-1])
    Monitor.objects.create(grid=grid, cursor=start + 3 * HOUR)
    review.judge(new_warning(start + HOUR, cleared_at=start + 2 * HOUR), actor=admin.actor, verdict="false")
    report = scorecard.scorecard(grid)
    assert (report.false_count, report.false_per_week) == (1, None)


def test_the_fleets_scorecard_adds_up_the_grids_that_one_sees(month, grid, admin, viewer, outsider, run_jobs):
    def card(person):
        return person.api.get("/api/v1/fleet/scorecard/").json()

    jobs.wake("fleet_figures", utility_id=grid.utility_id)
    run_jobs()
    own = viewer.api.get(f"/api/v1/grids/{grid.pk}/scorecard/").json()
    totals = card(viewer)["totals"]
    assert {name: totals[name] for name in own["foreseeable"]} == own["foreseeable"]
    assert totals["false_per_week"] == pytest.approx(own["false_per_week"])

    create_grid(actor=admin.actor, name="Never matched")
    twin = Score.objects.get(days=90)
    twin.pk = None
    twin.grid = create_grid(actor=admin.actor, name="Twin")
    twin.false_count = 6
    twin.save()
    whole = card(admin)
    assert [row["name"] for row in whole["grids"]] == ["Twin", "Feeder 33"]
    assert (whole["unscored"], whole["totals"]["faults"], whole["totals"]["budget_per_week"]) == (1, 6, 2)
    assert whole["totals"]["false_per_week"] == pytest.approx(4 * own["false_per_week"])
    assert "4 of 6" in admin.client.get("/scorecard/").text
    assert (card(viewer)["totals"], card(outsider)["grids"]) == (totals, [])

    admin.api.post(f"/api/v1/warnings/{month[2]}/verdict/", {"verdict": "prevented"})
    run_jobs()
    assert card(viewer)["totals"]["false_count"] == 1
