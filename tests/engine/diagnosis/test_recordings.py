import csv
import json
import zipfile
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridgene.archive import from_plain, to_plain
from gridgene.diagnosis.channels import VoltageChoice
from gridgene.diagnosis.recordings import Description, describe_recording
from gridgene.diagnosis.recordings.grouping import Arrival, group_arrivals
from gridgene.formats.comtrade import AnalogChannel, Record, read_records
from gridgene.formats.source import Source, sources_at
from gridgene.phasors import FaultType
from tests.engine.diagnosis.synthetic_records import DEAD, EARTHING, HEALTHY, faulted, make_record

FAULTS = [kind for kind in FaultType if kind is not FaultType.NONE]


def cleared(during, cycles=5, **options):
    return make_record((4.3, HEALTHY), (cycles, during), (4, HEALTHY), **options)


def story(record):
    return [
        (stage.fault_type if stage.condition == "fault" else stage.condition) + " again" * stage.reclose
        for stage in describe_recording(record).stages
    ]


@pytest.mark.parametrize("earthing", EARTHING)
@pytest.mark.parametrize("fault_type", FAULTS)
def test_every_type_is_named_under_every_earthing(fault_type, earthing):
    for ohms, km, hz in [
        (0.01, 0.1, 50),
        (0.01, 8, 59.6),
        (3, 3, 50.4),
        (8 if fault_type == "ABC" else 15, 1, 60),
    ]:
        record = cleared(faulted(fault_type, ohms, km, earthing), hz=hz, offset=0.1)
        assert story(record) == ["normal", fault_type, "normal"], (ohms, km)


@pytest.mark.parametrize(("earthing", "ohms"), [("isolated", 300), ("isolated", 700), ("resonant", 3000)])
@pytest.mark.parametrize("fault_type", ["AG", "BG", "CG"])
def test_high_resistance_earth_faults_shift_the_neutral(fault_type, earthing, ohms):
    fault = describe_recording(cleared(faulted(fault_type, ohms, earthing=earthing))).stages[1]
    assert (fault.fault_type, fault.neutral_shift) == (fault_type, True)


def test_an_earth_fault_that_stands_throughout_is_found():
    assert story(make_record((10, faulted("CG", 20, earthing="isolated")))) == ["CG"]


@pytest.mark.parametrize("cycles", [0.6, 1, 1.5, 2])
@pytest.mark.parametrize("fault_type", ["BG", "CA", "ABC"])
def test_a_short_fault_is_named(fault_type, cycles):
    assert story(cleared(faulted(fault_type), cycles)) == ["normal", fault_type, "normal"]


@pytest.mark.parametrize(
    "states",
    [
        [(12, HEALTHY)],
        [(4, HEALTHY), (8, 0.96 * HEALTHY)],
        [(4, HEALTHY), *((2, size * HEALTHY) for size in np.linspace(0.84, 1, 25))],
        [(4, HEALTHY), (0.2, HEALTHY * [0, 1, 1]), (0.25, HEALTHY * [0, 0, 1]), (8, DEAD)],
        [(4, DEAD), (0.3, HEALTHY * [1, 0, 0]), (8, HEALTHY)],
        [(0.1, HEALTHY * (0.7 + 0.3 * np.exp(1j * angle))) for angle in np.linspace(0, 12, 900)],
        [(4, HEALTHY), *((0.1, HEALTHY * np.exp(-(1 + 1j) * x)) for x in np.linspace(0, 4, 300))],
    ],
    ids=["steady", "load", "motor", "opening", "closing", "swing", "run-down"],
)
def test_other_events_are_no_fault(states):
    assert describe_recording(make_record(*states)).fault_type == "NONE"


def test_a_change_of_type_and_each_reclose_are_stages():
    record = make_record(
        (5, HEALTHY),
        (4, faulted("AG")),
        (4, faulted("ABG")),
        (25, DEAD),
        (4, faulted("ABG")),
        (25, DEAD),
        (5, HEALTHY),
    )
    assert story(record) == ["normal", "AG", "ABG", "dead", "ABG again", "dead", "normal again"]
    starts_s = [stage.start_s for stage in describe_recording(record).stages]
    assert starts_s == pytest.approx([0, 0.1, 0.18, 0.26, 0.76, 0.84, 1.34], abs=0.021)


def test_a_single_pole_reclose():
    record = make_record((5, HEALTHY), (3, faulted("CG")), (30, HEALTHY * [1, 1, 0.05]), (5, HEALTHY))
    assert story(record) == ["normal", "CG", "open pole", "normal again"]


@pytest.mark.parametrize("fault_type", FAULTS)
def test_unequal_ratios_reversed_polarity_and_rotation_do_not_change_the_type(fault_type):
    record = cleared(faulted(fault_type))
    for gains in ([1.4, 1, 0.7], [1, -1, 1]):
        assert describe_recording(replace(record, analog=record.analog * gains)).fault_type == fault_type
    swapped = describe_recording(replace(record, analog=record.analog[:, [0, 2, 1]]))
    assert set(swapped.fault_type.phases) == {(0, 2, 1)[phase] for phase in fault_type.phases}


@pytest.mark.parametrize(("fault_type", "seen"), [("AG", "AG"), ("BC", "BC"), ("CAG", "CA"), ("ABC", "ABC")])
def test_two_line_to_line_voltages_give_the_phases(fault_type, seen):
    record = cleared(faulted(fault_type))
    channels = (AnalogChannel("Uab", "V"), AnalogChannel("Ucb", "V"))
    description = describe_recording(
        replace(record, channels=channels, analog=record.analog @ [[1, 0], [-1, -1], [0, 1]])
    )
    assert (description.fault_type, description.line_to_line) == (seen, True)


