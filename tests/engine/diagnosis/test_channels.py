from dataclasses import replace

import numpy as np
import pytest

from gridgene.archive import from_plain, to_plain
from gridgene.diagnosis.channels import VoltageChoice, voltage_sets
from gridgene.diagnosis.recordings.waveform import phase_waveform
from gridgene.errors import InputError
from gridgene.formats.comtrade import AnalogChannel
from tests.engine.diagnosis.synthetic_records import HEALTHY, RMS_VOLTS, make_record


def record_of(channels, sizes=1):
    record = make_record((4, HEALTHY), noise=0)
    return replace(
        record, channels=tuple(channels), analog=record.analog[:, np.arange(len(channels)) % 3] * sizes
    )


def named(names, sizes=1):
    return record_of([AnalogChannel(name, "V") for name in names.split("|")], sizes)


@pytest.mark.parametrize(
    "names",
    [
        "VA|VB|VC",
        "van|vbn|vcn",
        "U_L1|U_L2|U_L3",
        "UL1E|UL2E|UL3E",
        "V1|V2|V3",
        "Bay 12 V1|Bay 12 V2|Bay 12 V3",
        "HV Bus VR|HV Bus VS|HV Bus VT",
        "VR|VY|VB",
        "Uu|Uv|Uw",
        "Voltage A|Voltage B|Voltage C",
        "Phase A-N|Phase B-N|Phase C-N",
        "Bus A Va|Bus A Vb|Bus A Vc",
        "F5-VA|F6-VB|F7-VC",
        "MMXU1.PhV.phsA|MMXU1.PhV.phsB|MMXU1.PhV.phsC",
        "Напряжение фазы А|Напряжение фазы В|Напряжение фазы С",
        "A相电压|B相电压|C相电压",
        "ＵＡ|ＵＢ|ＵＣ",
    ],
)
def test_phases_are_found_whatever_they_are_called_and_in_any_order(names):
    a, b, c = names.split("|")
    assert voltage_sets(named(f"3U0|{c}|{a}|{b}")) == [VoltageChoice((a, b, c))]


def test_the_phase_field_serves_where_names_say_nothing():
    channels = [AnalogChannel("in", "kV", phase) for phase in "CAB"]
    assert voltage_sets(record_of(channels)) == [VoltageChoice(("in #2", "in #3", "in #1"))]


def test_currents_and_magnitudes_are_passed_over():
    channels = [
        AnalogChannel(f"{kind}{phase}{tail}", unit)
        for kind, tail, unit in [("I", "", "A"), ("V", " Mag", "V")]
        for phase in "ABC"
    ]
    assert voltage_sets(record_of(channels)) == []


def test_interleaved_sets_are_kept_apart_and_a_dead_one_is_not_the_default():
    sets = voltage_sets(named("Va1|Va2|Vb1|Vb2|Vc1|Vc2", [1e-4, 1] * 3))
    assert [found.channels for found in sets] == [("Va2", "Vb2", "Vc2"), ("Va1", "Vb1", "Vc1")]


@pytest.mark.parametrize(
    ("names", "terminals"),
    [
        ("Vab|Vbc|Vca", ("AB", "BC", "CA")),
        ("U12|U23|U31", ("AB", "BC", "CA")),
        ("U L1-L2|U L2-L3", ("AB", "BC")),
        ("U21|U32|3U0", ("BA", "CB", "3V0")),
        ("Vab|Vbc|Va|Vb|Vc", ("A", "B", "C")),
        ("Vb", ("B",)),
    ],
)
def test_line_to_line_and_single_phase_sets(names, terminals):
    assert voltage_sets(named(names))[0].terminals == terminals


def test_secondary_values_become_primary_volts():
    record = record_of([AnalogChannel(f"V{phase}", "kV", to_primary=60) for phase in "ABC"], 1 / 60e3)
    volts = phase_waveform(record, voltage_sets(record)[0]).volts
    assert volts.max() == pytest.approx(RMS_VOLTS * np.sqrt(2), rel=0.002)


def test_a_saved_choice_comes_back_and_names_a_channel_that_has_gone():
    choice = VoltageChoice(("X", "VB"), ("AB", "BC"))
    assert from_plain(to_plain(choice), VoltageChoice) == choice
    with pytest.raises(InputError, match="no channel 'X'"):
        phase_waveform(named("VA|VB|VC"), choice)


@pytest.mark.parametrize(
    ("channels", "terminals"),
    [
        ("xyx", ("A", "B", "C")),
        ("xy", ("A", "B", "C")),
        ("x", ("Q",)),
        ("x", ("AB",)),
        ("xy", ("A", "A")),
        ("", ()),
    ],
)
def test_a_choice_that_gives_no_phase_voltages_is_refused(channels, terminals):
    with pytest.raises(InputError, match="voltage channels"):
        VoltageChoice(tuple(channels), terminals)
