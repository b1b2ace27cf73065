"""Answers that a browser saves as files."""

from collections.abc import Iterable, Sequence
from itertools import chain

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from gridgene.formats.export import BYTE_ORDER_MARK, csv_lines

CSV = "text/csv; charset=utf-8"


def saved_as(name: str) -> dict[str, str | None]:
    """The headers of a response that is a file of this name."""
    return {"Content-Disposition": content_disposition_header(True, name)}


def text_download(name: str, csv: Iterable[str | bytes]) -> StreamingHttpResponse:
    """CSV that is written already, marked so that spreadsheets take it for UTF-8."""
    return StreamingHttpResponse(chain([BYTE_ORDER_MARK], csv), content_type=CSV, headers=saved_as(name))


def csv_download(name: str, header: Sequence[str], rows: Iterable[Iterable[object]]) -> StreamingHttpResponse:
    """Streamed, so give it rows that are made as they are needed."""
    return text_download(name, csv_lines(header, rows))
