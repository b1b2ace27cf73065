"""`warnings/` and `notices/`."""

from rest_framework import mixins

from apps.cases.api import CASE_FILTERS, CaseViewSet
from apps.cases.serializers import CASE_RELATIONS
from apps.core.rest.bases import ScopedViewSet
from apps.monitoring.models import EarlyWarning, Notice
from apps.monitoring.serializers.warnings import NoticeSerializer, WarningSerializer


class Warnings(CaseViewSet):
    queryset = EarlyWarning.objects.filter(kind=EarlyWarning.Kind.WARNING).select_related(*CASE_RELATIONS)
    serializer_class = WarningSerializer
    filterset_fields = CASE_FILTERS | {"cleared_at": ["isnull"]}


class Notices(mixins.ListModelMixin, mixins.RetrieveModelMixin, ScopedViewSet):
    queryset = Notice.objects.all()
    serializer_class = NoticeSerializer
    filterset_fields = {"grid": ["exact"], "kind": ["exact"], "ended_at": ["isnull"]}
    ordering = "-started_at"
