"""Errors as RFC 9457 problem details, which point at the field or row."""

from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

from rest_framework.exceptions import ValidationError
from rest_framework.response import Response
from rest_framework.views import exception_handler

from apps.tenants.errors import Conflict, describe
from gridgene.errors import InputError


def handle(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, InputError):
        status = 409 if isinstance(error, Conflict) else 400
        return _problem(Response(status=status), str(error), [describe(error)])
    response = exception_handler(error, context)
    if response is None:
        return None
    if isinstance(error, ValidationError):
        errors = list(_flatten(error.detail, ""))
        return _problem(
            response, ": ".join(filter(None, [errors[0].get("field"), errors[0]["detail"]])), errors
        )
    return _problem(response, response.data["detail"], [])


def _problem(response: Response, detail: str, errors: list[dict[str, Any]]) -> Response:
    status = HTTPStatus(response.status_code)
    response.data = {
        "type": "about:blank",
        "title": status.phrase,
        "status": status,
        "detail": detail,
        "errors": errors,
    }
    response.content_type = "application/problem+json"
    return response


def _flatten(detail: Any, field: str) -> Iterator[dict[str, Any]]:
    if isinstance(detail, str):
        yield {"detail": detail} | ({"field": field} if field else {})
        return
    for name, inner in detail.items() if isinstance(detail, dict) else enumerate(detail):
        is_message = name == "non_field_errors" or (isinstance(detail, list) and isinstance(inner, str))
        yield from _flatten(inner, field if is_message else f"{field}.{name}".lstrip("."))
