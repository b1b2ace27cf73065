from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from gridgene.errors import InputError
from gridgene.faults import Defect
from gridgene.network.model import Component, Kind
from gridgene.readings import Measurand, Quantity, to_instant
from gridgene.simulation import suburb
from gridgene.simulation.customers import metered_feeder
from gridgene.simulation.defects import random_failures
from gridgene.simulation.failures import Failure
from gridgene.simulation.unbalanced import simulate_feeder

START, QUARTER, DAY = datetime(2025, 1, 6, tzinfo=UTC), timedelta(minutes=15), timedelta(days=1)
ONSET, FAILED, MENDED, END = (START + days * DAY for days in (1, 3, 3.25, 4))
BEFORE, DURING, LAST, OUT, AFTER = (
    slice(96),
    slice(96, 288),
    slice(284, 288),
    slice(288, 312),
    slice(312, None),
)


def run_with(*failures, end=END):
    return simulate_feeder(suburb.feeder(), START, end, failures=failures)


def failure(kind, name, **more):
    return Failure(Component(kind, name), ONSET, FAILED, MENDED, **more)


def series(run, meter, quantity, phase=""):
    readings = run.scada if phase else run.smart_meters
    own = readings[readings.meter_index == readings.meters.index(meter)]
    values = np.full((END - START) // QUARTER, np.nan)
    rows = (own.times - to_instant(START)) // np.timedelta64(QUARTER)
    values[rows] = own.values_of((Measurand(Quantity(quantity), phase),))[:, 0]
    return values


@pytest.fixture(scope="module")
def healthy():
    return run_with()


def change(run, healthy, *channel):
    return series(run, *channel) - series(healthy, *channel)


def test_a_healthy_feeder_is_within_its_limits_and_its_head_supplies_the_customers_and_the_losses(healthy):
    meters = suburb.feeder().customers
    volts = np.array([series(healthy, meter.name, "volts") for meter in meters])
    assert np.nanmin(volts) > 0.95 * 240 and np.nanmax(volts) < 1.05 * 240
    for phase in "ABC":
        drawn = sum(np.nanmean(series(healthy, m.name, "kwh")) * 4 for m in meters if m.phase == phase)
        assert 1 < np.nanmean(series(healthy, "head", "kw", phase)) / drawn < 1.06
    assert abs(np.diff(healthy.taps, axis=0)).any(axis=0).all()
    assert np.nanmin(np.diff(series(healthy, "R2", "kvar", "B"))) < -40  # A capacitor closes.
    assert 0 < np.isfinite(healthy.smart_meters.values[:, 2]).mean() < 0.5  # Only businesses give kvarh.


def test_shorted_turns_raise_that_transformers_customers_and_then_cut_them_off(healthy):
    run = run_with(failure(Kind.TRANSFORMER, "t2", severity=0.5))
    rise = change(run, healthy, "m4", "volts") / series(healthy, "m4", "volts")
    assert np.nanmedian(rise[DURING]) == pytest.approx(0.02, abs=0.001)
    assert np.nanmedian(abs(rise[BEFORE])) == np.nanmedian(abs(rise[AFTER])) == 0
    assert np.isnan(rise[OUT]).all()
    assert np.nanmedian(abs(change(run, healthy, "m1", "volts"))) == 0
    assert [(fault.component.name, fault.phase) for fault in run.faults] == [("t2", "A")]


def test_a_bad_service_connection_drops_one_customer_in_step_with_its_current(healthy):
    run = run_with(failure(Kind.SERVICE, "m1"))
    peak_va = abs(suburb.feeder().network.circuit.loads.power[0])
    expected = -0.03 * 240 * series(run, "m1", "kwh") * 4000 / peak_va
    assert change(run, healthy, "m1", "volts")[LAST] == pytest.approx(expected[LAST], rel=0.06, abs=0.1)
    assert np.nanmax(abs(change(run, healthy, "m2", "volts")[LAST])) < 0.15


def test_a_blown_fuse_takes_one_phases_kvar(healthy):
    run = run_with(failure(Kind.CAPACITOR, "C1", phase="B"))
    lost = [np.nanmedian(change(run, healthy, "head", "kvar", phase)[DURING]) for phase in "ABC"]
    assert lost == pytest.approx([0, 30, 0], abs=2)


def test_a_stuck_regulator_keeps_its_tap(healthy):
    taps = run_with(failure(Kind.REGULATOR, "RegB")).taps[DURING]
    assert np.ptp(taps[:, 1]) == 0 < np.ptp(healthy.taps[DURING, 1])


def test_a_leak_draws_its_amperes_and_its_line_then_opens(healthy):
    run = run_with(failure(Kind.LINE, "L4", defect=Defect.LEAKAGE, phase="C"))
    assert change(run, healthy, "R1", "kw", "C")[LAST] == pytest.approx(3 * 2.4, rel=0.1)
    assert np.nanmax(series(run, "R2", "volts", "A")[OUT]) == 0
    assert np.isnan(series(run, "m72", "volts")[OUT]).all()


def test_a_bad_contact_drops_one_phase_beyond_it(healthy):
    run = run_with(failure(Kind.LINE, "L2", defect=Defect.BAD_CONTACT, phase="A"))
    drops = [-np.nanmean(change(run, healthy, "R1", "volts", phase)[LAST]) for phase in "ABC"]
    assert 5 < drops[0] < 25
    assert drops[1:] == pytest.approx([0, 0], abs=1)


def test_a_later_end_changes_no_earlier_reading(healthy):
    longer = run_with(end=START + 9 * DAY).smart_meters
    np.testing.assert_array_equal(longer.values[: len(healthy.smart_meters)], healthy.smart_meters.values)


def test_random_failures_cover_the_six_defects():
    failures = random_failures(suburb.feeder(), START, START + 300 * DAY, QUARTER)
    assert len({one.cause for one in failures if one.onset}) == 6


@pytest.mark.parametrize(
    ("wrong", "message"),
    [(failure(Kind.LINE, "L99"), "not a live component"), (failure(Kind.LINE, "L11", phase="B"), "no phase")],
)
def test_a_failure_that_the_feeder_cannot_have_is_refused(wrong, message):
    with pytest.raises(InputError, match=message):
        run_with(wrong)


def test_a_model_keeps_its_own_centre_tapped_transformers_and_gains_those_it_lacks():
    feeder = metered_feeder("""New Circuit.a bus1=s basekv=12.47
    New Line.Main bus1=s bus2=m1 length=1
    New Transformer.T1 phases=1 windings=3 buses=[m1.2 x.1.0 x.0.2] kvs=[7.2 0.12 0.12] kvas=[25 25 25]
    ~ xhl=2 xht=2 xlt=1
    New Load.House phases=1 bus1=x.1.2 kv=0.24 kw=5
    New Load.Farm phases=1 bus1=m1.1.3 conn=delta kv=12.47 kw=20""")
    listed = [(meter.name, meter.transformer, meter.phase) for meter in feeder.customers]
    assert listed == [("House", "T1", "B"), ("xm1", "xt1", "AC"), ("xm2", "xt1", "AC")]
    run = simulate_feeder(feeder, START, END, failures=[failure(Kind.TRANSFORMER, "T1")])
    volts = series(run, "House", "volts")
    assert np.nanmean(volts[DURING]) / np.nanmean(volts[BEFORE]) == pytest.approx(1.04, abs=0.01)
    assert np.nanmean(series(run, "xm1", "volts")) == pytest.approx(238, abs=3)
