"""One POST to an address that a user gave: bounded in time, and kept out of private networks.

A name is resolved here, and the very address that was checked is connected to, so that the name cannot
resolve otherwise in between. A proxy is likewise asked for a tunnel to that address, never to the name.
"""

import http.client
import socket
import ssl
import threading
import time
from base64 import b64encode
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import unquote, urlsplit

from django.conf import settings
from django.utils.encoding import iri_to_uri
from django.utils.http import parse_http_date_safe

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
    retry_after_seconds: float = 0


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
    start = time.monotonic()
    status = None
    retry_after = ""
    try:
        status, retry_after = _exchange(url, body, headers, start + TIMEOUT_SECONDS)
        error = "" if 200 <= status < 300 else f"The receiver answered {status}."
        error += " Redirects are not followed." if 300 <= status < 400 else ""
    except OSError as trouble:
        error = f"{str(trouble.strerror or trouble).rstrip('.')}."
    except (http.client.HTTPException, ValueError):
        error = "The receiver's address or answer is not valid HTTP."
    seconds = time.monotonic() - start
    if status is None and seconds >= TIMEOUT_SECONDS:
        error = f"No answer within {TIMEOUT_SECONDS} s."
    return Answer(status, error, round(seconds, 3), _seconds_until(retry_after))


def _seconds_until(retry_after: str) -> float:
    """The header is a number of seconds or a date. Anything else asks for no wait."""
    if retry_after.isdecimal():
        return float(retry_after)
    date = parse_http_date_safe(retry_after)
    return max(date - time.time(), 0) if date else 0


def _exchange(url: str, body: bytes, headers: Mapping[str, str], deadline: float) -> tuple[int, str]:
    """The answer's status and its `Retry-After`."""
    parts = urlsplit(url)
    is_secure = parts.scheme == "https"
    host = parts.hostname or ""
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
            return response.status, response.getheader("Retry-After", "").strip()


def _connect(host: str, port: int, deadline: float) -> socket.socket:
    """To the first of the host's addresses that is allowed and answers."""
    trouble: OSError = PermissionError(f"{host} {PRIVATE}")
    for *_, place in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM):
        address = ip_address(place[0])
        if not is_allowed(address):
            continue
        is_direct = any(address in network for network in settings.WEBHOOK_DIRECT_NETWORKS)
        try:
            if settings.WEBHOOK_PROXY and not is_direct:
                return _tunnel(address, port, deadline)
            return _open(str(address), port, deadline)
        except OSError as error:
            trouble = error
    raise trouble


def _open(host: str, port: int, deadline: float) -> socket.socket:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    return socket.create_connection((host, port), min(left, CONNECT_SECONDS))


def _tunnel(address: IPv4Address | IPv6Address, port: int, deadline: float) -> socket.socket:
    """Through the proxy, by HTTP's CONNECT."""
    proxy = urlsplit(settings.WEBHOOK_PROXY)
    target = f"[{address}]:{port}" if address.version == 6 else f"{address}:{port}"
    headers = {"Host": target}
    if proxy.username:
        credentials = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
        headers["Proxy-Authorization"] = f"Basic {b64encode(credentials.encode()).decode()}"
    link = http.client.HTTPConnection(proxy.hostname or "", proxy.port or 80)
    try:
        plain = _open(link.host, link.port, deadline)
    except OSError as error:
        raise ConnectionError(f"The proxy cannot be reached: {error.strerror or error}") from error
    with plain, _cut_at(deadline, plain), closing(link):
        link.sock = plain.dup()  # It closes its socket after the answer.
        link.request("CONNECT", target, headers=headers)
        with link.getresponse() as response:
            if not 200 <= response.status < 300:
                raise ConnectionError(f"The proxy answered {response.status}")
        return plain.dup()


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
