import json
import ssl
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_network

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from django.db import transaction
from django.utils import timezone

from apps.cases.models import Case
from apps.cases.serializers import CaseSerializer
from apps.cases.services import life
from apps.cases.services.record import announce
from apps.grids.services.equipment import component_rows
from apps.integrations import outbound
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
        self.headers = {"Location": "/elsewhere"}

    def verify_request(self, request, address):
        self.connections += 1
        return True

    def answer(self, handler):
        handler.send_response(self.status)
        for header in self.headers.items():
            handler.send_header(*header)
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
def certificate(tmp_path):
    """A file with a key and its own certificate for `localhost`."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=localhost")
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, file = serialization.Encoding.PEM, tmp_path / "own.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(private + certificate.public_bytes(pem))
    return file


@pytest.fixture
def server_tls(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    return context


@pytest.fixture
def trust(certificate, monkeypatch):
    """Call it to trust the certificate, as the manual says to trust a private authority."""

    def trust():
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        outbound._tls.cache_clear()

    yield trust
    outbound._tls.cache_clear()


@pytest.fixture
def secure_receiver(receivers, server_tls):
    def secure(server):
        server.socket = server_tls.wrap_socket(server.socket, server_side=True)
        server.url = f"https://localhost:{server.server_port}/hook"

    return receivers(secure)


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
    def warn(line="L9", grid=grid, **values):
        grid.refresh_from_db()
        part = Component(Kind.LINE, line)
        case = Case.objects.create(
            grid=grid,
            kind="warning",
            component=component_rows(grid, [part])[part],
            raised_at=timezone.now(),
            **values,
        )
        life.begin(case, "Raised")
        announce(grid, "warning.raised", CaseSerializer(case).data)
        return case

    return warn
