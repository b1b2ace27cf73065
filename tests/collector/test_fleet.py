"""A utility with no grids is set up and fed by the collector alone."""

import os
from dataclasses import replace

from apps.diagnoses.models import Recording
from apps.grids.models import Grid
from apps.history.services import census
from gridgene.formats import export
from gridgene.formats.comtrade import write_record
from gridgene.simulation import ieee33
from harness.processes import Process
from harness.waiting import wait_for
from tests.collector.conftest import Collector
from tests.support.events import records

FEEDERS = "North", "South", "West"


def test_feeders_are_onboarded_and_then_sent_one_export_and_a_relays_files(tmp_path, relay, admin, sftp):
    files = {
        f"gis/{feeder}/{name}": text
        for feeder in FEEDERS
        for name, text in export.network_csvs(ieee33.case()).items()
    }
    files["gis/Broken/Master.dss"] = "nonsense"
    files["gis/meters.csv"] = "feeder,meter,bus\n" + "".join(f"{one},{one}-R1,1\n" for one in FEEDERS)
    rows = (f"{one}-R1,2025-03-04T09:00Z,1.01\n" for one in ("North", "West", "Elsewhere"))
    files["ami/monday.csv"] = "meter,timestamp,v_pu\n" + "".join(rows)
    record = replace(next(iter(records().values())), station="South-R1")
    files["relays/event.cfg"], files["relays/event.dat"] = write_record(record)
    collector = Collector(tmp_path, relay.url, admin.secret)
    for name, content in files.items():
        path = collector.inbox / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    access = {"grid": "", "host_key": sftp.fingerprint, "private_key": str(sftp.private_key)}
    for name, carries in ("relays", "recordings"), ("ami", "readings"), ("gis", "models"):
        collector.add(
            "files", name=name, carries=carries, folder=f"{sftp.url}{collector.inbox}/{name}", **access
        )

    def outcomes():
        found = {row["name"]: row["outcome"] for row in admin.api.get("/api/v1/sources/").json()["results"]}
        return len(found) == 3 and all(found.values()) and found

    with Process(f"collect {collector.path}", os.environ):
        said = wait_for(outcomes, 400, every=0.5)
    assert "an import failed for Broken" in said["gis"]
    assert "1 more wait for a grid" in said["ami"]
    assert {grid.name for grid in Grid.objects.all() if census.current(grid).count} == {"North", "West"}
    assert Recording.objects.get().grid.name == "South"
