"""JSON within stated limits, holding only what a database can store."""

import json
import math
import re
from io import BytesIO
from typing import IO, Any

import numpy as np
from django.conf import settings
from django.core.handlers.wsgi import WSGIRequest
from django.http import HttpRequest
from rest_framework import parsers
from rest_framework.exceptions import APIException, ParseError

from gridgene.errors import InputError
from gridgene.formats.limits import MEGABYTE

JSON_BYTES = 20 * MEGABYTE  # Parsed, it may take thirty times as much memory.
JSON_DEPTH = 32
JSON_CONTAINERS = 600_000  # objects and lists: more than there is room for readings
JSON_VALUES = 2_500_000  # likewise

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_SUSPECT_ESCAPE = re.compile(rb"\\u(?:0000|[dD][89a-fA-F])")
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # +1 and -1 as signed bytes
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


class TooLarge(APIException):
    status_code = 413


class JsonParser(parsers.JSONParser):
    def parse(self, stream: IO[Any], media_type: Any = None, parser_context: Any = None) -> Any:
        raw = stream.read(JSON_BYTES + 1)
        if len(raw) > JSON_BYTES:
            raise TooLarge(f"JSON may be at most {JSON_BYTES // MEGABYTE} MB long. Split it.")
        if raw.count(b"{") + raw.count(b"[") > JSON_CONTAINERS:
            raise TooLarge(f"JSON may hold at most {JSON_CONTAINERS:,} objects and lists. Split it.")
        if raw.count(b",") > JSON_VALUES:
            raise TooLarge(f"JSON may hold at most {JSON_VALUES:,} values. Split it.")
        if depth(raw) > JSON_DEPTH:
            raise ParseError(f"JSON may be nested at most {JSON_DEPTH} deep.")
        try:
            data = json.loads(raw.decode("utf-8-sig"), parse_float=_finite, parse_constant=_finite)
        except ValueError as error:
            raise ParseError(f"The body is not JSON in UTF-8: {error}") from error
        if _SUSPECT_ESCAPE.search(raw):
            check_text(data)
        if parser_context and isinstance(data, dict | list):
            parser_context["view"].parsed_json = data
        return data


class ChunkedBody:
    """Django takes a body of no stated length for an empty one, and some clients send all JSON so.

    `request` stands in for the original. Its body can be read once `gather` has been called.
    """

    def __init__(self, original: HttpRequest) -> None:
        self._environ = original.META
        self._limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        self._body = BytesIO()
        self.request = WSGIRequest(original.META | {"wsgi.input": self._body, "CONTENT_LENGTH": self._limit})

    @staticmethod
    def is_body_of(request: HttpRequest) -> bool:
        return "HTTP_TRANSFER_ENCODING" in request.META and not request.META.get("CONTENT_LENGTH")

    def gather(self) -> None:
        if not self._environ.get("wsgi.input_terminated"):  # Gunicorn decodes the chunks, and says so.
            raise ParseError("This server needs a Content-Length.")
        try:
            length = self._body.write(self._environ["wsgi.input"].read(self._limit + 1))
        except OSError as error:
            raise ParseError("The body's chunks are malformed or cut short.") from error
        if length > self._limit:
            raise TooLarge(
                f"Without a Content-Length, a body may be at most {self._limit // MEGABYTE} MB long."
            )
        self._body.seek(0)
        self.request.META["CONTENT_LENGTH"] = str(length)

    def close(self) -> None:
        self._body.close()


def depth(raw: bytes) -> int:
    """How deep the brackets outside strings go, found without building anything."""
    marks = raw.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_STEPS, _NOT_STRUCTURE)
    steps = np.frombuffer(marks.replace(b'""', b""), np.int8)
    is_quote = steps == ord('"')
    is_text = np.logical_xor.accumulate(is_quote) | is_quote
    return int(steps[~is_text].cumsum(dtype=np.int32).max(initial=0))


def check_text(value: Any, field: str = "") -> None:
    """PostgreSQL stores no NUL, and UTF-8 no half of a surrogate pair."""
    if isinstance(value, str):
        if found := _UNSTORABLE.search(value):
            raise InputError(f"text may not hold the character U+{ord(found[0]):04X}", field=field)
    elif isinstance(value, dict | list):
        for name, inner in value.items() if isinstance(value, dict) else enumerate(value):
            check_text(name, field)
            check_text(inner, f"{field}.{name}" if field else str(name))


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:30]} is no finite number. Write null for a missing value.")
    return number
