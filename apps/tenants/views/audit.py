"""The audit log."""

from django.db.models import QuerySet
from django.http import HttpResponseBase

from apps.core.access import Permission
from apps.core.pages import ListDownload, ListPage
from apps.tenants import downloads
from apps.tenants.filters import AuditFilters
from apps.tenants.models import AuditEntry


class AuditLog(ListPage):
    permission = Permission.AUDIT
    template_name = "tenants/audit.html"
    filters = AuditFilters

    def rows(self) -> QuerySet[AuditEntry]:
        return AuditEntry.objects.order_by("-created_at")


class DownloadAuditLog(ListDownload, AuditLog):
    def download(self, rows: QuerySet[AuditEntry]) -> HttpResponseBase:
        return downloads.audit_csv(rows)
