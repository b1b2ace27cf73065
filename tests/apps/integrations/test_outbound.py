import socket
import threading
from base64 import b64encode
from contextlib import suppress
from ipaddress import ip_address, ip_network
from select import select
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest

from apps.integrations import outbound

# These are only judged. Nothing connects to them.
PRIVATE = [
    "127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1",
    "192.0.0.100", "224.0.0.1", "255.255.255.255", "::1", "::", "fe80::1", "fd00::1", "fec0::1", "ff0e::1",
    "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::10.0.0.1", "64:ff9b:1::1", "2002:a00:1::1",
]  # fmt: skip
PUBLIC = ["11.0.0.1", "2a00::1", "::ffff:11.0.0.1", "64:ff9b::11.0.0.1"]


def test_only_public_addresses_are_allowed():
    assert [text for text in PRIVATE + PUBLIC if outbound.is_allowed(ip_address(text))] == PUBLIC


def test_the_operator_allows_a_network_and_no_other(settings):
    settings.WEBHOOK_NETWORKS = [ip_network("10.1.0.0/16")]
    assert [text for text in PRIVATE if outbound.is_allowed(ip_address(text))] == ["10.1.2.3"]


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433"])
def test_a_private_address_is_refused_before_connecting_however_it_is_spelt(receiver, settings, host):
    url = receiver.url.replace("127.0.0.1", host)
    allowed, settings.WEBHOOK_NETWORKS = settings.WEBHOOK_NETWORKS, []
    assert "private address" in outbound.post(url, b"{}", {}).error
    assert receiver.connections == 0
    settings.WEBHOOK_NETWORKS = allowed
    assert outbound.post(url, b"{}", {}).status == 204


def test_a_redirect_is_a_failure(receiver):
    receiver.status = 307
    assert "not followed" in outbound.post(f"{receiver.url}/é?a=b", b"{}", {}).error
    assert [path for path, *_ in receiver.requests] == ["/hook/%C3%A9?a=b"]


def for_ever(opening, piece):
    def answer(handler):
        with suppress(OSError):
            handler.wfile.write(opening)
            while True:
                handler.wfile.write(piece)
                threading.Event().wait(0.02)

    return answer


def test_an_answer_that_trickles_is_cut_off(receiver, monkeypatch):
    monkeypatch.setattr(outbound, "TIMEOUT_SECONDS", 0.5)
    receiver.answer = for_ever(b"HTTP/1.1 200 OK\r\nX-Slow: ", b"z")
    assert outbound.post(receiver.url, b"{}", {}).error == "No answer within 0.5 s."


def test_an_endless_body_is_not_read(receiver):
    receiver.answer = for_ever(b"HTTP/1.1 200 OK\r\n\r\n", b"z" * 1000)
    assert outbound.post(receiver.url, b"{}", {}).error == ""


def test_what_a_stranger_to_http_says_is_not_shown(receiver):
    receiver.answer = lambda handler: handler.wfile.write(b"220 internal.example ready\r\n")
    assert (
        outbound.post(receiver.url, b"{}", {}).error == "The receiver's address or answer is not valid HTTP."
    )


def test_tls_needs_a_trusted_certificate_for_the_name(secure_receiver, trust):
    url = secure_receiver.url
    assert "certificate verify failed" in outbound.post(url, b"{}", {}).error
    trust()
    assert "mismatch" in outbound.post(url.replace("localhost", "127.0.0.1"), b"{}", {}).error
    assert outbound.post(url, b"{}", {}).status == 204


class Tunnel(StreamRequestHandler):
    """A proxy that wants a password, and connects only to loopback."""

    def handle(self):
        head = b"".join(iter(self.rfile.readline, b"\r\n"))
        host, port = head.split()[1].decode().rsplit(":", 1)
        self.server.targets.append(host)
        if b64encode(b"gridgene:p@ss") not in head:
            self.wfile.write(b"HTTP/1.1 407 Who?\r\n\r\n")
            return
        with socket.create_connection(("127.0.0.1", int(port))) as onward, suppress(OSError):
            self.wfile.write(b"HTTP/1.1 200 Connected\r\n\r\n")
            other = {onward: self.connection, self.connection: onward}
            while data := (ready := select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


@pytest.fixture
def proxy(settings):
    with ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.targets = []
        settings.WEBHOOK_PROXY = f"http://gridgene:p%40ss@127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_proxy_is_given_the_checked_address_and_tls_checks_the_name(
    proxy, secure_receiver, receiver, trust
):
    trust()
    assert outbound.post(secure_receiver.url, b"{}", {}).status == 204
    assert outbound.post(receiver.url, b"{}", {}).status == 204
    assert proxy.targets == ["127.0.0.1", "127.0.0.1"]
    ((_, headers, _),) = secure_receiver.requests
    assert headers["Host"].startswith("localhost:")
    assert "Proxy-Authorization" not in headers


def test_a_private_address_is_refused_before_a_proxy_is_asked(proxy, receiver, settings):
    settings.WEBHOOK_NETWORKS = []
    assert "private address" in outbound.post(receiver.url.replace("127.0.0.1", "localhost"), b"{}", {}).error
    assert (proxy.targets, receiver.connections) == ([], 0)


def test_a_proxys_refusal_is_named_and_a_listed_network_goes_round_it(proxy, receiver, settings):
    settings.WEBHOOK_PROXY = settings.WEBHOOK_PROXY.replace("p%40ss", "wrong")
    assert outbound.post(receiver.url, b"{}", {}).error == "The proxy answered 407."
    settings.WEBHOOK_DIRECT_NETWORKS = [ip_network("127.0.0.1")]
    assert outbound.post(receiver.url, b"{}", {}).status == 204
    assert len(proxy.targets) == 1
