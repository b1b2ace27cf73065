"""SAIDI and SAIFI, against hand calculations by the definitions of IEEE 1366."""

import csv
import io
import math
from datetime import UTC, datetime, timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from apps.grids.services.grids import create_grid, update_grid
from apps.history.services.entries import add_faults, announce_many
from gridgene.faults import Fault, Onset

NOON = datetime(2024, 6, 1, 12, tzinfo=UTC)


def outage(day, minutes, customers, **others):
    start = NOON + timedelta(days=day)
    restored_at = None if minutes is None else start + timedelta(minutes=minutes)
    return Fault(start, restored_at=restored_at, customers=customers, **others)


@pytest.fixture
def report(admin):
    def get(query="year=2024", person=admin):
        return person.api.get(f"/api/v1/fleet/reliability/?{query}").json()

    return get


@pytest.fixture
def north(admin, team):
    return create_grid(actor=admin.actor, name="North", customers_served=1000, teams=[team])


def test_only_sustained_interruptions_count_and_each_step_by_itself(north, admin, report, run_jobs):
    create_grid(actor=admin.actor, name="No outages", customers_served=1000)
    add_faults(north, [outage(0, 90, 100), outage(1, 5, 1000), outage(2, 6, 10, onset=Onset.PLANNED)])
    log = "Time Off,Time On,Device,Customers Affected\n" + "".join(
        f"2024-07-15 10:00,2024-07-15 {restored},CB2,{count}\n"
        for restored, count in [("10:02", 700), ("10:20", 200), ("14:00", 50)]
    )
    body = {"kind": "faults", "files": [SimpleUploadedFile("log.csv", log.encode())]}
    admin.api.post(f"/api/v1/grids/{north.pk}/imports/", body, format="multipart")
    run_jobs()
    assert north.faults.count() == 4
    minutes = 90 * 100 + 6 * 10 + 20 * 200 + 240 * 50
    assert report()["all_days"] == {
        "saidi": minutes / 2000,
        "saifi": 360 / 2000,
        "caidi": minutes / 360,
        "customers_served": 2000,
        "outages": 3,
        "customer_interruptions": 360,
        "customer_minutes": minutes,
    }
    assert report("year=2024&without_planned=true")["all_days"]["customer_interruptions"] == 350


def test_an_outage_belongs_to_the_local_day_on_which_it_began(north, admin, report):
    update_grid(north, actor=admin.actor, time_zone="America/Chicago")
    add_faults(north, [outage(213.625, 600, 100)])  # 2025-01-01 03:00 UTC
    assert [report(f"year={year}")["all_days"]["saidi"] for year in (2024, 2025)] == [60, 0]


def test_a_log_that_counts_no_outage_gives_no_index(north, report):
    add_faults(north, [outage(1, None, 100), outage(2, 60, None)])
    found = report()["all_days"]
    assert (found["saidi"], found["saifi"]) == (None, None)


def test_what_is_missing_is_told_and_never_counted_as_none(north, admin, report):
    assert report()["status"] == 409
    assert "outage log, which is empty" in admin.client.get("/reliability/").text
    uncounted = create_grid(actor=admin.actor, name="Uncounted")
    add_faults(uncounted, [outage(0, 60, 500)])
    add_faults(north, [outage(0, 60, 100), outage(1, None, 100), outage(2, 60, None), outage(3, 1, None)])
    found = report()
    assert (found["all_days"]["saidi"], found["incomplete"], found["feeders_left_out"]) == (6, 2, 1)
    assert [feeder["all_days"]["saidi"] for feeder in found["feeders"]] == [6, None]
    page = admin.client.get("/reliability/?year=2024&ranking=%00").text
    assert all(
        words in page for words in ("1 feeder is left out", "2 outages lack", "log begins on 2024-06-01")
    )
    assert "before this period" in admin.client.get("/reliability/?year=x").text


def test_the_meter_table_counts_the_customers_unless_an_outage_hit_more(grid, admin, report):
    for number in range(4):
        grid.meters.create(name=f"m{number}", transformer="t1" * (number > 0), position=number)
    add_faults(grid, [outage(0, 30, 2)])
    assert report()["all_days"]["saidi"] == 20
    assert "counted from the meter table" in admin.client.get("/reliability/?year=2024").text
    add_faults(grid, [outage(1, 30, 400)])
    assert report()["all_days"]["saidi"] is None


def test_a_major_event_day_lies_beyond_two_and_a_half_betas(north, admin, report, run_jobs, monkeypatch):
    # The logarithms of the daily customer-minutes are ln 100 and ln 10,000, twenty times each.
    beta = math.log(10) * math.sqrt(40 / 39)
    threshold = 1000 * math.exp(2.5 * beta)
    earlier = [outage(-400 - day, 100, 1 if day % 2 else 100) for day in range(40)]
    ignored = [outage(-300, 1, 1000), outage(-6 * 365, 10_000, 1000)]
    just_below = outage(0, math.floor(threshold / 1000), 1000)
    just_above = outage(5, math.ceil(threshold / 1000), 1000)
    add_faults(north, [*earlier, *ignored, just_below, just_above])
    announce_many(north, 44)
    run_jobs()
    later = timezone.now() + timedelta(minutes=1)
    monkeypatch.setattr(timezone, "now", lambda: later)
    run_jobs()
    found = report()
    assert (found["major_days"], found["years_without_threshold"]) == (["2024-06-06"], [])
    assert (found["all_days"]["saifi"], found["ordinary_days"]["saifi"]) == (2, 1)
    assert report("year=2023")["years_without_threshold"] == [2023]


def test_the_worst_feeder_comes_first_and_each_sees_only_their_own(north, admin, viewer, outsider, report):
    south = create_grid(actor=admin.actor, name="=South", customers_served=100)
    add_faults(north, [outage(0, 60, 500)])
    add_faults(south, [outage(0, 60, 100)])
    for ranking, worst in ("saidi", "=South"), ("customer_minutes", "North"):
        assert report(f"year=2024&ranking={ranking}")["feeders"][0]["name"] == worst
    assert report(person=viewer)["all_days"]["saidi"] == 30
    assert report(person=outsider)["status"] == 409
    text = admin.client.get("/reliability.csv?year=2024").getvalue().decode("utf-8-sig")
    rows = [(row["feeder"], float(row["saidi"])) for row in csv.DictReader(io.StringIO(text))]
    assert rows == [("'=South", 60), ("North", 30)]


def test_customers_served_come_from_one_table(north, admin, outsider):
    def post(text, person=admin):
        file = SimpleUploadedFile("customers.csv", text.encode())
        return person.client.post("/reliability/customers/", {"file": file}, follow=True).text

    assert "having no grid here: 1 (Elsewhere)" in post('Circuit,Customers\nNORTH,"1,250"\nElsewhere,7\n')
    assert "not a whole number" in post("feeder,customers served\nNorth,many\n")
    assert "Feeders set: 0" in post("feeder,customers served\nNorth,9\n", outsider)
    north.refresh_from_db()
    assert north.customers_served == 1250
