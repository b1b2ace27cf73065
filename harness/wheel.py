"""`python -m harness.wheel [REQUIREMENT]`: install the wheel, or a requirement, elsewhere and use it."""

import re
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from harness.processes import CHECKOUT, Server
from harness.servers import bare_environment


def install(folder: Path, requirement: str | None) -> str:
    if requirement is None:
        subprocess.run(
            [sys.executable, "-m", "build", "--outdir", folder, CHECKOUT], check=True, capture_output=True
        )
        requirement = str(next(folder.glob("*.whl")))
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    pip = [
        str(folder / "venv/bin/pip"),
        "install",
        "--quiet",
        "--constraint",
        str(CHECKOUT / "requirements.lock"),
    ]
    subprocess.run([*pip, requirement], check=True)
    return str(folder / "venv/bin/gridgene")


def use(gridgene: str, folder: Path) -> None:
    environment = bare_environment(folder / "home") | {"PYTHONPATH": ""}
    with Server("demo", environment, [gridgene]) as demo:
        page = demo.http.request("GET", f"{demo.url}/accounts/login/").data.decode()
        assets = re.findall(r'"(/static/[^"]+)"', page)
        assert "Sign in" in page and any(asset.endswith(".css") for asset in assets), page
        assert {asset: demo.status(asset) for asset in assets} == dict.fromkeys(assets, 200)
    for command in (
        "simulate operation --duration 90d --output feeder",
        "backtest --history feeder/history.csv --faults feeder/faults.csv --network feeder/network",
    ):
        subprocess.run([gridgene, *command.split()], env=environment, check=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, chdir(name):
        use(install(Path(name), sys.argv[1] if sys.argv[1:] else None), Path(name))
    print("The installed package serves styled pages and runs a backtest.")
