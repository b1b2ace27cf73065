"""SCADA and smart meters on one grid, from the file to the API and back, with a scale that can be mended."""

from datetime import UTC, datetime, timedelta

import pytest

from apps.grids.models import Grid
from apps.grids.services.equipment import equipment
from apps.history.services import summaries
from apps.history.services.faults import read_faults
from apps.jobs import services as jobs
from gridgene.formats import export
from gridgene.readings import TOTALS, Readings

METERS = "meter,bus,line,transformer,phase,nominal_volts\nhead,1,L1,,,7200\nm1,,,T1,A,240\nm2,,,T1,A,240\n"
SCADA = "timestamp,head.A.volts,head.B.volts,head.A.amps,head.A.kw,head.B.kw\n" + "".join(
    f"2025-01-01T00:0{minute}Z,7200,7344,10,70,30\n" for minute in range(3)
)
SMART = "meter,timestamp,volts,kwh,kwh_register\n" + "".join(
    f"m1,2025-01-01T00:{15 * step:02}Z,246,0.5,\nm2,2025-01-01T0{step}:00Z,234,,{12345678 + 3 * step}.25\n"
    for step in range(3)
)


@pytest.fixture
def mixed(grid, upload):
    """No network: a line's meter each minute, a customer's each quarter of an hour, and another's hourly."""
    for kind, text in ("meters", METERS), ("history", SCADA), ("history", SMART):
        assert upload(grid, kind, {"a.csv": text})["state"] == "imported"
    return grid


@pytest.fixture
def fetch(admin):
    return lambda grid, **query: admin.api.get(f"/api/v1/grids/{grid.pk}/readings/", query).json()["results"]


def nominal_volts(grid, meter="2"):
    return grid.meters.get(name=meter).nominal_volts


def volts(hour, value, count=12):
    return "timestamp,bus,volts\n" + "".join(
        f"2025-01-01T{hour:02}:{m:02}Z,2,{value}\n" for m in range(count)
    )


def post_csv(person, grid, text):
    return person.api.post(f"/api/v1/grids/{grid.pk}/readings/", text, content_type="text/csv")


def test_the_api_gives_every_channel_and_the_totals_even_of_one_instant(mixed, fetch):
    first = {row.pop("bus"): row for row in fetch(mixed, end="2025-01-01T00:00:01Z")}
    time = {"timestamp": "2025-01-01T00:00:00Z", "q_mvar": None}
    phases = {"volts_a": 7200, "volts_b": 7344, "amps_a": 10, "kw_a": 70, "kw_b": 30}
    assert first["head"] == pytest.approx(time | phases | {"v_pu": 1.01, "p_mw": 0.1})
    assert first["m1"] == pytest.approx(time | {"volts": 246, "kwh": 0.5, "v_pu": 1.025, "p_mw": -0.002})
    assert first["m2"].pop("kwh_register") == 12345678.25
    assert first["m2"] == pytest.approx(time | {"volts": 234, "v_pu": 0.975, "p_mw": -0.003})


def test_a_posted_channel_is_kept(mixed, fetch, admin):
    reading = {"timestamp": "2025-01-02T00:00Z", "meter": "head", "amps_c": 12.5, "tap_a": -3}
    assert admin.api.post(f"/api/v1/grids/{mixed.pk}/readings/", reading).status_code == 201
    [row] = fetch(mixed, start="2025-01-02T00:00Z")
    assert (row["amps_c"], row["tap_a"], row["v_pu"]) == (12.5, -3, None)


def test_a_download_has_a_removed_meter_and_imports_unchanged_whatever_is_remembered(
    mixed, fetch, admin, upload
):
    admin.api.delete(f"/api/v1/grids/{mixed.pk}/meters/{mixed.meters.get(name='m1').pk}/")
    before = fetch(mixed)
    text = admin.api.get(f"/api/v1/grids/{mixed.pk}/readings/export/").getvalue()
    row = upload(mixed, "history", {"h.csv": text}, loads_positive=True)
    assert (row["report"]["readings_overwritten"], fetch(mixed)) == (9, before)
    assert not mixed.meters.filter(name="m1").exists()
    assert "9 readings," in admin.client.get(f"/grids/{mixed.pk}/data/").text


def test_another_channel_of_the_same_time_overwrites_nothing(mixed, upload):
    row = upload(mixed, "history", {"a.csv": "meter,timestamp,kvarh\nm1,2025-01-01T00:00Z,0.1\n"})
    assert row["report"]["readings_overwritten"] == 0


def test_a_meter_table_downloads_unchanged_and_keeps_the_columns_that_it_lacks(mixed, admin, upload):
    before = equipment(Grid.objects.get()).meters
    upload(mixed, "meters", {"m.csv": admin.client.get(f"/grids/{mixed.pk}/meters/download/").getvalue()})
    upload(mixed, "meters", {"m.csv": "meter,transformer\nM1,T1\n"})
    assert equipment(Grid.objects.get()).meters == before


