"""Refuses a body that is too large by its declared length, before any of it is read or stored."""

from collections.abc import Callable
from http import HTTPStatus

from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render

from apps.core.rest.problems import MEDIA_TYPE, problem
from gridgene.formats import limits


def body_limit(respond: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        is_upload = request.content_type == "multipart/form-data"
        limit = limits.FILE_BYTES if is_upload else settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        length = str(request.META.get("CONTENT_LENGTH", ""))
        if length.isdecimal() and int(length) > limit:
            return _refusal(
                request, f"This request is over the limit of {limit // limits.MEGABYTE:,} MB. Split it."
            )
        return respond(request)

    return middleware


def _refusal(request: HttpRequest, detail: str) -> HttpResponse:
    status = HTTPStatus.REQUEST_ENTITY_TOO_LARGE
    if not request.path.startswith("/api/"):
        return render(request, "history/too_large.html", {"detail": detail}, status=status)
    return JsonResponse(problem(status, detail), status=status, content_type=MEDIA_TYPE)
