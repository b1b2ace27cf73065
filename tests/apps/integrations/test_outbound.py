import ssl
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address, ip_network

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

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


def test_tls_needs_a_trusted_certificate_for_the_name(receivers, tmp_path, monkeypatch):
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
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    receiver = receivers(
        lambda one: setattr(one, "socket", context.wrap_socket(one.socket, server_side=True))
    )
    url = f"https://localhost:{receiver.server_port}/"

    assert "certificate verify failed" in outbound.post(url, b"{}", {}).error
    monkeypatch.setattr(outbound, "_tls", lambda: ssl.create_default_context(cafile=file))
    assert "mismatch" in outbound.post(url.replace("localhost", "127.0.0.1"), b"{}", {}).error
    assert outbound.post(url, b"{}", {}).status == 204
