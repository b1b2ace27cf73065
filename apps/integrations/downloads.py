"""The register with its risks, as CSV."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from django.db.models import QuerySet
from django.http import StreamingHttpResponse

from apps.core.downloads import csv_download
from apps.integrations.services import risk

COLUMNS = [
    "grid", "asset_id", "mrid", "name", "component_kind", "component", "risk", "reason", "open_warnings",
    "faults", "last_fault_at", "priority", "headline", "phase",
]  # fmt: skip


def assets_csv(rows: QuerySet[Any]) -> StreamingHttpResponse:
    return csv_download("assets.csv", COLUMNS, _cells(rows))


def _cells(rows: QuerySet[Any]) -> Iterator[tuple[object, ...]]:
    assets = rows.iterator(chunk_size=2000)
    while batch := list(islice(assets, 2000)):
        for row in risk.describe(batch):
            part = row.component
            yield (
                *(row.grid, row.asset_id, row.mrid, row.name, part and part.kind, part and part.name),
                *(row.risk, row.reason, row.open_warnings, row.faults, row.last_fault_at),
                *(row.priority, row.headline, row.phase),
            )
