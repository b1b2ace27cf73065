from datetime import timedelta
from unittest import mock

import pytest
from django.utils import timezone

from apps.core.errors import Conflict
from apps.events.models import Event
from apps.grids.models import Grid
from apps.grids.services import assets, meters, periods
from apps.grids.services.equipment import equipment
from apps.grids.services.networks import set_network
from apps.history.models import Block
from apps.history.services.assembly import load_history
from gridgene.errors import InputError
from gridgene.formats.registers import Asset
from gridgene.network.model import Component, Kind
from gridgene.warning.matcher import Correction
from tests.support.grids import SPLIT, START

HOUR = timedelta(hours=1)
L1, L2 = Component(Kind.LINE, "L1"), Component(Kind.LINE, "L2")


def announced(prefix):
    return list(
        Event.objects.filter(kind__startswith=prefix).order_by("created_at").values_list("kind", flat=True)
    )


def equipped(grid):
    return equipment(Grid.objects.get(pk=grid.pk))


def test_storm_mode_starts_once_and_ends(grid, operator):
    for _ in range(2):
        operator.client.post(f"/grids/{grid.pk}/storm/")
    [storm] = equipped(grid).periods_at(timezone.now(), "storm")
    url = f"/api/v1/grids/{grid.pk}/periods/{storm.pk}/end/"
    assert [operator.api.post(url).status_code for _ in range(2)] == [200, 409]
    assert not periods.in_force().exists()
    assert announced("period") == ["period.started", "period.ended"]


def test_planned_work_is_announced_when_its_times_come(grid, operator, run_jobs):
    now = timezone.now()
    periods.add_period(
        grid, actor=operator.actor, kind="planned", starts_at=now + HOUR, ends_at=now + 3 * HOUR
    )
    for hours, count in (0.5, 0), (2, 1), (4, 2):
        with mock.patch("django.utils.timezone.now", return_value=now + hours * HOUR):
            run_jobs()
        assert announced("period") == ["period.started", "period.ended"][:count]


def test_a_past_storm_is_no_news_but_keeps_its_faults_out_of_learning(loaded_grid, operator):
    assert load_history(loaded_grid).learnable_faults
    periods.add_period(loaded_grid, actor=operator.actor, kind="storm", starts_at=START, ends_at=SPLIT)
    assert load_history(loaded_grid).learnable_faults == ()
    assert announced("period") == []


def test_a_period_must_end_after_it_starts(grid, operator):
    body = {"kind": "storm", "starts_at": SPLIT, "ends_at": START}
    assert operator.api.post(f"/api/v1/grids/{grid.pk}/periods/", body).status_code == 400


def test_chosen_buses_outlast_a_new_network_and_a_returning_meter_has_its_readings(
    loaded_grid, feeder, curator
):
    url = f"/api/v1/grids/{loaded_grid.pk}/meters/buses/"
    assert curator.api.put(url, {"buses": ["1", "Bus 18"]}).status_code == 204
    set_network(loaded_grid, feeder.network)
    assert load_history(loaded_grid).samples.meters == ("1", "18")
    curator.api.put(url, {"buses": ["1", "6"]})
    assert load_history(Grid.objects.get()).samples.meters == ("1", "6")
    assert curator.api.put(url, {"buses": ["99"]}).json()["errors"][0]["field"] == "buses"


def test_a_meter_is_added_and_moved_but_not_renamed(loaded_grid, curator):
    url = f"/api/v1/grids/{loaded_grid.pk}/meters/"
    meter = curator.api.post(url, {"name": "M1", "bus": "18", "phase": "A"}).json()
    assert curator.api.post(url, {"name": "m1", "bus": "18"}).status_code == 400
    changes = {"bus": "17"}, {"name": "M2"}, {"bus": "99"}, {"ratio": 0}
    assert [curator.api.patch(f"{url}{meter['id']}/", one).status_code for one in changes] == [
        200,
        400,
        400,
        400,
    ]
    assert equipped(loaded_grid).meters[-1].bus == "17"


def test_swaps_reach_matching_in_order_of_time(loaded_grid, operator):
    for meter, at in ("18", SPLIT), ("6", START):
        operator.api.post(f"/api/v1/grids/{loaded_grid.pk}/meter-changes/", {"meter": meter, "at": at})
    assert equipped(loaded_grid).meter_changes == ((START, "6"), (SPLIT, "18"))
    assert announced("meter.") == ["meter.changed"] * 2


def test_either_id_finds_an_asset_and_its_component_follows(loaded_grid, admin):
    def upsert(*entries):
        return assets.upsert_assets(loaded_grid, entries, actor=admin.actor)

    def ids(name):
        return [one["asset_id"] for one in loaded_grid.components.get(name=name).asset_ids]

    assert upsert(Asset("A", "m1", component=L1), Asset("B", "m2", component=L1)) == assets.Upserted(2, 0, 0)
    assert upsert(Asset("", "M1", component=L2), Asset("B", component=L1)) == assets.Upserted(0, 1, 1)
    assert (ids("L1"), ids("L2")) == (["B"], ["A"])
    for entries in [Asset("C"), Asset("A", "m2")], [Asset("C"), Asset("c")], [Asset("C"), Asset("")]:
        with pytest.raises(InputError, match="row 2"):
            upsert(*entries)
    assets.remove_asset(loaded_grid.assets.get(asset_id="B"), actor=admin.actor)
    assert (ids("L1"), loaded_grid.assets.count()) == ([], 1)


