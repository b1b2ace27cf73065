"""Records that look like something else: gaps, swells, a collapse, and unusual names and encodings."""

from dataclasses import replace

import numpy as np
import pytest

from gridgene.diagnosis.recordings import describe_recording
from gridgene.formats.comtrade import AnalogChannel, read_records, write_record
from gridgene.formats.source import Source
from tests.engine.diagnosis.synthetic_records import HEALTHY, faulted, make_record

CALM = make_record((20, HEALTHY), rate=1600)


def described(config, data, encoding=""):
    [record] = read_records([Source("r.cfg", config), Source("r.dat", data)], encoding)
    return describe_recording(record)


def conditions(found):
    return [stage.condition for stage in found.stages]


def test_a_collapse_too_short_for_a_reclose_is_a_three_phase_fault():
    found = describe_recording(
        make_record((6, HEALTHY), (3.5, 0.04 * HEALTHY), (6, 0.9 * HEALTHY), (4, HEALTHY))
    )
    assert (found.fault_type, found.onset_s) == ("ABC", pytest.approx(0.12, abs=0.002))


@pytest.mark.parametrize("swell", [1.2, 1.5, 1.7])
def test_a_swell_is_no_fault(swell):
    assert (
        describe_recording(make_record((10, HEALTHY), (10, swell * HEALTHY), (10, HEALTHY))).fault_type
        == "NONE"
    )


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (("S1) N1", "S1) N2", "S1) N3"), "BG"),
        (("R bay 17", "R bay 18", "R bay 19"), "BG"),
        (("VA", "x", "y"), None),
    ],
)
def test_voltages_named_by_number_are_all_used_or_the_record_is_not_judged(names, expected):
    record = make_record((6, HEALTHY), (4, HEALTHY * (1, 0.4, 1)), (6, HEALTHY))
    channels = tuple(AnalogChannel(name, "V") for name in names)
    assert describe_recording(replace(record, channels=channels)).fault_type == expected


@pytest.mark.parametrize("encoding", ["cp866", ""])
def test_a_configuration_in_dos_cyrillic(encoding):
    channels = tuple(AnalogChannel(f"Напряжение U{phase}", "В") for phase in "abc")
    record = replace(make_record((6, HEALTHY), (4, faulted("AG"))), station="ПС Южная", channels=channels)
    config, data = write_record(record)
    found = described(config.decode().encode("cp866"), data, encoding)
    assert (found.station, found.fault_type) == ("ПС Южная", "AG")


@pytest.mark.parametrize("data_format", ["ASCII", "BINARY"])
def test_lost_rows_are_a_gap(data_format):
    config, data = write_record(replace(CALM, data_format=data_format))
    rows = data.splitlines(keepends=True) if data_format == "ASCII" else np.frombuffer(data, "V14").tolist()
    found = described(config, b"".join(rows[:300] + rows[308:]))
    assert (found.fault_type, conditions(found)) == ("NONE", ["normal", "unrecorded", "normal"])


@pytest.mark.parametrize(("length", "expected"), [(1, ["normal"]), (60, ["normal", "unrecorded", "normal"])])
def test_in_1991_a_run_of_ffff_is_missing_and_one_is_a_sample(length, expected):
    config, data = write_record(replace(CALM, data_format="BINARY"))
    words = np.frombuffer(data, "<i2").reshape(-1, 7).copy()
    first = 300 + abs(words[300:332, 4]).argmin()
    words[first : first + length, 4] = -1
    found = described(config.replace(b",2013", b""), words.tobytes())
    assert (found.fault_type, conditions(found)) == ("NONE", expected)


def test_a_blank_line_frequency_is_measured():
    config, data = write_record(CALM)
    found = described(config.replace(b"\r\n50\r\n", b"\r\n\r\n"), data)
    assert (found.fault_type, found.frequency_hz) == ("NONE", pytest.approx(50, abs=0.01))
