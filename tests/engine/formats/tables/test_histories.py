from datetime import UTC, datetime

import polars as pl
import pytest

from gridgene.archive import from_plain, to_plain
from gridgene.formats.history.headings import read_heading
from gridgene.formats.history.reader import HistoryReader
from gridgene.formats.history.report import HistoryReport
from gridgene.formats.options import Column, Layout, ReadOptions
from gridgene.formats.source import sources_at
from gridgene.formats.tables import delimited
from gridgene.readings import Meter, Readings

T, LATER = "2025-03-14T00:00:00", "2025-03-14T00:15:00"
HEADER = "timestamp,bus,v_pu,p_mw,q_mvar\n"
CLEAN = f"{HEADER}{T}Z,1,1.02,1.5,0.25\n{T}Z,Süd,0.98,-1.2345,-0.5\n"
EXPECTED = [(T, "1", 1.02, 1.5, 0.25), (T, "Süd", 0.98, -1.2345, -0.5)]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")

SAVED = {
    "clean": CLEAN,
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "tabs in UTF-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "decimal commas in Windows-1252": SEMICOLONS.encode("cp1252"),
    "separator line": f"sep=;\n{SEMICOLONS}",
    "title and empty rows": f'"Export, bus data"\nDate:,2025-03-15\n\n{CLEAN}\n , ,\nTotal,,2,0.3,0\n',
    "spaces and case": CLEAN.replace(",", " , ").replace("timestamp", "TimeStamp").replace("v_pu", "V_PU"),
    "quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.splitlines()),
    "closing separators": CLEAN.replace("5\n", "5,\n"),
    "units in headers": "Time,Node,Voltage (%),P [kW],Reactive power (var)\n"
    f'{T}Z,1,102,"1,500.0",250000\n{T}Z,Süd,98,−1234.5,(500000)\n',
    "row of units": CLEAN.replace(HEADER, "Time,Bus,V,P,Q\n,,pu,MW,Mvar\n"),
    "unnamed time": CLEAN.replace("timestamp", ""),
    "wide": f"timestamp,1.v_pu,1.p_mw,1.q_mvar,Süd.v_pu,Süd.p_mw,Süd.q_mvar\n"
    f"{T}Z,1.02,1.5,.25,.98,-1.2345,-.5",
    "wide under groups": "Time,1,,,Süd,,\n,V (pu),P (MW),Q (Mvar),V (pu),P (MW),Q (Mvar)\n"
    f"{T}Z,1.02,1.5,.25,.98,-1.2345,-.5",
    "tags": f"Tag,Time,Value\n1.v_pu,{T},1.02\n1_kW,{T},1500\n1_kvar,{T},250\n1.Mode,{T},Open\n"
    f"Süd Voltage,{T},0.98\nSüd.MW,{T},-1.2345\nSüd.MVAR,{T},-0.5\n",
    "quantity and unit columns": f"time,meter,quantity,value,unit\n{T},1,V,1.02,pu\n{T},1,P,1500,kW\n"
    f"{T},1,Q,.25,Mvar\n{T},Süd,V,.98,pu\n{T},Süd,P,-1.2345,MW\n{T},Süd,Q,-500,kvar\n",
    "phase columns": "time,bus,Va (pu),Vb (pu),Vc (pu),Pa (MW),Pb (MW),Pc (MW),Q total (Mvar),Qa (Mvar)\n"
    f"{T},1,1.01,1.02,1.03,.4,.5,.6,.25,9\n{T},Süd,,.98,,,-1.2345,,-.5,\n",
    "phase rows": f"time,bus,phase,v_pu,p_mw,q_mvar\n{T},1,A,1.01,1,.25\n{T},1,L2,1.03,.5,0\n"
    f"{T},Süd,C,.98,-1.2345,-.5\n",
}


@pytest.mark.parametrize("way", SAVED)
def test_a_history_reads_the_same_however_it_was_saved(way, read, listed, network):
    assert listed(read(SAVED[way]).readings) == EXPECTED
    assert listed(read(SAVED[way], network=network).readings) == EXPECTED


def test_workbooks_and_parquet_read_as_csv_does(read, files, listed, network):
    time = datetime.fromisoformat(T)
    rows = [HEADER.strip().split(","), [time, 1, 1.02, 1.5, 0.25], [time, "süd", "0,98", -1.2345, -0.5]]
    book = files.workbook(Notes=[["Exported by the historian"]], Data=[["Title"], [], *rows])
    assert listed(read(book, network=network).readings) == EXPECTED
    frame = pl.read_csv(CLEAN.encode(), try_parse_dates=True).with_columns(tags=pl.lit([1]))
    assert listed(read(files.parquet(frame)).readings) == EXPECTED


