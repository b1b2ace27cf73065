"""A grid's `imports/`, and `outage-logs/`, which cover a whole utility."""

from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.access import Permission
from apps.core.rest.bases import ScopedViewSet
from apps.grids.api.bases import GridPartViewSet
from apps.history.models import Import
from apps.history.serializers import imports as serializers
from apps.history.services import imports
from apps.jobs.api import JobSerializer, accepted


class ImportViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, ScopedViewSet):
    queryset = Import.objects.select_related("job")
    filterset_fields = ["job"]
    permissions = dict.fromkeys(("create", "read_again", "undo", "destroy"), Permission.CURATE)

    def get_queryset(self) -> QuerySet[Import]:
        rows = super().get_queryset()
        return rows.defer("preview", "headings", "new_meters", "replaced") if self.action == "list" else rows

    def get_serializer_class(self) -> Any:
        return serializers.ImportSerializer if self.action == "list" else serializers.ImportDetailSerializer

    @extend_schema(request=serializers.ReadAgainSerializer, responses={202: JobSerializer})
    @action(detail=True, methods=["post"], url_path="read", url_name="read")
    def read_again(self, request: Request, **kwargs: Any) -> Response:
        """Import, or preview again, files that were previewed, failed or undone. `options` replace theirs."""
        row = self.get_object()
        values = self.validated(serializers.ReadAgainSerializer)
        return accepted(imports.read_again(row, actor=self.actor, **values).job, request)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def undo(self, request: Request, **kwargs: Any) -> Response:
        """Take back an import. What it overwrote counts again."""
        imports.undo(self.get_object(), actor=self.actor)
        return self.retrieve(request)

    def destroy(self, request: Request, **kwargs: Any) -> Response:
        """Discard files that are not imported."""
        imports.discard(self.get_object(), actor=self.actor)
        return Response(status=204)


class Imports(ImportViewSet, GridPartViewSet):
    @extend_schema(
        request={MultiPartParser.media_type: serializers.GridUploadSerializer}, responses={202: JobSerializer}
    )
    def create(self, request: Request, **kwargs: Any) -> Response:
        """Upload files of one kind. A grid's imports and trainings run in the order requested."""
        row = imports.start_import(
            self.grid, actor=self.actor, **self.validated(serializers.GridUploadSerializer)
        )
        return accepted(row.job, request)


class OutageLogs(ImportViewSet):
    queryset = ImportViewSet.queryset.filter(grid=None)

    @extend_schema(
        request={MultiPartParser.media_type: serializers.UploadSerializer}, responses={202: JobSerializer}
    )
    def create(self, request: Request) -> Response:
        """Upload a log of many feeders. Each row goes to its feeder's grid, among those that the key sees."""
        values = self.validated(serializers.UploadSerializer)
        return accepted(
            imports.start_import(None, actor=self.actor, kind=Import.Kind.FAULTS, **values).job, request
        )
