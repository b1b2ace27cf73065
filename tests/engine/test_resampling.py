from datetime import timedelta

import numpy as np
import pytest

from gridgene import archive, resampling
from gridgene.cataloguing import find_catalogue
from gridgene.errors import InputError
from gridgene.formats.history.shelf import Shelf
from gridgene.readings import MEASURANDS, Channel, Meter, Quantity, Readings, to_datetime, to_instant
from gridgene.resampling import reading_span, resample
from gridgene.samples import Catalogue, Sampling
from gridgene.totals import with_totals

NAN = np.nan
MINUTE = Sampling(timedelta(minutes=1))


def readings(*rows):
    """Rows of (seconds, meter, v, p, q)."""
    meters = tuple(dict.fromkeys(row[1] for row in rows))
    return Readings(
        np.array([round(row[0] * 1e6) for row in rows], "datetime64[us]"),
        np.array([meters.index(row[1]) for row in rows], np.int32),
        np.array([row[2:] for row in rows], np.float32),
        meters,
    )


def snap(given, *meters):
    return resample([given], Catalogue.of_totals(meters, MINUTE))


def test_meters_a_little_apart_share_an_instant():
    samples = snap(readings((59, "a", 1, 2, 3), (61, "b", 4, 5, 6), (180, "a", 7, 8, 9)), "a", "b")
    assert samples.times.astype("datetime64[s]").astype(int).tolist() == [60, 180]
    np.testing.assert_array_equal(samples.totals, [[[1, 2, 3], [4, 5, 6]], [[7, 8, 9], [NAN] * 3]])


def test_the_later_upload_wins_but_a_blank_erases_nothing():
    joined = Readings.join([readings((0, "a", 1, 2, 3)), readings((0, "b", 0, 0, 0), (0, "a", 9, NAN, 7))])
    np.testing.assert_array_equal(snap(joined, "a").totals, [[[9, 2, 7]]])


def test_the_earliest_reading_near_an_instant_counts():
    samples = snap(readings((70, "a", 2, 2, 2), (50, "a", 1, 1, 1), (80, "a", 3, 3, 3)), "a")
    np.testing.assert_array_equal(samples.totals, [[[1, 1, 1]]])


@pytest.mark.parametrize(
    ("step", "offset", "jitter"), [(900, 0, 0), (900, 0, 20), (3600, 1800, 0), (0.5, 0, 0), (60, 2, 0)]
)
def test_sampling_is_found_through_jitter_and_gaps(step, offset, jitter):
    random = np.random.default_rng(0)
    slots = np.sort(random.choice(3000, 2500, replace=False))
    times = slots * step + offset + random.uniform(-jitter, jitter, len(slots))
    found = find_catalogue([readings(*[(time, "a", 1, 0, 0) for time in times])]).sampling
    assert found == Sampling(timedelta(seconds=step), timedelta(seconds=offset))


def test_one_instant_has_no_sampling():
    with pytest.raises(InputError, match="too little history"):
        find_catalogue([readings((0, "a", 1, 0, 0), (0, "b", 1, 0, 0))])


def reported(meter, minutes, **columns):
    """One meter's readings, at these minutes."""
    measurands = tuple(MEASURANDS[name] for name in columns)
    values = np.column_stack([np.broadcast_to(column, len(minutes)) for column in columns.values()])
    times = np.array([round(minute * 60e6) for minute in minutes], "datetime64[us]")
    return Readings(times, np.zeros(len(times), np.int32), values.astype(float), (meter,), measurands)


def sampled(*parts, meters=(), interval=15):
    samples = resample(parts, find_catalogue(parts, meters, timedelta(minutes=interval)))
    channels = samples.catalogue.channels
    found = {f"{one.meter}.{one.measurand}": samples.values[:, at] for at, one in enumerate(channels)}
    return found | {"minutes": samples.times.astype("datetime64[m]").astype(int)}


def assert_values(found, **expected):
    for name, values in expected.items():
        np.testing.assert_allclose(found[name.replace("__", ".")], values, rtol=1e-6)


