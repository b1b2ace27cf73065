"""A large CSV, from the file to stored, indexed and summarised for charts, beside plain PostgreSQL.

The peer takes its quickest way: COPY into a bare table, then the index, then one level of summaries.
"""

import re
import tempfile
import time
from pathlib import Path

import numpy as np

from apps.history import blocks
from benchmarks import feeder
from benchmarks.result import Result
from harness.deployment import Deployment, deployed
from harness.waiting import wait_for

READINGS = 10_000_000
TABLE = "CREATE TABLE reading (time timestamptz, bus text, v_pu real, p_mw real, q_mvar real)"
INDEX = "ALTER TABLE reading ADD PRIMARY KEY (bus, time)"
SUMMARIES = """CREATE TABLE summary AS
    SELECT bus, date_trunc('day', time) AS day, min(v_pu) AS v_low, max(v_pu) AS v_high,
        min(p_mw) AS p_low, max(p_mw) AS p_high, min(q_mvar) AS q_low, max(q_mvar) AS q_high
    FROM reading GROUP BY 1, 2"""
SUMMARISED = """SELECT 1 FROM jobs_job WHERE kind = 'summarise' AND state NOT IN ('queued', 'running')
    AND NOT EXISTS (SELECT FROM history_block WHERE NOT is_summarised)"""


def run(scale: float) -> Result:
    with tempfile.TemporaryDirectory() as folder, deployed() as deployment:
        path = Path(folder, "history.csv")
        readings = feeder.simulate(int(READINGS * scale / feeder.BUSES)).samples.to_readings()
        feeder.as_table(readings).write_csv(path, float_precision=5)
        grid = feeder.create_grid(deployment.api, "Imported")
        data = path.read_bytes()
        deployment.wait_until_idle()
        start = time.perf_counter()
        job = deployment.api.upload(grid, "history", {path.name: data})
        uploaded = time.perf_counter()
        with deployment.connect(autocommit=True) as database:  # Asking the API so often would slow the job.
            ended = "SELECT finished_at FROM jobs_job WHERE id = %s AND finished_at IS NOT NULL"
            wait_for(lambda: database.execute(ended, [job["id"]]).fetchone(), 3600, every=0.01)
            stored = time.perf_counter()
            wait_for(lambda: database.execute(SUMMARISED).fetchone(), 3600, every=0.05)
        seconds = time.perf_counter() - start
        deployment.api.finish(job)
        deployment.wait_until_idle(within_seconds=5)  # Checking the voltage limits must not slow the peer.
        copy_seconds = _copy(deployment, path)
        size, same = _compare(deployment)
        status = Path(f"/proc/{deployment.workers['worker heavy'].job_pid}/status").read_text()
    megabytes = int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) / 1000
    figures = {
        "readings": len(readings),
        "import_s": seconds,
        "of_which_upload_s": uploaded - start,
        "until_stored_s": stored - start,
        "postgresql_s": copy_seconds,
        "bytes_per_reading": size / len(readings),
        "worker_peak_mb": megabytes,
        "same_answer": same,
    }
    met = same and copy_seconds / seconds >= 3 and size <= 16 * len(readings) and megabytes <= 1000
    return Result("≥ 3× PostgreSQL; ≤ 16 bytes a reading; ≤ 1 GB", met, figures, copy_seconds / seconds)


def _copy(deployment: Deployment, path: Path) -> float:
    start = time.perf_counter()
    with deployment.connect() as database, path.open("rb") as file:
        database.execute(TABLE)
        with database.cursor().copy("COPY reading FROM STDIN (FORMAT csv, HEADER)") as copy:
            while chunk := file.read(1 << 20):
                copy.write(chunk)
        database.execute(INDEX)
        database.execute(SUMMARIES)
    return time.perf_counter() - start


def _compare(deployment: Deployment) -> tuple[int, bool]:
    """The bytes that blocks and summaries take, and whether the blocks hold the rows' count and sums."""
    with deployment.connect() as database:
        [(size,)] = database.execute(
            "SELECT pg_total_relation_size('history_block') + pg_total_relation_size('history_summary')"
        )
        [theirs] = database.execute("SELECT count(*), sum(v_pu::float8), sum(p_mw::float8) FROM reading")
        ours = np.zeros(3)
        for (data,) in database.cursor(binary=True).stream("SELECT data FROM history_block"):
            values = blocks.decode(data).values.astype(float)
            ours += [len(values), *np.nansum(values[:, :2], axis=0)]
    return size, bool(np.allclose(ours, theirs, rtol=1e-8))
