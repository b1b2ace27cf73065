from dataclasses import replace
from datetime import UTC, datetime

import pytest

from apps.events.models import Event
from apps.grids.services.assets import upsert_assets
from apps.grids.services.grids import create_grid
from apps.grids.services.networks import set_network
from apps.history.services.faults import read_faults
from apps.history.services.proposals import propose
from gridgene.formats.registers import Asset
from gridgene.network.model import Component, Device, Kind

L9 = {"kind": "line", "name": "L9"}
LOG = """Outage Start,Circuit,Cause,Customers Affected,Device ID
13/01/2025 08:00,feeder 33,Tree contact,120,FU-77
02/03/2025 09:00,Feeder 33,Equipment failure,8,cb6
02/03/2025 09:00,F12,TREE CONTACT,40,
02/03/2025 09:00,F12,TREE CONTACT,7,
04/03/2025 10:00,Harbour,Planned work,300,
"""


def log(*rows):
    return {"log.csv": "timestamp,component,cause,restored_at\n" + "\n".join(rows)}


def kinds():
    return list(
        Event.objects.filter(kind__startswith="fault").order_by("created_at").values_list("kind", flat=True)
    )


@pytest.fixture
def north(admin):
    return create_grid(actor=admin.actor, name="North", time_zone="Europe/Berlin")


def test_a_fault_is_logged_once_corrected_and_removed_with_an_event_each(wired, operator):
    body = {"grid": wired.pk, "time": "2025-01-01T08:00Z", "component": L9, "cause": "joint"}
    first, again = (operator.api.post("/api/v1/faults/", body).json() for _ in range(2))
    assert first == again
    url = f"/api/v1/faults/{first['id']}/"
    corrected = operator.api.patch(url, {"component": {"kind": "bus", "name": "9"}, "cause": ""}).json()
    assert (corrected["component"]["name"], corrected["cause"], corrected["time"]) == ("9", "", first["time"])
    assert operator.api.delete(url).status_code == 204
    assert kinds() == ["fault.logged", "fault.corrected", "fault.removed"]


@pytest.mark.parametrize(
    "change",
    [
        {"component": {"kind": "line", "name": "L99"}},
        {"component": {"kind": "line"}},
        {"restored_at": "2024-01-01T00:00Z"},
        {"time": "2099-01-01T00:00Z"},
        {"restored_at": "9999-12-31T23:00Z"},
        {"customers": 2**31},
    ],
)
def test_a_bad_correction_names_its_field(wired, operator, change):
    fault = operator.api.post("/api/v1/faults/", {"grid": wired.pk, "time": "2025-01-01T08:00Z"}).json()
    response = operator.api.patch(f"/api/v1/faults/{fault['id']}/", change)
    assert (response.status_code, response.json()["errors"][0]["field"]) == (400, next(iter(change)))


def test_undo_keeps_what_another_log_or_a_person_has_and_takes_back_what_it_added(wired, upload, admin):
    first = upload(wired, "faults", log("2025-01-01,L1,a,", "2025-01-02,L2,b,", "2025-01-03,L3,c,"))
    second = upload(wired, "faults", log("2025-01-01,L1,,2025-01-05"))
    assert (second["report"]["rows_kept"], second["report"]["rows_merged"]) == (0, 1)
    assert (read_faults(wired)[0].cause, read_faults(wired)[0].restored_at.day) == ("a", 5)
    admin.api.patch(f"/api/v1/faults/{wired.faults.get(cause='b').pk}/", {"customers": 3})
    admin.api.post(first["url"] + "undo/")
    assert [(f.component.name, f.cause, f.customers) for f in read_faults(wired)] == [
        ("L1", "", None),
        ("L2", "b", 3),
    ]
    admin.api.post(second["url"] + "undo/")
    assert [fault.component.name for fault in read_faults(wired)] == ["L2"]


def test_a_resent_log_neither_repeats_nor_overwrites_a_corrected_fault(wired, upload, admin):
    upload(wired, "faults", log("2025-01-01,L1,a,"))
    admin.api.patch(
        f"/api/v1/faults/{wired.faults.get().pk}/", {"component": L9, "time": "2025-01-01T00:10Z"}
    )
    upload(wired, "faults", log("2025-01-01,L1,b,"))
    assert [(f.component.name, f.time.minute, f.cause) for f in read_faults(wired)] == [("L9", 10, "b")]


def test_a_downloaded_log_imports_again_unchanged(wired, north, upload, admin):
    body = {"grid": wired.pk, "time": "2025-01-01T08:00:00.25Z", "component": L9, "onset": "sudden"}
    admin.api.post(
        "/api/v1/faults/", body | {"cause": '=HYPERLINK("x"), Bäume', "customers": 0, "device": "007"}
    )
    text = admin.api.get(f"/api/v1/grids/{wired.pk}/faults/export/", HTTP_ACCEPT="text/csv").getvalue()
    assert b"'=HYPERLINK" in text
    upload(north, "faults", {"f.csv": text})
    assert read_faults(north) == read_faults(wired) != ()