def test_a_faster_meter_is_averaged_and_a_slower_one_stands_for_its_whole_interval():
    found = sampled(
        reported("fast", range(0, 30, 5), kw=[1, 2, 3, 10, 20, 30]),
        reported("own", [0, 15, 30], kwh=[1, 2, 3]),
        reported("slow", [0, 60], kwh=[4, 6]),
    )
    assert_values(
        found,
        minutes=range(0, 120, 15),
        fast__p_mw=[0.002, 0.02, *[NAN] * 6],
        own__p_mw=[-0.004, -0.008, -0.012, *[NAN] * 5],
        slow__p_mw=[-0.004] * 4 + [-0.006] * 4,
    )


def test_energy_is_a_load_except_into_a_line():
    parts = reported("home", [0, 15], kwh=1, kvarh=0.5), reported("head", [0, 15], kwh=1)
    found = sampled(*parts, meters=[Meter("head", "1", line="L1")])
    assert_values(found, home__p_mw=-0.004, home__q_mvar=-0.002, head__p_mw=0.004)


def test_energy_goes_by_its_own_interval_where_volts_come_more_often():
    found = sampled(reported("m", range(0, 45, 5), volts=240, kwh=[1, NAN, NAN] * 3))
    assert_values({"p": found["m.p_mw"][:3]}, p=-0.004)


def test_a_register_gives_no_power_over_a_gap_or_a_rollover():
    totals = [99_997, 99_998, 99_999.5, 0.5, 1, 5, 5.25]
    found = sampled(reported("m", [0, 15, 30, 45, 60, 120, 135], kwh_register=totals))
    assert_values(found, minutes=[0, 15, 45, 120], m__p_mw=[-0.004, -0.006, -0.002, -0.001])


def test_volts_are_scaled_by_the_nominal_voltage_to_earth_or_between_phases():
    part = reported("m", [0, 15], volts_a=2424, volts_bc=2400 * 3**0.5, volts_ll=2376 * 3**0.5, amps_a=7)
    found = sampled(part, meters=[Meter("m", "1", nominal_volts=2400)])
    assert_values(found, m__v_pu_a=1.01, m__v_pu_bc=1, m__v_pu=0.99, m__amps_a=7)


def test_a_meter_with_no_nominal_voltage_is_scaled_by_its_median():
    assert_values(sampled(reported("m", [0, 15, 30], volts=[198, 200, 204])), m__v_pu=[0.99, 1, 1.02])


def test_a_power_that_is_reported_counts_before_one_from_energy():
    assert_values(sampled(reported("m", [0, 15], kwh=1, kw=[-5, NAN])), m__p_mw=[-0.005, -0.004])


def test_a_catalogue_of_totals_takes_them_from_phases_and_needs_every_phase():
    part = reported("m", [0, 1], v_pu_a=1, v_pu_b=1.02, kw_a=[10, NAN], kw_b=20)
    np.testing.assert_allclose(snap(part, "m").totals[:, 0], [[1.01, 0.03, NAN], [1.01, NAN, NAN]], rtol=1e-6)


def test_a_long_history_is_resampled_in_windows_to_the_same_samples(monkeypatch, tmp_path):
    random = np.random.default_rng(0)
    quarters = np.arange(400) * 15
    parts = [
        reported("late", quarters + random.uniform(-2, 2, 400), kw=random.random(400)),
        reported("fast", np.arange(1200) * 5, kw=random.random(1200)),
        reported("slow", quarters[::4], kwh_register=np.cumsum(random.random(100))),
        reported("own", quarters, kwh=random.random(400)),
        reported("own", quarters[::3], kwh=random.random(134)),
    ]
    catalogue = find_catalogue(parts, interval=timedelta(minutes=15))
    whole = resample(parts, catalogue)
    monkeypatch.setattr(resampling, "WINDOW_READINGS", 100)
    monkeypatch.setattr(resampling, "_MARK_STRIDE", 7)
    with (tmp_path / "shelf").open("w+b") as file:
        windowed = resample(Shelf(parts, file), catalogue)
    np.testing.assert_array_equal(windowed.times, whole.times)
    np.testing.assert_array_equal(windowed.values, whole.values)


