"""The audit log as a file."""

from django.db.models import QuerySet
from django.http import StreamingHttpResponse

from apps.core.downloads import csv_download
from apps.tenants.models import AuditEntry


def audit_csv(rows: QuerySet[AuditEntry]) -> StreamingHttpResponse:
    cells = (
        (row.created_at, row.actor, row.action, row.target, row.reason, row.details_text)
        for row in rows.iterator()
    )
    return csv_download("audit-log.csv", ["time", "who", "action", "target", "reason", "details"], cells)
