"""Errors as RFC 9457 problem details, which point at the field or row."""

from collections.abc import Callable, Iterator
from http import HTTPStatus
from itertools import islice
from typing import Any

from django.core.exceptions import RequestDataTooBig
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.log import log_response
from rest_framework.exceptions import ValidationError
from rest_framework.response import Response
from rest_framework.views import exception_handler

from apps.core.errors import Conflict, describe
from apps.core.rest.parsing import TooLarge
from gridgene.errors import InputError

MEDIA_TYPE = "application/problem+json"
MAX_ERRORS = 100
RETRY_SECONDS = 5
_DETAILS = {
    400: "The request is malformed, or is for a host that this installation does not serve.",
    404: "There is no such route. /api/v1/docs/ lists them.",
    500: "GridGene met an internal error. Its log has more.",
}


def problem(status: int, detail: str, errors: list[dict[str, Any]] | None = None) -> dict[str, Any]:
    title = HTTPStatus(status).phrase
    return {"type": "about:blank", "title": title, "status": status, "detail": detail, "errors": errors or []}


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    """What an endpoint raises."""
    if isinstance(error, InputError):
        status = 409 if isinstance(error, Conflict) else 400
        return _filled(Response(status=status), str(error), [describe(error)])
    response = exception_handler(
        TooLarge(str(error)) if isinstance(error, RequestDataTooBig) else error, context
    )
    if response is None:
        return None
    if isinstance(error, ValidationError):
        errors = list(islice(_flatten(error.detail, ""), MAX_ERRORS))
        return _filled(
            response, ": ".join(filter(None, [errors[0].get("field"), errors[0]["detail"]])), errors
        )
    return _filled(response, response.data["detail"], [])


class ProblemMiddleware:
    """What no endpoint answers under `/api/`: unknown routes, crashes and a database that is away."""

    def __init__(self, respond: Callable[[HttpRequest], HttpResponse]) -> None:
        self.respond = respond

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.respond(request)
        if not request.path.startswith("/api/"):
            return response
        status = response.status_code
        if status == 301 and request.method not in ("GET", "HEAD"):
            # Clients follow a 301 with a GET, and would take its success for that of what they sent.
            response.status_code = 308
        elif status >= 400 and response.get("Content-Type") != MEDIA_TYPE:
            response.content = _response(status, _DETAILS.get(status, HTTPStatus(status).description)).content
            response["Content-Type"] = MEDIA_TYPE
            response["Content-Length"] = len(response.content)
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not (request.path.startswith("/api/") and isinstance(error, OperationalError | InterfaceError)):
            return None
        response = _response(503, "The database is not answering. Send the request again.")
        response["Retry-After"] = RETRY_SECONDS
        log_response(
            "Database unavailable: %s", request.path, response=response, request=request, exception=error
        )
        return response


def _response(status: int, detail: str) -> HttpResponse:
    return JsonResponse(problem(status, detail), status=status, content_type=MEDIA_TYPE)


def _filled(response: Response, detail: str, errors: list[dict[str, Any]]) -> Response:
    response.data = problem(response.status_code, detail, errors)
    response.content_type = MEDIA_TYPE
    return response


def _flatten(detail: Any, field: str) -> Iterator[dict[str, Any]]:
    if isinstance(detail, str):
        yield {"detail": detail} | ({"field": field} if field else {})
        return
    for name, inner in detail.items() if isinstance(detail, dict) else enumerate(detail):
        is_message = name == "non_field_errors" or (isinstance(detail, list) and isinstance(inner, str))
        yield from _flatten(inner, field if is_message else f"{field}.{name}".lstrip("."))
