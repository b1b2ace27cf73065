from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridgene.diagnosis.channels import VoltageChoice
from gridgene.diagnosis.recordings.measuring import measure_event
from gridgene.errors import InputError
from gridgene.formats.comtrade import AnalogChannel
from tests.engine.diagnosis.synthetic_records import DEAD, HEALTHY, RMS_VOLTS, START, faulted, make_record

FAULT = faulted("CAG", 2)


def tripped(during=FAULT, cycles=5, **options):
    return make_record((4.3, HEALTHY), (cycles, during), (4, DEAD), **options)


def measure(record, choice=None):
    return measure_event({"m": record}, {"m": choice} if choice else None).measurements


@pytest.mark.parametrize("rate", [800, 1920, 4096, 25_000])
@pytest.mark.parametrize("hz", [47.5, 50, 50.13, 59.7, 61.5])
def test_phasors_and_the_phase_jump_survive_off_nominal_frequency_and_a_decaying_offset(hz, rate):
    measured = measure(tripped(hz=hz, rate=rate, offset=0.2, noise=0))
    np.testing.assert_allclose(measured.before[0], HEALTHY, atol=3e-4)
    np.testing.assert_allclose(measured.during[0], FAULT, atol=1e-3)


@pytest.mark.parametrize("after", [DEAD, HEALTHY], ids=["trip", "fuse"])
@pytest.mark.parametrize("cycles", [1.2, 1.5, 2, 2.6, 3.1])
def test_the_window_stays_inside_a_short_fault(cycles, after):
    event = measure_event({"m": make_record((4.3, HEALTHY), (cycles, FAULT), (4, after))})
    windows = event.windows["m"]
    assert windows.onset_s == pytest.approx(4.3 / 50, abs=0.001)
    assert windows.before.end_s < 4.3 / 50 <= windows.during.start_s + 1e-4
    assert windows.during.end_s <= (4.3 + cycles) / 50 + 5e-4
    np.testing.assert_allclose(event.measurements.during[0], FAULT, atol=0.005)


def test_a_fault_that_a_fuse_clears_within_a_cycle_is_measured_at_its_full_depth():
    measured = measure(make_record((4.3, HEALTHY), (0.6, FAULT), (4, HEALTHY)))
    np.testing.assert_allclose(measured.during[0], FAULT, atol=0.01)


@pytest.mark.parametrize("clock_error_s", [0, 0.002, 7, -3600])
def test_a_meter_that_sees_only_the_breaker_is_measured_during_the_fault(clock_error_s):
    faint = HEALTHY + 0.002 * (FAULT - HEALTHY)
    start = START + timedelta(seconds=clock_error_s)
    event = measure_event({"near": tripped(), "far": tripped(faint, late_s=0.023, start=start, seed=1)})
    assert event.windows["far"].onset_s == pytest.approx(4.3 / 50 - 0.023, abs=0.003)
    np.testing.assert_allclose(event.measurements.during, [FAULT, faint], atol=0.002)


def test_an_evolving_fault_is_measured_in_its_first_stage_at_every_meter():
    def seen(share):
        first, second = (HEALTHY + share * (faulted(kind) - HEALTHY) for kind in ("AG", "ABG"))
        return first, make_record((4, HEALTHY), (2.2, first), (5, second))

    (near, near_record), (far, far_record) = seen(1), seen(0.03)
    measured = measure_event({"far": far_record, "near": near_record}).measurements
    np.testing.assert_allclose(measured.during, [far, near], atol=0.002)


def test_a_switching_step_before_the_fault_is_not_its_onset():
    record = make_record((4, HEALTHY), (5, 0.99 * HEALTHY), (5, 0.99 * FAULT), (3, DEAD))
    np.testing.assert_allclose(measure(record).during[0], FAULT, atol=0.002)


def test_records_with_no_disturbance_show_no_change():
    event = measure_event(
        {"a": make_record((12, HEALTHY), hz=49.8), "b": make_record((9, HEALTHY), hz=49.8, seed=1)}
    )
    assert [windows.onset_s for windows in event.windows.values()] == [None, None]
    np.testing.assert_allclose(event.measurements.during, event.measurements.before, atol=0.002)


def test_harmonics_are_measured_by_order():
    record = tripped(hz=50.2)
    record.analog[:, 1] += 0.04 * RMS_VOLTS * np.sqrt(2) * np.sin(2 * np.pi * 5 * 50.2 * record.times_s)
    expected = np.zeros((3, 6))
    expected[1, 3] = 0.04
    np.testing.assert_allclose(measure(record).harmonics[0], expected, atol=0.001)


def test_skew_between_channels_is_taken_out():
    record, later = tripped(noise=0), tripped(noise=0, late_s=1e-4)
    values = np.column_stack([record.analog[:800, :2], later.analog[:800, 2]])
    channels = (*record.channels[:2], AnalogChannel("VC", "V", skew_s=1e-4))
    measured = measure(replace(record, channels=channels, analog=values, times_s=record.times_s[:800]))
    np.testing.assert_allclose(measured.before[0], HEALTHY, atol=2e-4)


def test_a_single_phase_meter_leaves_the_other_phases_blank():
    during = measure(tripped(), VoltageChoice(("VC",), ("C",))).during[0]
    np.testing.assert_allclose(during, [np.nan, np.nan, FAULT[2]], atol=0.002)


def test_line_to_line_voltages_lack_only_the_zero_sequence():
    record = tripped()
    channels = tuple(AnalogChannel(name, "kV") for name in ("U12", "U23", "U31"))
    measured = measure(
        replace(record, channels=channels, analog=(record.analog - record.analog[:, [1, 2, 0]]) / 1e3)
    )
    assert measured.line_to_line == ("m",)
    np.testing.assert_allclose(measured.during[0], FAULT - FAULT.mean(), atol=0.002)


def test_unusable_records_are_left_out_with_the_cause():
    good = tripped()
    records = {
        "good": good,
        "dead": make_record((12, DEAD), noise=1e-6),
        "late": make_record((3, FAULT), (6, HEALTHY)),
        "crossed": replace(good, analog=good.analog[:, ::-1]),
    }
    event = measure_event(records)
    assert event.measurements.meters == ("good",)
    for meter, cause in {"dead": "dead", "late": "beginning", "crossed": "A-C-B"}.items():
        assert cause in event.left_out[meter]


@pytest.mark.filterwarnings("error")
@given(first=st.integers(200, 480), length=st.integers(1, 80))
def test_a_hole_in_the_record_gives_the_right_phasors_or_none(first, length):
    record = tripped()
    record.analog[first : first + length, 0] = np.nan
    try:
        during = measure(record).during[0]
    except InputError:
        assert length > 10
    else:
        np.testing.assert_allclose(during, FAULT, atol=0.02)


def test_a_fault_that_cannot_be_measured_is_not_passed_as_calm():
    with pytest.raises(InputError, match="fault beginning"):
        measure_event({"late": make_record((3, FAULT), (6, HEALTHY)), "calm": make_record((9, HEALTHY))})
