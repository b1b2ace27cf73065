"""An asset-management system's whole round with GridGene.

It syncs assets, streams readings, takes the warning by webhook, raises a work order and closes it.

    export GRIDGENE_URL=http://127.0.0.1:8000 GRIDGENE_KEY=gg_...
    python asset_management.py "Feeder 33" assets.csv readings.csv

`assets.csv` has the columns asset_id, name, kind and component. `readings.csv` has timestamp, bus, v_pu,
p_mw and q_mvar, in order of time. The grid needs a published gene table, and the key every permission.
The receiver listens on loopback, so run GridGene here with GRIDGENE_WEBHOOK_NETWORKS=127.0.0.1.
"""

import csv
import os
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import groupby, islice
from pathlib import Path
from queue import Empty, Queue
from typing import Any

import urllib3
from standardwebhooks import Webhook, WebhookVerificationError

API = f"{os.environ['GRIDGENE_URL'].rstrip('/')}/api/v1/"
INSTANTS = 96  # to a request; a live system sends each as it comes
PATIENCE_SECONDS = 120

# Every call here is safe to repeat. urllib3 waits as long as `Retry-After` says.
http = urllib3.PoolManager(
    timeout=60,
    retries=urllib3.Retry(5, backoff_factor=1, allowed_methods=None, status_forcelist=[429, 502, 503]),
)


def call(method: str, path: str, body: Any = None) -> Any:
    headers = {"Authorization": f"Bearer {os.environ['GRIDGENE_KEY']}", "Idempotency-Key": str(uuid.uuid4())}
    response = http.request(method, API + path, json=body, headers=headers)
    if response.status >= 400:
        sys.exit(f"{method} {path}: {response.json()['detail']}")
    return response.json() if response.data else None


def sync_assets(grid: str, register: Path) -> None:
    with register.open(encoding="utf-8-sig", newline="") as file:
        assets = [
            {
                "asset_id": row["asset_id"],
                "name": row["name"],
                "component": {"kind": row["kind"], "name": row["component"]},
            }
            for row in csv.DictReader(file)
        ]
    print("Assets:", call("POST", "assets/", {"grid": grid, "assets": assets}))


def stream_readings(grid: str, readings: Path) -> None:
    with readings.open(encoding="utf-8-sig", newline="") as file:
        instants = (list(rows) for _, rows in groupby(csv.DictReader(file), lambda row: row["timestamp"]))
        while batch := [row for instant in islice(instants, INSTANTS) for row in instant]:
            call("POST", f"grids/{grid}/readings/", batch)


class Receiver(BaseHTTPRequestHandler):
    """Verifies, queues and answers at once. A real one queues durably, and drops an `id` that it has had."""

    verifier: Webhook
    events: Queue[Any] = Queue()

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            self.events.put(self.verifier.verify(body, dict(self.headers)))
            self.send_response(204)
        except WebhookVerificationError:
            self.send_response(401)
        self.end_headers()


def work_on(warning: dict[str, Any]) -> None:
    assets = [asset["asset_id"] for asset in (warning["component"] or {}).get("assets", [])]
    print("Warning for", ", ".join(assets) or "no known asset", "at", warning["url"])
    path, order = f"warnings/{warning['id']}/", {"id": "WO-1", "url": "https://eam.example.com/orders/1"}
    call("POST", f"{path}work-order/", order)
    # The crew goes out, and reports.
    call("POST", f"{path}work-order/", order | {"finding": "prevented", "comment": "Replaced a burnt clamp."})
    closed = call("POST", f"{path}close/", {})
    print(f"Work order {closed['work_order_id']}: {closed['verdict']}, {closed['state']}")


def main(grid_name: str, register: str, readings: str) -> None:
    grids = {grid["name"]: grid["id"] for grid in call("GET", "grids/?limit=1000")["results"]}
    grid = grids.get(grid_name) or sys.exit(f"The key sees only these grids: {', '.join(grids)}")
    sync_assets(grid, Path(register))

    server = HTTPServer(("127.0.0.1", 0), Receiver)
    url = f"http://127.0.0.1:{server.server_port}/"
    webhook = call("POST", "webhooks/", {"url": url, "types": ["warning.raised"], "grids": [grid]})
    Receiver.verifier = Webhook(webhook["secret"])
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        stream_readings(grid, Path(readings))
        work_on(Receiver.events.get(timeout=PATIENCE_SECONDS)["data"])
    except Empty:
        print("These readings raised no warning.")
    finally:
        call("DELETE", f"webhooks/{webhook['id']}/")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 4 else sys.exit(__doc__)
