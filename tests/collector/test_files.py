"""Folders, here and on an SFTP server."""

import os
import threading
import zipfile
from dataclasses import replace

import pytest

from apps.diagnoses.models import Recording
from apps.grids.services.equipment import equipment
from apps.grids.services.grids import create_grid
from apps.grids.services.networks import set_network
from apps.history.models import Import
from gridgene.collector.sources import files
from gridgene.formats import export
from gridgene.formats.comtrade import write_record
from gridgene.simulation import ieee33
from harness.processes import Process
from harness.waiting import wait_for
from tests.support.events import records


def readings(minute, value):
    return f"timestamp,bus,v_pu\n2025-03-04T09:{minute:02}:00Z,18,{value}\n"


def test_a_file_is_sent_once_and_again_only_if_its_content_changes(collector, relay, stored, reported):
    collector.add("files", pattern="*.CSV")
    (collector.inbox / "march").mkdir()
    path = collector.inbox / "march/a.csv"
    path.write_text(readings(0, 0.98))
    for name in "notes.txt", ".b.csv", "c.csv.part":
        (collector.inbox / name).write_text(readings(15, 0.5))
    assert (collector.once(), collector.once()) == (0, 0)
    os.utime(path, (1, 1))
    collector.once()
    assert (len(relay.posts), stored()) == (1, [("18", 0.98)])
    assert (reported()["state"], reported()["outcome"]) == ("delivering", "march/a.csv: 1 readings stored")
    path.write_text(readings(0, 0.97))
    collector.once()
    assert stored() == [("18", 0.97)]


def test_a_file_that_is_still_being_written_waits(collector, stored, reported, monkeypatch):
    collector.add("files")
    path = collector.inbox / "a.csv"
    path.write_text(readings(0, 0.987)[:-3])
    with monkeypatch.context() as patch:
        patch.setattr(files, "sleep", lambda seconds: path.write_text(readings(0, 0.987)))
        collector.once()
    assert (stored(), reported()["held_back"]) == ([], ["a.csv: it is still being written"])
    collector.once()
    assert stored() == [("18", 0.987)]


def test_a_bad_file_is_set_aside_with_its_cause_and_stops_nothing(collector, stored, reported):
    collector.add("files")
    (collector.inbox / "a.csv").write_text("colour,taste\nred,sweet\n")
    (collector.inbox / "b.csv").write_text(readings(15, 0.98))
    assert (collector.once(), collector.once()) == (1, 0)
    assert stored() == [("18", 0.98)]
    [line] = reported()["set_aside"]
    assert line.startswith("a.csv: ") and "column" in line
    (collector.inbox / "a.csv").write_text(readings(0, 0.99))
    collector.once()
    assert (len(stored()), reported()["set_aside_count"]) == (2, 0)


def test_a_retry_does_not_send_a_refused_file_over_its_later_version(collector, relay, stored):
    collector.add("files")
    relay.status_for = lambda path, body: 503
    for value in 0.91, 0.925:
        (collector.inbox / "a.csv").write_text(readings(0, value))
        collector.once()
    relay.status_for = lambda path, body: 413 if b"0.91" in body else None
    collector.once()
    relay.mend()
    collector.once("--retry")
    assert stored() == [("18", 0.925)]


def test_a_zip_is_imported_if_the_key_may_and_otherwise_holds_up_nothing(
    collector, curator, operator, stored, reported
):
    collector.add("files")
    with zipfile.ZipFile(collector.inbox / "a.zip", "w") as archive:
        archive.writestr("a.csv", readings(0, 0.99))
    (collector.inbox / "b.csv").write_text(readings(15, 0.98))
    collector.path.write_text(collector.text.replace(curator.secret, operator.secret))
    collector.once()
    assert stored() == [("18", 0.98)]
    assert "needs view and curate" in reported()["set_aside"][0]
    collector.path.write_text(collector.text)
    assert (collector.once("--retry"), len(stored())) == (0, 2)


def test_a_file_that_always_crashes_the_server_is_set_aside_until_a_retry(collector, relay, stored):
    collector.add("files")
    (collector.inbox / "a.csv").write_text(readings(0, 0.91))
    (collector.inbox / "b.csv").write_text(readings(15, 0.98))
    relay.status_for = lambda path, body: 500 if b"0.91" in body else None
    for _ in range(5):
        assert stored() == []
        collector.once()
    assert stored() == [("18", 0.98)]
    relay.mend()
    assert collector.once("--retry") == 0
    assert len(stored()) == 2


@pytest.mark.parametrize("status", [400, 401, 404, 429, 502, 503])
def test_what_is_read_during_a_server_outage_is_kept_in_order(collector, relay, stored, status):
    collector.add("files")
    relay.status_for = lambda path, body: status
    for value in 0.91, 0.925:
        (collector.inbox / "latest.csv").write_text(readings(0, value) + f"2025-03-04T10:00:00Z,m{value},1\n")
        assert collector.once() == 1
    (collector.inbox / "latest.csv").unlink()
    relay.mend()
    assert collector.once() == 0
    assert sorted(stored()) == [("18", 0.925), ("m0.91", 1), ("m0.925", 1)]


