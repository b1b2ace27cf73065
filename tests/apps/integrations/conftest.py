import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_network

import pytest
from django.db import transaction
from django.utils import timezone

from apps.cases.models import Case
from apps.cases.serializers import CaseSerializer
from apps.cases.services import life
from apps.cases.services.record import announce
from apps.grids.services.equipment import component_rows
from apps.integrations.services.senders import Sender
from gridgene.network.model import Component, Kind


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.path, dict(self.headers), body))
        self.server.answer(self)

    def log_message(self, *details):
        pass


class Receiver(ThreadingHTTPServer):
    """On loopback. It answers with `status`, unless `answer` is replaced."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.status, self.requests, self.connections = 204, [], 0

    def verify_request(self, request, address):
        self.connections += 1
        return True

    def answer(self, handler):
        handler.send_response(self.status)
        handler.send_header("Location", "/elsewhere")
        handler.end_headers()

    @property
    def events(self):
        return [json.loads(body) for *_, body in self.requests]


@pytest.fixture
def receivers(settings):
    settings.WEBHOOK_NETWORKS = [ip_network("127.0.0.1")]
    started = []

    def start(prepare=lambda server: None):
        started.append(server := Receiver())
        prepare(server)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        return server

    yield start
    for server in started:
        server.shutdown()
        server.server_close()


@pytest.fixture
def receiver(receivers):
    return receivers()


@pytest.fixture
def deliver(transactional_db, run_jobs):
    """Runs jobs, and waits for the threads that they start, until nothing is due."""

    def deliver():
        run_jobs()
        while senders := [thread for thread in threading.enumerate() if isinstance(thread, Sender)]:
            for sender in senders:
                sender.join()
            run_jobs()

    return deliver


@pytest.fixture
def warn(grid):
    """Raises a warning for a line, without the matching that would find it."""

    @transaction.atomic
    def warn(line="L9", grid=grid):
        grid.refresh_from_db()
        part = Component(Kind.LINE, line)
        case = Case.objects.create(
            grid=grid, kind="warning", component=component_rows(grid, [part])[part], raised_at=timezone.now()
        )
        life.begin(case, "Raised")
        announce(grid, "warning.raised", CaseSerializer(case).data)
        return case

    return warn
