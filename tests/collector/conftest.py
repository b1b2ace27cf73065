"""A collector, and a real server behind a relay that can fail."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import urllib3
from click.testing import CliRunner

from gridgene.commands.collect import command
from harness.sources import MqttBroker, find_daemon


class Forwarder(BaseHTTPRequestHandler):
    def do_GET(self):
        relay = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if status := relay.status_for(self.path, body):
            self.send_error(status)
            return
        headers = dict(self.headers) | {"Connection": "close"}  # An open one keeps the database in use.
        with urllib3.PoolManager() as pool:  # A shared one would reuse a connection that is closing.
            answer = pool.request(self.command, relay.target + self.path, body=body, headers=headers)
        if self.command == "POST" and not self.path.endswith("/sources/"):
            relay.posts.append(body)
            if not relay.lets_answer_through(self.path):
                return
        self.send_response(answer.status)
        self.send_header("Content-Type", answer.headers["Content-Type"])
        self.end_headers()
        self.wfile.write(answer.data)

    do_POST = do_GET

    def log_message(self, *details):
        pass


class Relay(ThreadingHTTPServer):
    """Replace `status_for` to answer in the server's place, or `lets_answer_through` to lose its answer."""

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), Forwarder)
        self.target = target
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.posts = []  # the bodies of data that reached the server
        self.mend()

    def mend(self):
        self.status_for = lambda path, body: None
        self.lets_answer_through = lambda path: True


@pytest.fixture
def relay(live_server, background_jobs):
    with Relay(live_server.url) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


class Collector:
    def __init__(self, folder, server, key):
        self.path = folder / "collector.toml"
        self.inbox = folder / "inbox"
        self.inbox.mkdir()
        self.text = f'server = "{server}"\nkey = "{key}"\nname = "office"\n'

    def add(self, kind, extra="", **settings):
        """A source of readings for the grid, unless `settings` say otherwise. `extra` is TOML."""
        usual = {"name": kind, "carries": "readings", "grid": "Feeder 33"}
        usual |= {"folder": "inbox", "settle": "0.01s"} if kind == "files" else {}
        lines = (f"{name} = {json.dumps(value)}\n" for name, value in (usual | settings).items())
        self.text += f"[[{kind}]]\n{''.join(lines)}{extra}\n"
        self.path.write_text(self.text)

    def run(self, *options):
        return CliRunner().invoke(command, [str(self.path), *options], catch_exceptions=False)

    def once(self, *options):
        return self.run("--once", *options).exit_code


@pytest.fixture
def collector(tmp_path, relay, curator, grid):
    return Collector(tmp_path, relay.url, curator.secret)


@pytest.fixture
def stored(admin, grid):
    """Each reading's meter and voltage, in order of time."""

    def readings():
        rows = admin.api.get(f"/api/v1/grids/{grid.pk}/readings/").json()["results"]
        return [(row["bus"], row["v_pu"]) for row in rows]

    return readings


@pytest.fixture
def reported(admin):
    """The only source, as the server knows it."""

    def source():
        rows = admin.api.get("/api/v1/sources/").json()["results"]
        assert len(rows) <= 1
        return rows[0] if rows else {}

    return source


@pytest.fixture
def mqtt(tmp_path):
    if not find_daemon("mosquitto"):
        pytest.skip("Mosquitto is not installed")
    with MqttBroker(tmp_path / "mosquitto") as broker:
        yield broker
