"""`warnings/` and `notices/`."""

from rest_framework import mixins

from apps.monitoring.models import EarlyWarning, Notice
from apps.monitoring.serializers import NoticeSerializer, WarningSerializer
from apps.tenants.rest.bases import ScopedViewSet


class Warnings(mixins.ListModelMixin, mixins.RetrieveModelMixin, ScopedViewSet):
    queryset = EarlyWarning.objects.select_related("component")
    serializer_class = WarningSerializer
    filterset_fields = {"grid": ["exact"], "raised_at": ["gte", "lt"], "cleared_at": ["isnull"]}
    ordering = "-raised_at"


class Notices(mixins.ListModelMixin, mixins.RetrieveModelMixin, ScopedViewSet):
    queryset = Notice.objects.all()
    serializer_class = NoticeSerializer
    filterset_fields = {"grid": ["exact"], "kind": ["exact"], "ended_at": ["isnull"]}
    ordering = "-started_at"