def test_two_sheets_of_readings_are_a_question(read, files, refusal):
    book = files.workbook(A=[["time", "bus", "v_pu"], [T, 1, 1]], B=[["time", "bus", "v_pu"], [T, 2, 1]])
    assert refusal(read, book).field == "sheet"
    assert read(book, sheet="b").report.meters == ("2",)


@pytest.mark.parametrize(
    ("name", "meaning"),
    [
        ("V", ("voltage", "", "", "")),
        ("vm_pu", ("voltage", "pu", "", "")),
        ("Voltage [p.u.]", ("voltage", "pu", "", "")),
        ("Bus 7 kV", ("voltage", "kV", "Bus 7", "")),
        ("v_pu_7", ("voltage", "pu", "7", "")),
        ("M1.Vab (V)", ("voltage", "V", "M1", "AB")),
        ("M1 phase B voltage", ("voltage", "", "M1", "B")),
        ("v_a_pu", ("voltage", "pu", "a", "")),
        ("M1 P L2 kW", ("active_power", "kW", "M1", "B")),
        ("V1_kW", ("active_power", "kW", "V1", "")),
        ("ActivePower_kW", ("active_power", "kW", "", "")),
        ("Power (kVAr)", ("reactive_power", "kvar", "", "")),
        ("P.q_mvar", ("reactive_power", "Mvar", "P", "")),
        *[
            (name, ("ignored", "", "", ""))
            for name in ("S [VA]", "Power factor", "Voltage angle", "kVAh", "Load %")
        ],
    ],
)
def test_a_heading_gives_quantity_unit_meter_and_phase(name, meaning):
    assert read_heading(name) == Column(name, *meaning)


def test_repeats_merge_and_markers_are_counted(read, listed):
    history = read(
        f"{HEADER}{LATER},1,1.0,Bad,#N/A\n{T},1,1.0,2,3\n{T},1,1.1,I/O Timeout,\n{T},2,Bad,Bad,-9999\n",
        missing=("-9999",),
    )
    assert listed(history.readings) == [(T, "1", 1.1, 2, 3), (LATER, "1", 1.0, None, None)]
    report = history.report
    assert (report.rows_kept, report.rows_merged, report.refusals) == (2, 1, {"no values": 1})
    assert report.missing == {"Bad": 3, "#N/A": 1, "I/O Timeout": 1, "(empty)": 1, "-9999": 1}
    assert from_plain(to_plain(report), HistoryReport) == report


def test_bad_quality_and_a_missing_phase_are_missing_values(read, listed):
    text = f"time,v_pu,Pa (MW),Pb (MW),Quality\n{T},1,1,2,Good\n{LATER},1,1,,Good\n2025-03-15,1,1,2,Bad\n"
    history = read(text, name="M7_export.csv")
    assert listed(history.readings) == [(T, "M7", 1, 3, None), (LATER, "M7", 1, None, None)]
    assert history.report.missing == {"(empty)": 1, "(bad quality)": 3}


@pytest.mark.parametrize(
    ("row", "field", "words"),
    [
        (f"{T},99,1,1,1", "bus", "unknown bus or meter '99'"),
        (f"{T},,1,1,1", "bus", "missing"),
        (f"{T},1,1,1.2.3,1", "p_mw", "'1.2.3' is not a number"),
        (f"{T},1,1,inf,1", "p_mw", "not a number"),
        (f"{T},1,1,1e39,1", "p_mw", "out of range"),
        (f"{T},1,230,1,1", "v_pu", "out of range"),
        (f"{T},1,-1,1,1", "v_pu", "out of range"),
        ("2025-02-30 00:00,1,1,1,1", "timestamp", "is not a time"),
        (",1,1,1,1", "timestamp", "missing"),
        (f"{T},1,1,02,1,5", "", "6 cells under 5 columns"),
        (f'{T},"1,1,1,1', "", "quotation mark"),
    ],
)
def test_bad_input_names_its_row_and_cause(row, field, words, read, network, refusal):
    error = refusal(read, f"Title\n{CLEAN}\n{row}\n{T},2,1,1,1\n", network=network)
    assert (error.file, error.row, error.field) == ("file.csv", 6, field)
    assert words in error.cause


@pytest.mark.parametrize(
    ("text", "answer", "reading"),
    [
        (f"time,bus,P\n{T},1,500", {"power_unit": "kW"}, ("1", None, 0.5, None)),
        (f"time,bus,V\n{T},1,10.2", {"voltage_unit": "kV"}, ("1", 1.02, None, None)),
        (f"time\tbus\tp_kw\n{T}\t1\t1,500", {"decimal": ","}, ("1", None, 0.0015, None)),
        (f"time;bus;p_kw\n{T};1;1.500", {"decimal": ","}, ("1", None, 1.5, None)),
        (f"time,V1,V2\n{T},1.0,", {"layout": Layout.WIDE}, ("1", 1, None, None)),
        (f"time,v_pu\n{T},1", {"meter": "süd"}, ("Süd", 1, None, None)),
        (f"time,bus,volts\n{T},1,99000", {"nominal_volts": 100_000}, ("1", 0.99, None, None)),
        (
            f"time,X17\n{T},3",
            {"columns": (Column("x17", "reactive_power", "Mvar", "2"),)},
            ("2", None, None, 3),
        ),
    ],
)
def test_an_ambiguity_names_the_option_that_settles_it(text, answer, reading, read, network, listed, refusal):
    assert [refusal(read, text, network=network).field] == list(answer)
    assert listed(read(text, network=network, **answer).readings) == [(T, *reading)]