def test_a_utilitys_log_is_split_by_feeder_in_each_grids_zone(wired, north, upload):
    row = upload(None, "faults", {"log.csv": LOG}, feeders={"f12": "North"})
    assert row["report"]["refusals"] == {"feeder 'Harbour' has no grid here": 1}
    assert [(f.time.day, f.customers) for f in read_faults(wired)] == [(13, 120), (2, 8)]
    # The order of day and month shows only in another feeder's row.
    assert [f.time for f in read_faults(north)] == [datetime(2025, 3, 2, 8, tzinfo=UTC)] * 2
    assert upload(None, "faults", {"log.csv": LOG})["report"]["rows_merged"] == 4


def test_a_utilitys_log_reaches_only_the_uploaders_grids_and_no_other_team_sees_it(
    wired, north, upload, curator, other_team, admin
):
    row = upload(None, "faults", {"log.csv": LOG.replace("F12", "North")}, person=curator)
    assert (wired.faults.count(), north.faults.count()) == (2, 0)
    assert [one.api.get(row["url"]).status_code for one in (admin, other_team)] == [200, 404]
    refused = upload(None, "faults", {"log.csv": LOG}, person=curator, feeders={"F12": str(north.pk)})
    assert (refused["state"], north.faults.count()) == ("failed", 0)


def test_a_grid_takes_its_own_feeder_from_a_wider_log_or_asks(wired, north, upload):
    upload(wired, "faults", {"log.csv": LOG})
    assert wired.faults.count() == 2
    asked = upload(north, "faults", {"log.csv": LOG})["preview"]
    assert (asked["question"]["field"], len(asked["feeders"])) == ("feeders", 4)


def test_a_cause_is_mapped_once_for_past_and_later_faults_but_not_over_a_stated_onset(
    wired, north, upload, admin, curator
):
    upload(None, "faults", {"log.csv": LOG}, feeders={"F12": "North"})
    commonest = admin.api.get("/api/v1/causes/").json()["results"][0]
    assert commonest == {"cause": "TREE CONTACT", "faults": 3, "onset": "unknown", "suggested": "sudden"}
    fault = {"grid": wired.pk, "cause": "tree  contact"}
    admin.api.post("/api/v1/faults/", fault | {"time": "2025-05-01T00:00Z", "onset": "developing"})
    mapping = {"causes": [{"cause": "Tree contact", "onset": "sudden"}]}
    assert curator.api.post("/api/v1/causes/", mapping).status_code == 409  # North is not theirs.
    assert admin.api.post("/api/v1/causes/", mapping).json() == {"faults": 3}
    admin.api.post("/api/v1/faults/", fault | {"time": "2025-06-01T00:00Z"})
    assert [fault.onset for fault in read_faults(wired)] == ["sudden", "unknown", "developing", "sudden"]


def test_components_are_proposed_from_device_ids_and_set_only_when_confirmed(wired, upload, admin):
    upsert_assets(wired, [Asset("FU 77", component=Component(Kind.LINE, "L9"))], actor=admin.actor)
    row = upload(wired, "faults", {"log.csv": LOG})
    url = f"/api/v1/grids/{wired.pk}/faults/proposals/"
    proposed = {one["device"]: one["component"] for one in admin.api.get(url).json()["results"]}
    assert proposed == {"FU-77": L9, "cb6": {"kind": "breaker", "name": "CB6"}}
    assert admin.api.post(url, {"devices": ["FU-77"]}).json() == {"faults": 1}
    again = upload(wired, "faults", {"log.csv": LOG})
    assert [fault.component for fault in read_faults(wired)] == [Component(Kind.LINE, "L9"), None]
    for one in (row, again):
        admin.api.post(one["url"] + "undo/")
    assert read_faults(wired) == ()


def test_a_fuse_of_any_of_the_grids_models_proposes_its_line(grid, feeder, upload):
    set_network(grid, replace(feeder.network, devices=(Device("fuse", "fu77", "L9"),)))
    set_network(grid, feeder.network)
    upload(grid, "faults", {"log.csv": LOG})
    assert {one.device: str(one.component) for one in propose(grid)}["FU-77"] == "line L9"


def test_a_person_may_log_a_new_fault_where_a_corrected_one_first_stood(wired, operator):
    body = {"grid": wired.pk, "time": "2025-01-01T08:00Z", "component": L9}
    first = operator.api.post("/api/v1/faults/", body).json()
    operator.api.patch(f"/api/v1/faults/{first['id']}/", {"time": "2025-01-02T08:00Z"})
    operator.api.post("/api/v1/faults/", body)
    assert [fault.time.day for fault in read_faults(wired)] == [1, 2]
