"""Warnings as CSV."""

from django.db.models import QuerySet
from django.http import StreamingHttpResponse

from apps.cases.models import Case
from apps.core.downloads import csv_download

COLUMNS = [
    "id", "grid", "raised_at", "cleared_at", "component_kind", "component", "assets", "score", "threshold",
    "confidence", "state", "acknowledged_at", "assigned_to", "verdict", "actual_component", "work_order",
    "in_planned_work", "in_storm", "ended_in_outage", "priority", "summary", "defect", "phase", "size",
    "unit", "customers",
]  # fmt: skip


def warnings_csv(rows: QuerySet[Case]) -> StreamingHttpResponse:
    rows = rows.prefetch_related("actual_component")
    return csv_download("warnings.csv", COLUMNS, map(_cells, rows.iterator(chunk_size=500)))


def _cells(row: Case) -> list[object]:
    part, warning = row.component, row.earlywarning
    return [
        *(row.pk, row.grid, row.raised_at, row.cleared_at),
        *((part.kind, part.name, part.assets_text) if part else (None, None, None)),
        *(warning.score, warning.threshold, warning.confidence, row.state, row.acknowledged_at, row.owner),
        *(row.verdict, row.actual_component, row.work_order_id, row.in_planned_work, row.in_storm),
        *(row.ended_in_outage, row.priority, row.headline),
        *((warning.finding or {}).get(name) for name in ("defect", "phase", "size", "unit", "customers")),
    ]
