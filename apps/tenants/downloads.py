"""Tables to download."""

from collections.abc import Iterable, Sequence
from itertools import chain

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from gridgene.formats.export import BYTE_ORDER_MARK, csv_lines


def csv_download(name: str, header: Sequence[str], rows: Iterable[Iterable[object]]) -> StreamingHttpResponse:
    """Streamed, so give it rows that are made as they are needed."""
    return StreamingHttpResponse(
        chain([BYTE_ORDER_MARK], csv_lines(header, rows)),
        content_type="text/csv; charset=utf-8",
        headers={"Content-Disposition": content_disposition_header(True, name)},
    )
