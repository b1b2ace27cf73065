"""Every channel of a history is kept as the meter reported it."""

import io

import numpy as np
import pytest

from gridgene.formats.export import history_csv, write_history
from gridgene.formats.history.reader import HistoryReader
from gridgene.formats.options import Column
from gridgene.readings import Meter

T0, T1, T2 = (f"2025-03-14T00:{minute}:00" for minute in ("00", "15", "30"))
METERS = (
    Meter("head", "1", line="L1", nominal_volts=2400),
    Meter("home", transformer="T1", nominal_volts=240),
)


def channels(readings):
    """By meter and measurand, the values in order of time."""
    found = {}
    for row in np.argsort(readings.times, kind="stable"):
        for measurand, value in zip(readings.measurands, readings.values[row], strict=True):
            if not np.isnan(value):
                name = f"{readings.meters[readings.meter_index[row]]}.{measurand}"
                found.setdefault(name, []).append(round(float(value), 3))
    return found


def series(heading, values, start="meter,time"):
    times = np.datetime64(T0) + np.arange(len(values)) * np.timedelta64(15, "m")
    return f"{start},{heading}\n" + "".join(f"m,{t},{v}\n" for t, v in zip(times, values, strict=True))


SCADA = {"m.volts_a": [2400], "m.volts_b": [2410], "m.amps_a": [12], "m.kw_a": [30], "m.tap_a": [-3]}


@pytest.mark.parametrize(
    "text",
    [
        f"timestamp,m.A.volts,m.B.volts,m.A.amps,m.A.kw,m.A.tap\n{T0},2400,2410,12,30,-3",
        f"timestamp,m.a.VOLTS,m.b.volts,m.a.amps,m.a.kW,m.a.tap\n{T0},2400,2410,12,30,-3",
        f"timestamp,m.volts_a,m.volts_b,m.amps_a,m.kw_a,m.tap_a\n{T0},2400,2410,12,30,-3",
        f"timestamp,meter,volts_a,volts_b,amps_a,kw_a,tap_a\n{T0},m,2400,2410,12,30,-3",
        f"time,meter,Va (kV),Vb (kV),Ia (A),In (A),Pa (W),Tap position A\n{T0},m,2.4,2.41,12,1,30000,-3",
        f"time,meter,phase,Volts,Current,kW,Tap\n{T0},m,L1,2400,12,30,-3\n{T0},m,L2,2410,,,",
        f"tag,time,value\nm.L1.kV,{T0},2.4\nm.L2.kV,{T0},2.41\nm.A.Amps,{T0},12\nm_kW_A,{T0},30\n"
        f"m Tap Pos A,{T0},-3",
    ],
)
def test_each_phase_of_each_quantity_is_a_channel(text, read):
    assert channels(read(text).reported) == SCADA


def test_a_listed_meter_may_be_named_like_a_phase(read):
    assert channels(read(f"time,m.A.kw\n{T0},1", meters=[Meter("m.A", "1")]).reported) == {"m.A.kw": [1]}


def test_a_switch_is_open_or_closed_in_words_too(read):
    assert channels(read(series("Switch state", ["Closed", "open", "1"])).reported) == {"m.switch": [1, 0, 1]}
    tags = f"tag,time,value\nS1.switch,{T0},OPEN\nS1.kw,{T0},5"
    assert channels(read(tags).reported) == {"S1.kw": [5], "S1.switch": [0]}


def test_a_register_keeps_the_digits_that_float32_loses(read):
    history = read(series("Cumulative energy (kWh)", [12345678.001, 12345678.251]))
    assert channels(history.reported) == {"m.kwh_register": [12345678.001, 12345678.251]}
    assert history.report.first_readings[0].p_mw == pytest.approx(-0.001)


def test_an_energy_that_only_rises_is_a_question(read, refusal):
    text = series("Energy (kWh)", [5000.1, 5000.4, 5000.4, 5000.9])
    assert "energy_register" in refusal(read, text).cause
    answer = (Column("Energy (kWh)", "energy_register", "kWh"),)
    assert list(channels(read(text, columns=answer).reported)) == ["m.kwh_register"]


@pytest.mark.parametrize(
    "text",
    [
        series("Usage,Units", ["1500,Wh", "-1,kWh"]),
        series("Reading (kWh)", [1.5, -1]),
        series("kWh Delivered,kWh Received", ["2,0.5", "0,1", ",0"]),
        f"meter,time,channel,value,unit\nm,{T0},Import,2000,Wh\nm,{T0},Export,500,Wh\nm,{T1},Import,0,Wh\n"
        f"m,{T1},Export,1000,Wh",
    ],
)
def test_energy_is_kept_in_kwh_with_exports_taken_off(text, read):
    assert channels(read(text).reported) == {"m.kwh": [1.5, -1]}


def test_energy_stamped_at_the_end_of_its_interval_moves_to_the_start(read):
    readings = read(series("kWh", [1, 2], "meter,Interval End")).reported
    assert readings.times.astype("datetime64[s]").astype(str).tolist() == ["2025-03-13T23:45:00", T0]


@pytest.mark.parametrize("first", [0, 1])
def test_a_row_for_each_day_has_a_column_for_each_interval(first, read, refusal):
    hours = ",".join(f"{hour:02}:00" for hour in range(first, first + 24))
    text = f"Meter,Date,{hours},Total kWh\nm,2025-03-14,{','.join(map(str, range(24)))},276"
    assert "value=energy,kWh" in refusal(read, text).cause
    history = read(text, columns=(Column("value", "energy", "kWh"),))
    assert channels(history.reported) == {"m.kwh": list(range(24))}
    assert history.report.start.isoformat() == f"{T0}+00:00"