def test_a_corrected_scale_reaches_stored_readings_and_their_summaries(
    mixed, fetch, admin, run_jobs, monkeypatch
):
    monkeypatch.setattr(summaries, "BLOCK_READINGS", 2)
    monkeypatch.setattr(summaries, "READINGS_TO_A_CELL", 0)
    start = datetime(2025, 1, 1, tzinfo=UTC)

    def charted():
        parts = summaries.outline(
            Grid.objects.get(), start, start + timedelta(hours=3), timedelta(hours=1), ["m1"]
        )
        return set(Readings.join(list(parts)).values_of(TOTALS)[:, 0].round(3).astype(str))

    jobs.wake("summarise", utility_id=mixed.utility_id, grid_id=mixed.pk)
    run_jobs()
    count = mixed.summaries.count()
    assert (count > 0, charted()) == (True, {"1.025"})
    admin.api.patch(
        f"/api/v1/grids/{mixed.pk}/meters/{mixed.meters.get(name='m1').pk}/", {"nominal_volts": 246}
    )
    assert (charted(), fetch(mixed, meter="m1")[0]["v_pu"]) == ({"1.0"}, pytest.approx(1))
    summaries.summarise_where_due(mixed.utility_id)
    run_jobs()
    assert (mixed.summaries.filter(scaling=equipment(Grid.objects.get()).scaling).count(), charted()) == (
        count,
        {"1.0"},
    )


def test_undo_takes_back_a_wrong_scale_though_later_readings_exist(wired, upload, admin, fetch):
    wrong = upload(wired, "history", {"a.csv": volts(0, 12_660)}, nominal_volts=12_000)
    post_csv(admin, wired, volts(1, 12_660))
    assert fetch(wired)[-1]["v_pu"] == pytest.approx(1.055)
    admin.api.post(wrong["url"] + "undo/")
    assert [row["v_pu"] for row in fetch(wired)] == pytest.approx([1] * 12)


def test_scales_are_undone_in_any_order_and_a_persons_stays(wired, upload, admin):
    first, second = (
        upload(wired, "history", {"a.csv": volts(0, 110)}, nominal_volts=one) for one in (100, 120)
    )
    for row, left in (first, 120), (second, None):
        admin.api.post(row["url"] + "undo/")
        assert nominal_volts(wired) == left
    row = upload(wired, "history", {"a.csv": volts(0, 110)}, nominal_volts=100)
    admin.api.patch(
        f"/api/v1/grids/{wired.pk}/meters/{wired.meters.get(name='2').pk}/", {"nominal_volts": 110}
    )
    admin.api.post(row["url"] + "undo/")
    assert nominal_volts(wired) == 110


def test_a_meter_of_a_grid_with_no_network_keeps_one_scale(grid, upload, admin, fetch):
    upload(grid, "history", {"b.csv": volts(0, 7970)})
    upload(grid, "history", {"c.csv": volts(1, 7200)})
    post_csv(admin, grid, volts(2, 4160, count=1))
    expected = [1] * 12 + [7200 / 7970] * 12 + [4160 / 7970]
    assert [row["v_pu"] for row in fetch(grid)] == pytest.approx(expected)
    assert "7970 V" in post_csv(admin, grid, volts(3, 120)).json()["detail"]


@pytest.mark.parametrize(("reading", "options"), [(12_660 / 3**0.5, {}), (110, {"nominal_volts": 110})])
def test_a_live_reading_in_volts_is_scaled_like_the_history(wired, upload, admin, fetch, reading, options):
    upload(wired, "history", {"a.csv": volts(0, reading)}, **options)
    post_csv(admin, wired, volts(1, reading, count=1))
    assert [row["v_pu"] for row in fetch(wired)] == pytest.approx([1] * 13)


def test_a_fault_download_imports_after_the_network_was_corrected(wired, feeder, upload, admin):
    upload(wired, "meters", {"m.csv": METERS})
    upload(wired, "faults", {"f.csv": "timestamp,component,phase\n2025-01-01,L9,\n2025-01-02,T1,A\n"})
    before = read_faults(wired)
    tables = {name: text.replace("L9,", "L90,") for name, text in export.network_csvs(feeder.network).items()}
    upload(wired, "network", tables, corrects=True)
    text = admin.api.get(f"/api/v1/grids/{wired.pk}/faults/export/").getvalue()
    assert upload(wired, "faults", {"f.csv": text})["report"]["rows_merged"] == 2
    assert read_faults(wired) == before
    assert (str(before[1].component), before[1].phase) == ("transformer T1", "A")
