"""How soon the command answers, and the demo shows its first page."""

import tempfile
import time
from pathlib import Path

from benchmarks.result import Result, best_seconds
from harness import processes
from harness.servers import bare_environment
from harness.waiting import wait_for


def run(scale: float) -> Result:
    """Neither the command nor the demo has a size, so the scale changes nothing."""
    with tempfile.TemporaryDirectory() as home:
        environment = bare_environment(Path(home))
        help_seconds = best_seconds(lambda: processes.run("--help", environment))
        start = time.perf_counter()
        with processes.Server("demo", environment) as demo:
            wait_for(lambda: "API key" in demo.output and demo.status("/accounts/login/") == 200)
            demo_seconds = time.perf_counter() - start
    figures = {"help_s": help_seconds, "demo_first_page_s": demo_seconds}
    return Result(
        "--help ≤ 1 s; the demo's first page ≤ 10 s", help_seconds <= 1 and demo_seconds <= 10, figures
    )