def test_totals_are_added_to_readings_and_what_was_reported_stays():
    part = reported("m", [0, 15], volts_a=240, volts_b=[244.8, NAN], kwh_register=[10, 11], q_mvar=0.5)
    full = with_totals(part, [Meter("m", nominal_volts=240)])
    assert list(map(str, full.measurands)) == ["v_pu", "p_mw", "q_mvar", "volts_a", "volts_b", "kwh_register"]
    expected = [[1.01, -0.004, 0.5, 240, 244.8, 10], [NAN, NAN, 0.5, 240, NAN, 11]]
    np.testing.assert_allclose(full.values, expected, rtol=1e-6)


def test_the_totals_of_one_reading_need_its_meters_interval_and_phases():
    part = reported("m", [0], kwh=1, kvar_a=2)
    np.testing.assert_allclose(with_totals(part).values[0, 1:3], [NAN, 0.002])
    known = {"intervals": {"m": timedelta(minutes=30)}, "channels": [Channel("m", Quantity.KVAR, "B")]}
    np.testing.assert_allclose(with_totals(part, **known).values[0, 1:3], [-0.002, NAN])


def steady_two_kw(hours, quarters):
    """Of a meter that reports hourly and then every quarter of an hour, in parts, with a gap in each."""
    hourly = np.delete(np.arange(hours) * 60, 20)
    finer = hours * 60 + np.delete(np.arange(quarters) * 15, 40)
    return [reported("m", hourly, kwh=2), reported("m", finer, kwh=0.5)]


@pytest.mark.parametrize(("hours", "quarters"), [(48, 3000), (3000, 96), (100, 400)])
@pytest.mark.parametrize("order", [1, -1], ids=["in order", "older last"])
def test_a_meter_that_changed_its_interval_shows_the_same_power_before_and_after(hours, quarters, order):
    parts = steady_two_kw(hours, quarters)[::order]
    catalogue = archive.unpack(archive.pack(find_catalogue(parts)), Catalogue)
    samples = resample(parts, catalogue)
    assert len(samples) >= hours + quarters // 4 - 2
    np.testing.assert_allclose(samples.values, -0.002, rtol=1e-6)


def test_the_totals_of_a_meter_that_changed_its_interval_keep_the_energies_as_reported():
    hourly, finer = steady_two_kw(48, 96)
    for part in (hourly, Readings.join([hourly, finer])):
        full = with_totals(part, intervals={"m": timedelta(minutes=15)})
        np.testing.assert_allclose(full.values[:, 1], -0.002, rtol=1e-6)
        np.testing.assert_array_equal(full.values[:, 3], part.values[:, 0])


def test_gaps_are_no_change_of_interval():
    minutes = np.flatnonzero(np.random.default_rng(0).random(4000) < 0.6) * 15
    parts = [reported("m", minutes, kwh=0.5)]
    np.testing.assert_allclose(resample(parts, find_catalogue(parts)).values, -0.002, rtol=1e-6)
    np.testing.assert_allclose(with_totals(parts[0]).values[:, 1], -0.002, rtol=1e-6)


@pytest.mark.parametrize("grid_minutes", [15, 60])
def test_a_meter_that_reports_more_often_than_in_training_shows_the_same_power(grid_minutes):
    hourly, finer = steady_two_kw(48, 96)
    catalogue = find_catalogue([hourly], interval=timedelta(minutes=grid_minutes))
    np.testing.assert_allclose(resample([hourly, finer], catalogue).values, -0.002, rtol=1e-6)


def two_kw_at(*stretches):
    """A steady load, reported at each (minutes between readings, count of readings) in turn."""
    lengths = np.concatenate([np.full(count, minutes) for minutes, count in stretches])
    return reported("m", np.cumsum(lengths) - lengths, kwh=2 * lengths / 60)