def test_a_monitored_grid_is_deleted_with_all_it_has_once_its_name_is_typed(warning, admin, operator):
    grid = warning.grid
    operator.api.post(f"/api/v1/grids/{grid.pk}/network-changes/switching/", {"switches": {"L9": False}})
    assets.upsert_assets(grid, [Asset("A", component=L1)], actor=admin.actor)
    for name, left in ("Feeder", 1), (grid.name, 0):
        admin.client.post(f"/grids/{grid.pk}/delete/", {"confirmation": name})
        assert Grid.objects.count() == left
    assert not Block.objects.exists()
    assert announced("grid.") == ["grid.deleted"]


def test_a_grid_with_a_diagnosis_is_deleted(diagnosis, admin):
    assert admin.api.delete(f"/api/v1/grids/{diagnosis.grid_id}/").status_code == 204
    assert not type(diagnosis).objects.exists()


@pytest.fixture
def customers(grid, curator):
    """A grid with no network, and two customers of one transformer."""
    for name in "m1", "m2":
        body = {
            "name": name,
            "transformer": "T1" if name == "m1" else "t1",
            "phase": "A",
            "nominal_volts": 240,
        }
        assert curator.api.post(f"/api/v1/grids/{grid.pk}/meters/", body).status_code == 201
    return Grid.objects.get(pk=grid.pk)


def test_a_list_of_customers_gives_components_that_faults_and_assets_take(customers, admin):
    assert sorted(map(str, equipped(customers).components)) == ["service m1", "service m2", "transformer T1"]
    form = {"time": "2025-01-01T08:00", "component": "t1", "phase": "A", "onset": "unknown"}
    admin.client.post(f"/grids/{customers.pk}/faults/new/", form)
    assets.upsert_assets(customers, [Asset("TX-7", component=Component(Kind.TRANSFORMER, "T1"))], actor=None)
    [fault] = admin.api.get("/api/v1/faults/").json()["results"]
    assert (fault["component"]["kind"], fault["phase"]) == ("transformer", "A")
    assert fault["component"]["assets"] == [{"asset_id": "TX-7", "mrid": ""}]


@pytest.mark.parametrize(
    ("place", "field"),
    [({}, "bus"), ({"line": "L1", "transformer": "T1"}, "bus"), ({"bus": "18", "line": "L1"}, "line")],
)
def test_a_meter_must_stand_somewhere(grid, feeder, curator, place, field):
    set_network(grid, feeder.network)
    response = curator.api.post(f"/api/v1/grids/{grid.pk}/meters/", {"name": "M"} | place)
    assert response.json()["errors"][0]["field"] == field


def test_a_correction_is_accepted_once_and_not_over_a_later_edit(customers, curator):
    def accept(meter, transformer):
        found = Correction(meter, "T1", transformer, "A", "B", "Its voltage follows another's.")
        return meters.accept_corrections(customers, [found], actor=curator.actor)

    assert [accept("m1", "T2"), accept("m1", "T2")] == [1, 0]
    with pytest.raises(Conflict, match="edited since"):
        accept("m1", "T3")
    assert [(one.transformer, one.phase) for one in equipped(customers).meters] == [("T2", "B"), ("T1", "A")]


def test_the_nominal_volts_follow_a_corrected_ratio(customers, curator):
    url = f"/api/v1/grids/{customers.pk}/meters/{customers.meters.first().pk}/"
    assert curator.api.patch(url, {"ratio": 2}).json()["nominal_volts"] == 120
    assert curator.api.patch(url, {"ratio": 4, "nominal_volts": 100}).json()["nominal_volts"] == 100


def test_an_asset_keeps_what_is_not_mentioned_until_it_is_emptied(grid, admin):
    def send(**entry):
        admin.api.post("/api/v1/assets/", {"grid": grid.pk, "assets": [{"asset_id": "A"} | entry]})
        asset = grid.assets.get()
        return asset.name, str(asset.component), asset.phase

    assert send(name="Span 4", component={"kind": "line", "name": "L1"}, phase="B") == (
        "Span 4",
        "line L1",
        "B",
    )
    assert send(mrid="m1") == ("Span 4", "line L1", "B")
    assets.upsert_assets(grid, [Asset("A")], actor=None)  # as a file gives it
    assert send(component=None) == ("Span 4", "None", "B")


@pytest.mark.parametrize(("text", "count"), [("transformer t1", 2), ("M2", 1), ("service m1", 1), ("T", 0)])
def test_meters_are_found_by_name_or_place(customers, viewer, text, count):
    assert len(viewer.client.get(f"/grids/{customers.pk}/meters/", {"search": text}).context["page"]) == count
