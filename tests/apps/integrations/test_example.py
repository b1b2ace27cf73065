import subprocess
import sys
from pathlib import Path

from gridgene.formats.export import csv_lines
from harness.processes import Server
from tests.support.grids import records

EXAMPLE = Path(__file__).parents[3] / "docs/examples/asset_management.py"


def test_the_guides_example_runs_against_a_live_server(process_environment, admin, version, feeder, tmp_path):
    assets = [
        (f"A-{part.kind}-{part.name}", part, part.kind, part.name) for part in feeder.network.components
    ]
    readings = records(feeder.live[: feeder.live.count_before(feeder.live_faults[1].time)])
    files = {
        tmp_path / "assets.csv": csv_lines(["asset_id", "name", "kind", "component"], assets),
        tmp_path / "readings.csv": csv_lines(list(readings[0]), (row.values() for row in readings)),
    }
    for path, lines in files.items():
        path.write_text("".join(lines))
    key = admin.secret
    with Server("serve", process_environment | {"GRIDGENE_WEBHOOK_NETWORKS": "127.0.0.1"}) as server:
        done = subprocess.run(
            [sys.executable, EXAMPLE, version.grid.name, *files],
            env=process_environment | {"GRIDGENE_URL": server.url, "GRIDGENE_KEY": key},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
    case = version.grid.cases.get(work_order_id="WO-1")
    assert (case.verdict, case.state) == ("prevented", "closed")
    assert "Warning for A-" in done.stdout
