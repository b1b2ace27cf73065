"""Keeping a web process able to answer: probes from any address, and a limit on slow downloads."""

import socket
import struct
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from django.http import HttpRequest, HttpResponseBase, JsonResponse, StreamingHttpResponse
from django.shortcuts import render

from apps.core.pages import SESSION_UTILITY
from apps.core.rest.problems import MEDIA_TYPE, RETRY_SECONDS, problem
from apps.operations import views

THREADS = 16  # of a web process. A download holds one until its client has read it all.
MAX_DOWNLOADS = 12
MAX_DOWNLOADS_OF_A_UTILITY = 8
STALLED_SECONDS = 60  # A client that reads nothing for this long is dropped.
PROBES = {"/healthz": views.healthz, "/readyz": views.readyz, "/metrics": views.metrics}

Responder = Callable[[HttpRequest], HttpResponseBase]


def probes(respond: Responder) -> Responder:
    """Probes and scrapers come by address, so they are answered before the host's name is checked."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        return PROBES.get(request.path_info, respond)(request)

    return middleware


def download_limit(respond: Responder) -> Responder:
    """Leaves threads for everything else, and downloads for other utilities. Only Gunicorn is limited."""
    slots = Slots()

    def middleware(request: HttpRequest) -> HttpResponseBase:
        response = respond(request)
        client = request.META.get("gunicorn.socket")
        if not (client and isinstance(response, StreamingHttpResponse)):
            return response
        utility = _utility_of(request)
        if not slots.take(utility):
            return _refusal(request)
        content: Any = response.streaming_content
        response.streaming_content = Download(content, lambda: slots.give_back(utility))
        client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", STALLED_SECONDS, 0))
        return response

    return middleware


class Slots:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._taken: Counter[str] = Counter()

    def take(self, utility: str) -> bool:
        with self._lock:
            if self._taken.total() >= MAX_DOWNLOADS or self._taken[utility] >= MAX_DOWNLOADS_OF_A_UTILITY:
                return False
            self._taken[utility] += 1
            return True

    def give_back(self, utility: str) -> None:
        with self._lock:
            self._taken[utility] -= 1


class Download:
    """Content that says when it is closed. A generator would not, if it was never started."""

    def __init__(self, content: Iterable[bytes], on_close: Callable[[], None]) -> None:
        self._content = content
        self.close = on_close

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._content)


def _utility_of(request: HttpRequest) -> str:
    actor = getattr(request, "auth", None)
    return str(actor.utility.pk) if actor else request.session.get(SESSION_UTILITY, "")


def _refusal(request: HttpRequest) -> HttpResponseBase:
    detail = "Too many downloads are under way. Try again when one has ended."
    response: HttpResponseBase
    if request.path.startswith("/api/"):
        response = JsonResponse(problem(429, detail), status=429, content_type=MEDIA_TYPE)
    else:
        response = render(request, "operations/busy.html", {"detail": detail}, status=429)
    response["Retry-After"] = RETRY_SECONDS
    return response