@pytest.mark.parametrize(("old", "new"), [(15, 60), (15, 30), (5, 60), (30, 60)])
def test_the_energies_of_a_meter_that_reports_less_often_than_in_training_are_missing(old, new):
    part = two_kw_at((old, 48), (new, 30), (old, 48))
    samples = resample([part], find_catalogue([part[:48]]))
    np.testing.assert_allclose(samples.values, -0.002, rtol=1e-6)
    np.testing.assert_array_equal(samples.times, np.delete(part.times, np.s_[48:78]))


@pytest.mark.parametrize("trained", [48, 96, 200])
def test_a_meter_that_changes_its_interval_again_shows_no_wrong_power(trained):
    part = two_kw_at((60, 48), (15, 200), (5, 90), (15, 40), (60, 20))
    samples = resample([part], find_catalogue([part[:trained]]))
    np.testing.assert_allclose(samples.values, -0.002, rtol=1e-6)
    assert len(samples) > 100


def test_a_stray_energy_does_not_multiply_its_neighbours():
    hourly = two_kw_at((60, 48))
    samples = resample([hourly, reported("m", [615], kwh=2)], find_catalogue([hourly]))
    assert set(samples.values[:, 0]) == {np.float32(-0.002)}


def test_an_energy_between_gaps_is_missing_and_one_beside_a_single_gap_counts():
    minutes = [0, 15, 45, 60, 300, 600, 615]
    samples = resample([reported("m", minutes, kwh=0.5)], find_catalogue([two_kw_at((15, 48))]))
    assert samples.times.astype("datetime64[m]").astype(int).tolist() == [0, 15, 45, 60, 600, 615]


@pytest.mark.parametrize("grid_minutes", [15, 60])
def test_the_span_of_an_instant_holds_all_the_readings_that_bear_on_it(grid_minutes):
    random = np.random.default_rng(0)
    for first in 15, 60:
        part = two_kw_at((first, 30), (15, 60), (60, 20), (5, 60), (30, 20))
        catalogue = find_catalogue([part[:30]], interval=timedelta(minutes=grid_minutes))
        part = part[random.random(len(part)) < 0.8]
        part.values[:] = random.random(part.values.shape)
        whole = resample([part], catalogue)
        for time, row in zip(whole.times, whole.values, strict=True):
            start, end = map(to_instant, reading_span(catalogue, to_datetime(time), to_datetime(time)))
            near = resample([part[(part.times >= start) & (part.times < end)]], catalogue)
            np.testing.assert_allclose(near.values[near.times == time], [row], rtol=1e-6)


def test_the_totals_find_a_short_stretch_of_another_interval_in_a_long_history():
    part = two_kw_at((15, 1500), (60, 24), (15, 1500))
    np.testing.assert_allclose(with_totals(part).values[:, 1], -0.002, rtol=1e-6)


def test_a_catalogue_stored_before_it_had_interval_changes_opens():
    catalogue = find_catalogue([two_kw_at((15, 48))])
    plain = archive.to_plain(catalogue)
    del plain["interval_changes"]
    assert archive.from_plain(plain, Catalogue) == catalogue


@pytest.mark.parametrize(("kwh", "p_mw"), [(0.6, -0.0024), (0, 0), (2, NAN), (0.125, NAN)])
def test_a_jump_in_the_newest_energy_waits_for_the_reading_that_ends_its_interval(kwh, p_mw):
    part = reported("m", [0, 15, 30, 45], volts=240, kwh=[0.5, 0.5, kwh, 0.5])
    np.testing.assert_allclose(sampled(part[:3])["m.p_mw"][2], p_mw, rtol=1e-6)
    np.testing.assert_allclose(sampled(part)["m.p_mw"][2], -0.004 * kwh, rtol=1e-6)


def test_training_again_after_a_day_at_a_longer_interval_gives_the_power_back():
    part = two_kw_at((15, 2000), (60, 48))
    samples = resample([part], find_catalogue([part[:2024]]))
    np.testing.assert_array_equal(samples.times, part.times)
    np.testing.assert_allclose(samples.values, -0.002, rtol=1e-6)