@pytest.mark.parametrize("declared", [50, 0, 16.7])
def test_a_wrong_nominal_frequency_is_measured_and_noted(declared):
    description = describe_recording(replace(cleared(faulted("AB"), hz=59.9), nominal_hz=declared))
    assert (description.fault_type, description.frequency_hz) == ("AB", pytest.approx(59.9, abs=0.01))
    assert "declares" in description.notes[0]


def test_missing_samples_are_bridged_or_shown_as_unrecorded():
    record = make_record((20, HEALTHY))
    record.analog[100:103, 0] = np.nan
    assert story(record) == ["normal"]
    record.analog[500:800, 1] = np.nan
    assert story(record) == ["normal", "unrecorded", "normal"]


def test_a_record_without_voltages_gets_no_verdict_until_they_are_chosen():
    record = replace(
        cleared(faulted("AG")), channels=tuple(AnalogChannel(f"CH{n}", "counts") for n in (4, 5, 6))
    )
    assert describe_recording(record).fault_type is None
    assert describe_recording(record, VoltageChoice(("CH6", "CH4", "CH5"))).fault_type == "BG"


def test_a_description_is_json():
    description = describe_recording(cleared(faulted("CA")))
    assert from_plain(json.loads(json.dumps(to_plain(description))), Description) == description


@pytest.mark.filterwarnings("error")
@given(
    samples=st.integers(1, 400),
    rate=st.sampled_from([1e-3, 50, 200, 240, 1000, 1e7]),
    columns=st.sampled_from([[0], [0, 2], [0, 1, 2]]),
    damage=st.lists(
        st.tuples(st.integers(0, 400), st.integers(1, 400), st.sampled_from([np.nan, np.inf, 0, 1e300, 5e4])),
        max_size=3,
    ),
)
def test_any_values_get_a_description_in_order_of_time(samples, rate, columns, damage):
    record = cleared(faulted("AG"), rate=1600)
    values = record.analog[:samples, columns]
    for first, length, value in damage:
        values[first : first + length] = value
    channels = tuple(record.channels[column] for column in columns)
    description = describe_recording(
        replace(record, channels=channels, analog=values, times_s=np.arange(samples) / rate)
    )
    assert all(stage.start_s <= stage.end_s for stage in description.stages)
    assert description.stages or description.fault_type is None


@pytest.fixture(scope="module")
def public(corpus):
    """Each public record's row of the manifest, with its description."""
    described = {}
    for row in csv.DictReader((corpus / "comtrade/manifest.csv").read_text("utf-8").splitlines()):
        path = corpus / "comtrade" / row["file"]
        [record] = read_records(map(Source.from_path, path.parent.glob(f"{path.stem}.*")))
        described[row["file"]] = (row, describe_recording(record))
    return described


def test_public_records_have_the_manifests_channels_and_types(public):
    assert len(public) == 27
    for file, (row, description) in public.items():
        assert " | ".join(description.voltage_channels) == row["voltage_channels"], file
        if label := row["fault_type"].partition(" ")[0].upper():
            assert label in (description.fault_type, "UNLABELLED"), file


def test_three_stations_records_are_one_fault_and_its_reclose(public):
    stations = [public[f"py3comtrade/{name}.cfg"][1] for name in ("xtz", "ygz", "ymz")]
    assert group_arrivals([Arrival(d.station, d.time, d.fault_type) for d in stations]) == [[0, 2, 1]]
    for description in stations:
        first, second = (stage for stage in description.stages if stage.condition == "fault")
        assert (first.reclose, second.reclose, second.fault_type) == (False, True, "AG")
        assert second.start_s - first.start_s == pytest.approx(1.13, abs=0.015)


def test_field_waveforms_of_permanent_faults_and_transient_disturbances(corpus):
    folder = corpus / "waveforms/xiong-incipient"
    channels = tuple(AnalogChannel(f"V{phase}", "V") for phase in "ABC")
    right = Counter()
    with zipfile.ZipFile(folder / "waveform.zip") as archive:
        for number, label in enumerate((folder / "label.txt").read_text().split(), 1):
            if kind := {"2": "permanent", "3": "transient"}.get(label):
                volts = np.array(archive.read(f"waveform/{number}.txt").split(), float).reshape(-1, 7)[:, 4:]
                record = Record("", channels, np.arange(len(volts)) / 4096, volts, 50)
                right[kind] += (describe_recording(record).fault_type == "NONE") == (kind == "transient")
    print(dict(right))
    assert right["permanent"] >= 116
    assert right["transient"] >= 12


def test_simulated_feeder_records_get_the_right_type_or_none(corpus):
    folder = corpus / "diagnosis/ieee33-records"
    verdicts = Counter()
    for label in csv.DictReader((folder / "labels.csv").read_text().splitlines()):
        for record in read_records(sources_at(folder / "events" / label["event"])):
            found = describe_recording(record).fault_type
            assert found in (label["fault_type"], "NONE"), (label["event"], record.name)
            verdicts[
                "other event" if label["fault_type"] == "NONE" else "missed" if found == "NONE" else "named"
            ] += 1
    print(dict(verdicts))
    assert verdicts["named"] >= 430
