"""The audit log."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest

from apps.tenants.downloads import csv_download
from apps.tenants.filters import AuditFilters
from apps.tenants.models import AuditEntry
from apps.tenants.views.people import AdminList


class AuditLog(AdminList):
    template_name = "tenants/audit.html"
    filters = AuditFilters

    def rows(self) -> QuerySet[AuditEntry]:
        return AuditEntry.objects.order_by("-created_at")


class DownloadAuditLog(AuditLog):
    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        rows = (
            (row.created_at, row.actor, row.action, row.target, row.reason, row.details_text)
            for row in self.filtered()[0].iterator()
        )
        return csv_download("audit-log.csv", ["time", "who", "action", "target", "reason", "details"], rows)
