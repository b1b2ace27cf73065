"""Uploads that cannot be taken, with the cause. One that declares too great a length is not even read."""

import sys
from collections.abc import Callable
from http import HTTPStatus

from django.conf import settings
from django.core.exceptions import TooManyFilesSent
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views import defaults

from apps.core.rest.problems import MEDIA_TYPE, problem
from apps.core.shortages import shortage_of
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


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    """The site's `handler400`. Django's own would not say which limit was passed."""
    if isinstance(exception, TooManyFilesSent):
        limit = settings.DATA_UPLOAD_MAX_NUMBER_FILES
        return _refusal(request, f"An upload may have at most {limit:,} files. Send more as one zip.")
    return defaults.bad_request(request, exception)


def server_error(request: HttpRequest) -> HttpResponse:
    """The site's `handler500`. A disk may fill while a form's files are received, before any view runs."""
    if shortage := shortage_of(sys.exception()):
        return _refusal(request, shortage.message, HTTPStatus.INSUFFICIENT_STORAGE)
    return defaults.server_error(request)


def _refusal(
    request: HttpRequest, detail: str, status: HTTPStatus = HTTPStatus.REQUEST_ENTITY_TOO_LARGE
) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse(problem(status, detail), status=status, content_type=MEDIA_TYPE)
    title = "No room" if status == HTTPStatus.INSUFFICIENT_STORAGE else "Too large"
    return render(request, "history/refusal.html", {"title": title, "detail": detail}, status=status)
