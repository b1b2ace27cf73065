import csv
import io
import json
from datetime import UTC, datetime

import numpy as np
import pytest
from click.testing import CliRunner

from gridgene.commands.diagnose import command
from gridgene.commands.simulate import command as simulate
from gridgene.errors import InputError
from gridgene.formats.comtrade import write_record
from gridgene.formats.phasors import phasor_lines
from gridgene.phasors import FaultType
from gridgene.simulation import ieee33
from gridgene.simulation.disturbances import Cause, Feeder
from gridgene.simulation.faults import TYPES
from gridgene.simulation.recordings import record_fault


def run(*arguments):
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return list(csv.DictReader(io.StringIO(result.stdout))), result.stderr


@pytest.fixture(scope="module")
def feeder():
    return Feeder(ieee33.feeder_model(), ieee33.SIX_METERS)


@pytest.fixture
def master(tmp_path):
    (tmp_path / "feeder.dss").write_text(ieee33.opendss_script())
    return tmp_path / "feeder.dss"


@pytest.fixture
def table(feeder, tmp_path):
    random = np.random.default_rng(0)
    plan = feeder.plan(random, faults=30, harmless=10)
    events = feeder.simulate(plan, random)
    (tmp_path / "events.csv").write_text(
        "".join(phasor_lines(events.measurements(at, str(at)) for at in range(40)))
    )
    names = np.where(plan.cause == Cause.FAULT, np.array(feeder.sections.names)[plan.section], "")
    rows = (f"{at},{TYPES[kind].lower()},{names[at]}\n" for at, kind in enumerate(plan.types))
    (tmp_path / "labels.csv").write_text("Event,Type,Line\n" + "".join(rows))
    return tmp_path / "events.csv", [TYPES[kind] for kind in plan.types]


def test_a_folder_of_recordings_gives_a_row_for_each_event(feeder, master, tmp_path):
    for event, section in (("10", "L13"), ("9", "L27")):
        (folder := tmp_path / "events" / event).mkdir(parents=True)
        time = datetime(2026, 1, 1, tzinfo=UTC)
        for meter, record in record_fault(feeder.network, feeder.meters, section, time, FaultType.BC).items():
            for suffix, data in zip((".cfg", ".dat"), write_record(record), strict=True):
                (folder / f"recorder{meter}{suffix}").write_bytes(data)
    rows, said = run("--network", master, "--meters", "1, 6,18,33", tmp_path / "events")
    assert list(rows[0]) == ["event", "fault_type", "section", "position", "confidence", "candidates"]
    assert [(r["event"], r["fault_type"], r["section"]) for r in rows] == [
        ("9", "BC", "L27"),
        ("10", "BC", "L13"),
    ]
    assert said == "Fault on this feeder: 2\n"


def test_a_meter_table_brings_the_currents_in_and_recurring_events_share_a_site(master, tmp_path):
    arguments = ["events", "--faults=0", "--harmless=1", "--failing-sites=1", "--meters=1", "--output"]
    CliRunner().invoke(simulate, [*arguments, str(tmp_path / "made")], catch_exceptions=False)
    (tmp_path / "meters.csv").write_text("meter,bus,line\nFeeder relay,1,L1\ncustomer,18,\n")
    with (tmp_path / "made/sites.csv").open() as file:
        truth = list(csv.DictReader(file))
    (tmp_path / "clues.csv").write_text(f"event,device,state\n8,{truth[0]['section']},blown\n")
    options = "--meters", tmp_path / "meters.csv", "--clues", tmp_path / "clues.csv", "--details"
    rows, _ = run("--network", master, *options, tmp_path / "made/events")
    assert [(row["verdict"], row["site"]) for row in rows] == [
        ("no_fault", ""),
        *[("self_clearing", "S1")] * 6,
        ("located", "S1"),
    ]
    assert (rows[-1]["section"], rows[-1]["fault_type"]) == (truth[0]["section"], truth[0]["fault_type"])


def test_labelled_events_stand_in_for_a_model(table, tmp_path):
    events, types = table
    rows, _ = run(
        "--labelled", events, tmp_path / "labels.csv", events, "--details", "--report", tmp_path / "r.json"
    )
    assert np.mean([row["fault_type"] == kind for row, kind in zip(rows, types, strict=True)]) > 0.9
    assert {row["verdict"] for row in rows} == {"located", "no_fault"}
    assert json.loads((tmp_path / "r.json").read_text())["labelled_events"] == 40


def test_an_unknown_meter_is_named(master, table):
    with pytest.raises(InputError, match="unknown bus '99'"):
        run("--network", master, "--meters", "1,99", table[0])


def test_the_output_may_not_be_an_input(master, table):
    with pytest.raises(InputError, match="would be overwritten"):
        run("--network", master, table[0], "--output", table[0])


@pytest.mark.parametrize(
    ("folder", "source", "least_exact"),
    [("ieee33", "measurements.csv", 0.93), ("ieee33-records", "events", 0.88)],
)
def test_six_meters_locate_the_evaluation_sets(corpus, folder, source, least_exact):
    master, folder = corpus / "feeders/ieee33/ieee33.dss", corpus / "diagnosis" / folder
    rows, _ = run("--network", master, "--meters", ",".join(ieee33.SIX_METERS), folder / source)
    with (folder / "labels.csv").open() as file:
        truth = {row["event"]: row for row in csv.DictReader(file)}
    assert np.mean([row["fault_type"] == truth[row["event"]]["fault_type"] for row in rows]) >= 0.99
    faults = [
        (row["section"], truth[row["event"]]["section"]) for row in rows if truth[row["event"]]["section"]
    ]
    assert np.mean([named == section for named, section in faults]) >= least_exact