def test_a_collector_killed_before_it_hears_the_answer_imports_nothing_twice(collector, relay, grid):
    collector.add("files", carries="outages", grid="", every="0.1s")
    (collector.inbox / "log.csv").write_text("time,feeder,cause\n2024-01-05 10:00,Feeder 33,tree\n")
    killed = threading.Event()
    relay.lets_answer_through = lambda path: killed.wait(120) and False
    with Process(f"collect {collector.path}", os.environ) as process:
        wait_for(lambda: relay.posts)
        process.kill()
        killed.set()
        relay.mend()
        process.start()
        wait_for(lambda: "log.csv: " in process.output)
        with pytest.raises(ValueError, match="another collector"):
            collector.once()
    assert process.process.returncode == 0
    assert len(relay.posts) == 2
    assert (grid.faults.count(), Import.objects.count()) == (1, 1)


def test_a_model_goes_as_a_whole_and_before_the_switching_that_needs_it(collector, grid, tmp_path):
    collector.add("files", name="scada", carries="switching")
    collector.add("files", name="gis", carries="models", folder="model")
    (tmp_path / "model").mkdir()
    for name, text in export.network_csvs(ieee33.case()).items():
        (tmp_path / "model" / name).write_text(text)
    (collector.inbox / "log.csv").write_text("time,switch,state\n2025-03-04 09:00,L17,open\n")
    assert collector.once() == 0
    grid.refresh_from_db()
    assert len(equipment(grid).network.buses) == 33
    assert grid.network_changes.get(kind="switching").switches == {"L17": False}


def test_only_changes_of_a_switch_are_sent_whatever_their_order(collector, grid, reported):
    set_network(grid, ieee33.case())
    collector.add("files", carries="switching", grid="")
    log = collector.inbox / "log.csv"
    polls = "".join(f"Feeder 33,2025-03-04T0{hour}:00Z,L17,open\n" for hour in (1, 2, 4, 5))
    log.write_text(f"feeder,time,switch,state\n{polls}")
    assert collector.once() == 0
    late = "Feeder 33,2025-03-04T00:30Z,L99,open\nFeeder 33,2025-03-04T03:00Z,L17,closed\n"
    log.write_text(log.read_text() + late)
    assert collector.once() == 1
    changes = grid.network_changes.filter(kind="switching").order_by("at")
    assert [(one.at.hour, one.switches["L17"]) for one in changes] == [(1, False), (3, True), (4, False)]
    assert "L99" in reported()["set_aside"][0]


def test_a_record_on_sftp_waits_for_its_dat_and_for_the_server(collector, sftp, grid, reported):
    place = {"folder": f"{sftp.url}{collector.inbox}", "private_key": str(sftp.private_key)}
    collector.add("files", carries="recordings", host_key=sftp.fingerprint, **place)
    config, data = write_record(next(iter(records().values())))
    (collector.inbox / "Relay 7.CFG").write_bytes(config)
    (collector.inbox / "Relay 7.hdr").write_text("Notes")
    collector.once()
    assert reported()["held_back"] == ["Relay 7.CFG: its .dat file has not come"]
    sftp.stop()
    (collector.inbox / "relay 7.dat").write_bytes(data)
    assert (collector.once(), reported()["state"]) == (1, "failing")
    sftp.start()
    assert (collector.once(), reported()["state"]) == (0, "delivering")
    assert Recording.objects.filter(grid=grid).count() == 1


def test_records_go_to_their_grids_and_one_that_fits_none_waits(collector, grid, admin, reported):
    hidden = create_grid(actor=admin.actor, name="Hidden")
    second = create_grid(actor=admin.actor, name="Mill Lane")
    admin.actor.utility.api_keys.get().grids.add(second)
    for owner, name in (grid, "R1"), (hidden, "R1"), (hidden, "R9"), (grid, "head"), (second, "head"):
        owner.meters.create(name=name, bus="1", position=owner.meters.count())
    record = next(iter(records().values()))
    (collector.inbox / "mill lane").mkdir()
    for path, station in ("a", "R1"), ("mill lane/b", "head"), ("c", "head"), ("d", "R9"):
        for suffix, data in zip(("cfg", "dat"), write_record(replace(record, station=station)), strict=True):
            (collector.inbox / f"{path}.{suffix}").write_bytes(data)
    collector.add("files", carries="recordings", grid="")

    def routed():
        collector.once()
        return set(Recording.objects.values_list("grid__name", "meter"))

    assert routed() == {("Feeder 33", "R1"), ("Mill Lane", "head")}
    ambiguous, unknown = sorted(reported()["set_aside"])
    assert "could be of Feeder 33, Mill Lane" in ambiguous and "station (R9)" in unknown
    second.meters.create(name="R9", bus="2", position=1)
    assert ("Mill Lane", "R9") in routed()


def test_an_sftp_server_with_another_key_is_not_trusted(collector, sftp):
    place = {"folder": f"{sftp.url}{collector.inbox}", "private_key": str(sftp.private_key)}
    collector.add("files", host_key="SHA256:another", **place)
    done = collector.run("--check")
    assert done.exit_code == 1
    assert f"the server's key is {sftp.fingerprint}" in done.output


def test_check_shows_what_would_be_read_and_changes_nothing(collector, admin, stored):
    collector.add("files")
    collector.add("files", name="lost", grid="Feeder 34", folder="nowhere")
    (collector.inbox / "a.csv").write_text(readings(0, 0.98))
    done = collector.run("--check")
    assert done.exit_code == 1
    for words in "Would read  a.csv (48 bytes)", "no grid named Feeder 34", "No such file or directory":
        assert words in done.output
    assert (stored(), admin.api.get("/api/v1/sources/").json()["results"]) == ([], [])
    collector.once()
    assert stored() == [("18", 0.98)]
