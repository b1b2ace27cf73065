import csv
import shlex
from datetime import UTC, datetime

import click
import numpy as np
import pytest
from click.testing import CliRunner

from gridgene.commands.inputs import read_known
from gridgene.errors import InputError
from gridgene.formats.comtrade import read_records
from gridgene.formats.options import DEFAULTS
from gridgene.formats.phasors import read_phasors
from gridgene.formats.source import Source, sources_at
from gridgene.network.components import grid_components
from gridgene.progress import silent
from gridgene.readings import Channel, Quantity
from gridgene.simulation import files, ieee33, suburb
from gridgene.simulation.operation import simulate_operation
from gridgene_site.cli import engine


def run(*words):
    return CliRunner().invoke(engine, [str(word) for word in words], catch_exceptions=False)


def simulate(*words):
    result = run("simulate", *words)
    assert result.exit_code == 0, result.output
    return shlex.split(result.stdout.partition("Next: gridgene")[2])


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def read_back(folder):
    histories = tuple(folder.glob("history.*"))
    return read_known(histories, (folder / "faults.csv",), folder / "network", None, DEFAULTS, silent)


@pytest.mark.parametrize("form", [[], ["--parquet"]])
def test_operation_reads_back_as_it_was_simulated(tmp_path, monkeypatch, form):
    monkeypatch.setattr(files, "_READINGS_AT_ONCE", 2500)  # thirteen parts
    simulate("operation", "--duration", "10 days", "--seed", 4, "--output", tmp_path, *form)
    history = read_back(tmp_path)
    start = datetime(2025, 1, 1, tzinfo=UTC)
    expected = simulate_operation(ieee33.case(), start, start.replace(day=11), seed=4)
    np.testing.assert_array_equal(history.samples.totals, expected.samples.totals)
    assert history.faults == expected.faults
    assert [datetime.fromisoformat(row["end"]) for row in rows(tmp_path / "spans.csv")] == [
        span.end for span in expected.spans
    ]
    assert history.network == ieee33.case()


@pytest.mark.parametrize("form", [[], ["--parquet"]])
def test_an_unbalanced_feeder_reads_back_with_every_channel(tmp_path, form):
    next_command = simulate(
        "operation", "--unbalanced", "--duration", "10d", "--faults", 1, "--output", tmp_path, *form
    )
    histories = tuple(tmp_path.glob("s[cm]*.*"))
    assert {str(path) for path in histories} < set(next_command)
    history = read_known(
        histories, (tmp_path / "faults.csv",), tmp_path / "network", tmp_path / "meters.csv", DEFAULTS, silent
    )
    assert history.network == suburb.feeder().network
    assert {meter.name: meter.transformer for meter in history.meters}["m4"] == "t2"
    channels = history.samples.catalogue.channel_index
    assert np.nanmean(
        history.samples.values[:, channels[Channel("R2", Quantity.V_PU, "C")]]
    ) == pytest.approx(1.03, abs=0.01)
    assert len(history.samples) == 960
    assert history.faults[0].component in grid_components(history.network, history.meters)


def test_an_imported_model_and_imported_tables_can_both_be_operated(tmp_path):
    (tmp_path / "feeder.dss").write_text(ieee33.opendss_script())
    short = "--interval", "2s", "--duration", "10min", "--faults", 2
    simulate("operation", "--network", tmp_path / "feeder.dss", *short, "--output", tmp_path / "a")
    simulate("operation", "--network", tmp_path / "a/network", *short, "--output", tmp_path / "b")
    for history in map(read_back, (tmp_path / "a", tmp_path / "b")):
        assert history.samples.totals.shape == (300, 33, 3)
        assert len(history.faults) == 2


def test_phasor_events_read_back_with_a_label_each(tmp_path):
    simulate("events", "--faults", 7, "--harmless", 3, "--meters", "1, 18", "--output", tmp_path)
    events, labels = (
        read_phasors(Source.from_path(tmp_path / "measurements.csv")),
        rows(tmp_path / "labels.csv"),
    )
    assert [event.name for event in events] == [label["event"] for label in labels]
    assert {event.meters for event in events} == {("1", "18")}
    assert sum(label["fault_type"] == "NONE" for label in labels) == 3
    assert sum(label["section"].startswith("L") for label in labels) == 7


def test_the_same_seed_writes_the_same_records(tmp_path):
    for name in "ab":
        simulate("events", "--comtrade", "--faults", 1, "--harmless", 1, "--output", tmp_path / name)
    first, second = ({p.name: p.read_bytes() for p in (tmp_path / n / "events/2").iterdir()} for n in "ab")
    assert first == second
    records = read_records(sources_at(tmp_path / "a/events/2"))
    assert {record.station for record in records} == set(ieee33.SIX_METERS)


def test_episodes_read_back_at_half_a_second(tmp_path):
    pytest.importorskip("andes")
    simulate("episodes", "--faults", 1, "--healthy", 1, "--output", tmp_path)
    history = read_back(tmp_path)
    assert history.samples.sampling.interval.total_seconds() == 0.5
    assert len(history.faults) == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("operation --interval 1h", "1 second to 15 minutes"),
        ("operation --duration soon", "not a length"),
        ("operation --interval 1s --duration 500w", "the limit is"),
        ("operation --faults 5000", "at most 96 fit"),
        ("operation --start yesterday", "not a time"),
        ("operation --network nowhere", "neither a file"),
        ("episodes --faults 0 --healthy 0", "ask for 1 to"),
        ("events --network ieee14", "neither a file"),
        ("events --meters 1,99", "99"),
        ("events --faults 99999999", "ask for 1 to"),
    ],
)
def test_a_bad_request_names_its_cause_and_writes_nothing(tmp_path, words, message):
    with pytest.raises((InputError, click.UsageError), match=message):
        engine(["simulate", *words.split(), "--output", str(tmp_path / "out")], standalone_mode=False)
    assert not (tmp_path / "out").exists()


def test_a_folder_with_files_is_never_overwritten(tmp_path):
    (tmp_path / "history.csv").write_text("mine")
    assert "already holds files" in run("simulate", "operation", "--output", tmp_path).stderr
    assert (tmp_path / "history.csv").read_text() == "mine"
