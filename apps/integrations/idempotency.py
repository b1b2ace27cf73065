"""`Idempotency-Key`: a POST that is repeated gets the first answer, and does nothing again."""

import hashlib
import json
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.db import transaction
from django.http import QueryDict
from django.utils import timezone
from django.utils.crypto import salted_hmac
from rest_framework.exceptions import APIException
from rest_framework.response import Response

from apps.core.rest.bases import IDEMPOTENCY_HEADER, IDEMPOTENCY_LENGTH, ScopedViewSet
from apps.integrations.models import Receipt
from gridgene.errors import InputError

KEPT_FOR = timedelta(days=1)


class KeyReused(APIException):
    status_code = 422
    default_detail = f"This {IDEMPOTENCY_HEADER} was used for a different request."


def once(view: ScopedViewSet, handler: Callable[..., Any], request: Any, **route: Any) -> Any:
    """The receipt commits with the work, so a concurrent repeat waits for it, and a failure leaves none."""
    key = request.headers[IDEMPOTENCY_HEADER]
    if not (0 < len(key) <= IDEMPOTENCY_LENGTH and key.isascii() and key.isprintable()):
        raise InputError(
            f"give 1 to {IDEMPOTENCY_LENGTH} printable ASCII characters", field=IDEMPOTENCY_HEADER
        )
    fingerprint = _fingerprint(request)
    ours = {"api_key": view.actor.key, "key": key}
    with transaction.atomic():
        expired().filter(**ours).delete()
        receipt, is_new = Receipt.objects.get_or_create(**ours, defaults={"fingerprint": fingerprint})
        if receipt.fingerprint != fingerprint:
            raise KeyReused
        if not is_new:
            return Response(**receipt.answer or {})
        response = handler(request, **route)
        if not isinstance(response, Response):  # A download creates nothing.
            receipt.delete()
            return response
        location = {name: response[name] for name in ["Location"] if name in response}
        receipt.answer = {
            "status": response.status_code,
            "headers": location | {"Idempotent-Replayed": "true"},
            "data": _blanked(response.data, view.shown_once),
        }
        receipt.save(update_fields=["answer"])
    return response


def expired() -> Any:
    return Receipt.objects.filter(created_at__lt=timezone.now() - KEPT_FOR)


def _fingerprint(request: Any) -> str:
    """Of the parsed body, since a client draws a new multipart boundary for each attempt."""
    body = dict(request.data.lists()) if isinstance(request.data, QueryDict) else request.data
    text = json.dumps([request.get_full_path(), body], sort_keys=True, default=_file_digest)
    return salted_hmac(__name__, text, algorithm="sha256").hexdigest()


def _file_digest(file: UploadedFile) -> list[str | None]:
    digest = hashlib.sha256()
    for chunk in file.chunks():
        digest.update(chunk)
    file.seek(0)
    return [file.name, digest.hexdigest()]


def _blanked(data: Any, secrets: tuple[str, ...]) -> Any:
    if not isinstance(data, dict):
        return data
    return {name: "" if value and name in secrets else value for name, value in data.items()}
