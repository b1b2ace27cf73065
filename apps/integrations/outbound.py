"""One POST to an address that a user gave: bounded in time, and kept out of private networks."""

import http.client
import socket
import ssl
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

from django.conf import settings
from django.utils.encoding import iri_to_uri

TIMEOUT_SECONDS = 15  # for connecting, sending and the answer together
CONNECT_SECONDS = 5  # for each of a host's addresses
PRIVATE = "is a private address, and GRIDGENE_WEBHOOK_NETWORKS does not allow it"

_GLOBAL_UNICAST = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
_PROTOCOL_ASSIGNMENTS = ip_network("192.0.0.0/24")  # Older Pythons take most of it for public.


@dataclass(frozen=True)
class Answer:
    status: int | None
    error: str  # empty if the receiver took it
    seconds: float


def is_allowed(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    if any(address in network for network in settings.WEBHOOK_NETWORKS):
        return True
    is_unicast = address in _GLOBAL_UNICAST if address.version == 6 else not address.is_multicast
    return is_unicast and address.is_global and address not in _PROTOCOL_ASSIGNMENTS


def post(url: str, body: bytes, headers: Mapping[str, str]) -> Answer:
    """No redirect is followed, and the answer's body is never read."""
    start, status = time.monotonic(), None
    try:
        status = _exchange(url, body, headers, start + TIMEOUT_SECONDS)
        error = "" if 200 <= status < 300 else f"The receiver answered {status}."
        error += " Redirects are not followed." if 300 <= status < 400 else ""
    except OSError as trouble:
        error = f"{str(trouble.strerror or trouble).rstrip('.')}."
    except (http.client.HTTPException, ValueError):
        error = "The receiver's address or answer is not valid HTTP."
    seconds = time.monotonic() - start
    if status is None and seconds >= TIMEOUT_SECONDS:
        error = f"No answer within {TIMEOUT_SECONDS} s."
    return Answer(status, error, round(seconds, 3))


def _exchange(url: str, body: bytes, headers: Mapping[str, str], deadline: float) -> int:
    parts = urlsplit(url)
    is_secure, host = parts.scheme == "https", parts.hostname or ""
    link = (
        http.client.HTTPSConnection(host, 443, context=_tls())
        if is_secure
        else http.client.HTTPConnection(host, 80)
    )
    link.port = parts.port or link.port
    with _connect(host, link.port, deadline) as plain, _cut_at(deadline, plain), closing(link):
        link.sock = _tls().wrap_socket(plain, server_hostname=host) if is_secure else plain
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        link.request("POST", iri_to_uri(target), body, headers)
        with link.getresponse() as response:
            if time.monotonic() >= deadline:  # The cut looks like the end of the headers.
                raise TimeoutError
            return response.status


def _connect(host: str, port: int, deadline: float) -> socket.socket:
    """To the very address that was checked, so that a name cannot resolve otherwise in between."""
    trouble: OSError = PermissionError(f"{host} {PRIVATE}")
    for *_, place in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM):
        if (left := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        if is_allowed(ip_address(place[0])):
            try:
                return socket.create_connection((str(place[0]), port), min(left, CONNECT_SECONDS))
            except OSError as error:
                trouble = error
    raise trouble


@contextmanager
def _cut_at(deadline: float, connected: socket.socket) -> Iterator[None]:
    """A socket's own timeout starts afresh with each byte, so a receiver could trickle for ever."""

    def cut() -> None:
        with suppress(OSError):
            handle.shutdown(socket.SHUT_RDWR)

    with connected.dup() as handle:  # TLS takes the original over.
        connected.settimeout(TIMEOUT_SECONDS)
        timer = threading.Timer(deadline - time.monotonic(), cut)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()
