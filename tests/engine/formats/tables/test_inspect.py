import json

import pytest
from click.testing import CliRunner

from gridgene_site.cli import engine

HISTORY = "Date;Bus;P (kW);Note\n01/02/2025;\x1b[2J;5,5;\n"


def inspect(*arguments):
    return CliRunner().invoke(engine, ["inspect", *map(str, arguments)])


def test_a_question_names_its_option_and_the_answer_is_used(tmp_path, gridgene):
    (path := tmp_path / "history.csv").write_text(HISTORY)
    asked = gridgene("inspect", path)
    assert asked.returncode == 1
    assert "history.csv, row 2" in asked.stderr
    assert "--day-first or --month-first" in asked.stderr
    facts = json.loads(inspect(path, "--json", "--day-first", "--zone", "UTC+1").stdout)
    assert (facts["kind"], facts["layout"], facts["start"]) == (
        "history",
        "long",
        "2025-01-31T23:00:00+00:00",
    )
    printed = inspect(path, "--month-first", "--column", "P (kW)=reactive_power,kvar").stdout
    assert "q_mvar: 0.0055" in printed
    assert "\\x1b[2J" in printed


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("history", "time,device,v_pu\n2025-03-14,1,1"),
        ("faults", "Start time,Cause,Voltage,MW lost\n2025-03-14,Tree,11,2"),
        ("faults", "timestamp,component_kind,component\n2025-03-14,bus,1"),
        ("faults", "fault_id,status,date_of_reported_fault,voltage\nY-1,Open,2025-03-23T09:40:22Z,LV"),
        ("history", "meter,timestamp,kwh\nm,2025-03-14,1"),
        ("meters", "meter,transformer\nM1,T1"),
        ("buses", "bus,base_kv\n1,10"),
        ("branches", "branch,from_bus,to_bus,r_pu,x_pu\nL1,1,2,1,1"),
        ("meters", "meter,bus\nM1,1"),
        ("assets", "asset_id,mrid\n1,_a"),
    ],
)
def test_a_table_is_known_by_its_columns(kind, text, tmp_path):
    (path := tmp_path / "table.csv").write_text(text)
    assert json.loads(inspect(path, "--json").stdout)["kind"] == kind


def test_a_table_of_unknown_headings_points_to_its_kind_and_is_read_once_a_column_is_named(tmp_path):
    (path := tmp_path / "cuts.csv").write_text("ref;wann;warum\nX-1;2025-03-14T15:19:51;Baum")
    assert "--kind faults" in inspect(path).exception.cause
    facts = json.loads(inspect(path, "--json", "--column", "wann=timestamp").stdout)
    assert (facts["kind"], facts["rows"]) == ("faults", 1)


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("warning/ieee14/network", {"kind": "network", "buses": 14, "branches": 20}),
        ("warning/ieee14/train-faults.csv", {"kind": "faults", "rows": 250}),
        ("feeders/ieee33/ieee33.dss", {"kind": "network", "buses": 33}),
        ("diagnosis/ieee33/measurements.csv", {"kind": "phasors", "events": 1250}),
        ("comtrade/pnnl/f1_1b274run.dat", {"kind": "recording", "fault_type": "BG"}),
    ],
)
def test_public_files_are_described(path, expected, corpus):
    facts = json.loads(inspect(corpus / path, "--json").stdout)
    assert {key: facts[key] for key in expected} == expected


def test_a_file_of_many_meters_is_described_in_short_lines(tmp_path):
    rows = [f"2025-01-01T00:00Z,m{number},240" for number in range(500)]
    (path := tmp_path / "history.csv").write_text("\n".join(["timestamp,meter,volts", *rows]))
    [line] = [line for line in inspect(path).stdout.splitlines() if line.startswith("Nominal volts")]
    assert line.endswith("m39: 240 …")


def test_a_billing_multiplier_is_no_ratio_of_a_voltage_transformer(tmp_path):
    (path := tmp_path / "meters.csv").write_text("meter,transformer,multiplier\nm1,t1,40\n")
    assert json.loads(inspect(path, "--json").stdout)["first_entries"][0]["ratio"] == 1


def test_a_meters_bus_that_a_spreadsheet_gave_a_decimal_point_keeps_its_name(tmp_path):
    (path := tmp_path / "meters.csv").write_text("meter,bus,ratio\nm1,650.0,60.0\n")
    assert json.loads(inspect(path, "--json").stdout)["first_entries"][0]["bus"] == "650"
