"""A backup of a busy installation, restored elsewhere, holds every row, upload and model."""

import json
import os
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from harness import processes
from harness.processes import Api, Server
from harness.servers import bare_environment
from harness.waiting import wait_for
from tests.support.grids import records


def contents(path):
    with zipfile.ZipFile(path) as archive:
        # PostgreSQL keeps neither the order of rows nor that of a JSON object's keys.
        return {
            name: sorted(json.dumps(json.loads(line), sort_keys=True) for line in archive.open(name))
            if name.endswith(".jsonl")
            else archive.read(name)
            for name in archive.namelist()
        }


@pytest.fixture
def backup(process_environment, settings, world, admin, tmp_path):
    assert admin.secret  # Issued on first use, which must precede the backup.
    path = tmp_path / "first.zip"
    os.utime(
        next(file for file in settings.MEDIA_ROOT.rglob("*") if file.is_file()), (0, 0)
    )  # before zip's epoch
    processes.run(f"backup {path}", process_environment)
    return path


def test_a_round_trip_through_the_embedded_mode_to_postgresql(
    backup, world, admin, feeder, servers, tmp_path
):
    original = contents(backup)
    assert any(name.startswith("uploads/") for name in original)
    assert backup.stat().st_mode & 0o077 == 0
    production = servers.new_environment(tmp_path / "production")
    for environment in bare_environment(tmp_path / "embedded"), production:
        processes.run(f"restore {backup}", environment)
        processes.run(f"backup {backup}", environment)
        assert contents(backup) == original
    with pytest.raises(RuntimeError, match="the database is in use"):
        processes.run(f"restore {backup}", production)

    with Server("serve", production) as server:
        api, grid = Api(server, admin.secret), world.grid.pk
        known = len(api.every("warnings/"))
        later = replace(feeder.live, times=feeder.live.times + np.timedelta64(14, "D"))
        api("POST", f"grids/{grid}/readings/", json=records(later))
        wait_for(lambda: len(api.every("warnings/")) > known)


def test_what_is_no_backup_is_named(gridgene, tmp_path):
    (tmp_path / "notes.zip").write_text("not a zip")
    done = gridgene("restore", tmp_path / "notes.zip", env=bare_environment(tmp_path))
    assert (done.returncode, done.stderr) == (
        1,
        "Error: notes.zip: the backup is damaged (File is not a zip file)\n",
    )