def test_volts_become_per_unit_by_the_bus_and_the_meter(read, network):
    meters = Meter("between", "1"), Meter("to earth", "Süd"), Meter("secondary", "2", ratio=100)
    volts = {"between": 10_200, "to earth": 1.02 * 400 / 3**0.5, "secondary": 102}
    rows = "".join(f"{1741910400 + i},{name},{v}\n" for i in range(12) for name, v in volts.items())
    history = read(f"time,meter,U [V]\n{rows}", network=network, meters=meters)
    assert history.readings.values[:, 0] == pytest.approx(1.02)


def test_one_sagged_reading_is_not_taken_for_a_healthy_phase_voltage(read, network):
    assert read(f"time,bus,kV\n{T},1,5.8", network=network).readings.values[0, 0] == pytest.approx(0.58)


def test_meters_under_an_unknown_heading_are_not_merged_into_one(read, refusal):
    text = f"time,Zähler,v_pu\n{T},A,1\n{T},B,0.9"
    assert refusal(read, text).field == "columns"
    assert read(text, columns=(Column("Zähler", "meter"),)).report.meters == ("A", "B")


def test_loads_counted_as_positive_are_turned_round(read, listed):
    assert listed(read(CLEAN, loads_positive=True).readings)[0] == (T, "1", 1.02, -1.5, -0.25)


def test_a_time_in_the_future_is_refused(files, refusal):
    error = refusal(HistoryReader(not_after=datetime(2025, 1, 1, tzinfo=UTC)).read, files.text(CLEAN))
    assert (error.row, "future" in error.cause) == (2, True)


def test_a_preview_shows_what_is_known_beside_its_question(files):
    source = files.text("Date;Bus;P (kW)\n01/02/2025;1;5,5\n")
    preview = HistoryReader().preview(source)
    assert preview.question.field == "day_first"
    assert (preview.report.layout, preview.report.decimal) == (Layout.LONG, ",")
    assert preview.report.first_rows == (("01/02/2025", "1", "5,5"),)
    answered = HistoryReader(options=ReadOptions(day_first=True)).preview(source)
    assert (answered.question, answered.report.start) == (None, datetime(2025, 2, 1, tzinfo=UTC))


def test_blocks_may_end_anywhere(read, listed, refusal, monkeypatch):
    rows = [
        f'01/{day:02}/2025,1,1.0,{day},"a\nb"\n\n02/{day:02}/2025,2,1.0,{day},c\n' for day in range(2, 15)
    ]
    text = "time,bus,v_pu,p_mw,note\n" + "".join(rows)
    whole = listed(read(text).readings)
    assert len(whole) == 26
    for size in (1, 30, 75):
        monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", size)
        assert listed(read(text).readings) == whole
        assert refusal(read, f"{text}01/01/2025,1,x").row == 41


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Cañada", "cp1252"),
        ("Père Noël", "cp1252"),
        ("Подстанция", "cp1251"),
        ("变电站", "gbk"),
        ("Süd", "utf-16-be"),
    ],
)
def test_common_encodings_are_recognised(name, encoding, read):
    assert read(CLEAN.replace("Süd", name).encode(encoding)).report.meters == ("1", name)


def test_the_first_accent_may_come_far_down(read):
    text = HEADER + f"{T},1,1,1,1\n" * 20_000 + f"{T},Süd,1,1,1\n"
    assert read(text.encode("cp1252")).report.meters == ("1", "Süd")


def test_the_micro_pmu_exports_are_three_meters(corpus):
    folder = corpus / "histories/lbnl-upmu"
    reader = HistoryReader()
    readings = Readings.join(list(reader.parts(file for file in sources_at(folder) if file.suffix == ".csv")))
    assert readings.meters == ("B90", "FG", "FL")
    assert len(readings) == sum(len(file.read_text().splitlines()) - 1 for file in folder.glob("*/*.csv"))
    first = reader.reports[0].first_readings[0]
    assert first.time.isoformat().startswith("2017-09-24T02:21:49.88333")
    assert first.v_pu == pytest.approx((284.0967 + 283.5760 + 284.6740) / 3 / 277)
    assert first.p_mw == pytest.approx((21894.645 + 20793.516 + 24152.792) / 1e6)
    assert first.values["amps_b"] == pytest.approx(78.39226)