def test_positive_loads_turn_round_neither_a_flow_nor_an_energy(read):
    text = f"time,meter,kw,kwh\n{T0},head,10,\n{T0},home,2,0.5"
    found = channels(read(text, meters=METERS, loads_positive=True).reported)
    assert found == {"head.kw": [10], "home.kw": [-2], "home.kwh": [0.5]}


@pytest.mark.parametrize(
    ("meter", "heading", "volts", "options", "expected"),
    [
        (Meter("m", "1", nominal_volts=5800), "volts_a", 5900, {}, (5800, "meter")),
        (Meter("m", "1"), "volts_a", 5900, {}, (5773.5, "network")),
        (Meter("m", "1"), "volts_ab", 10_100, {}, (5773.5, "network")),
        (Meter("m", "1"), "volts", 10_100, {}, (10_000, "network")),
        (Meter("m", "1", transformer="T1"), "volts", 243, {}, (240, "guess")),
        (Meter("m", "1", nominal_volts=230), "volts", 243, {"nominal_volts": 240}, (240, "option")),
        (Meter("m", "1", nominal_volts=2400), "volts", 2410, {"nominal_volts": 240}, (2400, "meter")),
    ],
)
def test_the_report_says_where_a_nominal_voltage_came_from(
    meter, heading, volts, options, expected, read, network
):
    report = read(series(heading, [volts] * 12), network=network, meters=[meter], **options).report
    assert (round(report.nominal_volts["m"], 1), report.nominal_sources["m"]) == expected


def test_one_meter_far_from_its_nominal_voltage_is_a_note_and_most_are_an_error(read, refusal):
    meters = [Meter(name, name, nominal_volts=240) for name in ("m1", "m2", "m3")]
    rows = "".join(f"{1741910400 + second},240,241,120\n" for second in range(12))
    [note] = read(f"time,m1.volts,m2.volts,m3.volts\n{rows}", meters=meters).report.notes
    assert "'m3' reads about 120 V" in note
    in_kilovolts = f"time,m1 kV,m2 kV,m3 kV\n{rows}"
    assert refusal(read, in_kilovolts, meters=meters).field == "nominal_volts"


def test_a_mean_beside_voltages_between_phases_is_between_phases(read):
    history = read(series("Vab (V),Vbc (V),Vca (V),V avg (V)", ["404,404,404,404"]))
    assert history.report.first_readings[0].v_pu == pytest.approx(1.01)
    assert "volts_ll" in history.report.measurands


def test_a_later_file_keeps_the_nominal_voltage_of_an_earlier_one(files):
    reader = HistoryReader()
    list(reader.parts([files.text(series("volts", [241])), files.text(series("volts", [229]))]))
    assert [report.nominal_volts for report in reader.reports] == [{"m": 240}, {"m": 240}]


def test_a_grid_that_admits_other_meters_still_knows_its_own(files):
    reader = HistoryReader(None, METERS, admits_others=True)
    readings = reader.read(files.text(f"time,meter,volts\n{T0},HOME,231\n{T0},new,231"))
    assert (readings.meters, reader.nominal_volts) == (("home", "new"), {"new": 230})


def test_records_name_their_channels():
    rows = [
        {"timestamp": f"{T0}Z", "meter": "head", "volts_a": 2412, "amps_a": 5},
        {"timestamp": f"{T0}Z", "meter": "home", "kwh_register": 12345678.125},
    ]
    found = channels(HistoryReader(None, METERS).records(rows))
    assert found == {"head.volts_a": [2412], "head.amps_a": [5], "home.kwh_register": [12345678.125]}


MIXED = (
    "timestamp,meter,p_mw,volts,volts_a,volts_b,kw_a,kwh,kvarh_register\n"
    f"{T0}Z,head,0.5,,2400,2424,30,,\n{T0}Z,home,,240.1,,,,0.25,9876543.21\n"
    f"{T1}Z,home,,239,,,,0.5,9876543.46\n{T2}Z,home,-0.003,,,,,,"
)


@pytest.mark.parametrize("parquet", [False, True])
@pytest.mark.parametrize("wide", [False, True])
def test_every_channel_is_written_and_read_again(wide, parquet, read):
    readings = read(MIXED, meters=METERS).reported
    file = io.BytesIO()
    write_history(readings, file, wide=wide, parquet=parquet)
    assert channels(read(file.getvalue(), meters=METERS).reported) == channels(readings)


@pytest.mark.parametrize("loads_positive", [False, True])
def test_a_download_shows_totals_and_imports_as_what_was_reported(loads_positive, read):
    readings = read(MIXED, meters=METERS).reported
    text = b"".join(history_csv([readings[:3], readings[3:]], readings.measurands, METERS)).decode()
    header, head, home, *_ = text.splitlines()
    assert header.startswith("timestamp,meter,v_pu,p_mw,q_mvar,volts,")
    assert head.startswith(f"{T0}Z,head,1.005,0.5,,")
    assert list(map(float, home.split(",")[2:6])) == pytest.approx([240.1 / 240, -0.001, -0.001, 240.1])
    assert channels(read(text, meters=METERS, loads_positive=loads_positive).reported) == channels(readings)
