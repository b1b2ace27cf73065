"""`sources/`: what collectors report, and what they ask before they send."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.collectors import routing, serializers, services
from apps.collectors.models import Source
from apps.core.access import Permission
from apps.core.rest.bases import ScopedViewSet
from apps.grids.models import Grid


class Sources(mixins.ListModelMixin, mixins.RetrieveModelMixin, ScopedViewSet):
    queryset = Source.objects.all()
    serializer_class = serializers.CollectorSourceSerializer
    filterset_fields = ["grid", "collector"]
    resending_is_harmless = True
    permissions = {
        "create": Permission.INGEST,
        "destination": Permission.INGEST,
        "record_destination": Permission.INGEST,
        "destroy": Permission.CURATE,
    }

    @extend_schema(
        request=serializers.SourceReportSerializer, responses={200: serializers.CollectorSourceSerializer}
    )
    def create(self, request: Request) -> Response:
        """Report how a source is doing, at least every few minutes. Its first report adds it."""
        source = services.report(actor=self.actor, **self.validated(serializers.SourceReportSerializer))
        return Response(serializers.CollectorSourceSerializer(source).data)

    def destroy(self, request: Request, **kwargs: Any) -> Response:
        """Stop watching a source that is no longer used. What it delivered stays."""
        services.remove(self.get_object(), actor=self.actor)
        return Response(status=204)

    @extend_schema(
        parameters=[serializers.DestinationQuerySerializer], responses=serializers.DestinationSerializer
    )
    @action(detail=False, filter_backends=[], pagination_class=None)
    def destination(self, request: Request) -> Response:
        """Find a grid by its name, and what the key may do."""
        name = self.asked(serializers.DestinationQuerySerializer)["grid"]
        grid = routing.find_grid(name, actor=self.actor) if name else None
        return self._destination(grid)

    @extend_schema(
        parameters=[serializers.RecordQuerySerializer], responses=serializers.DestinationSerializer
    )
    @action(detail=False, url_path="record-destination", filter_backends=[], pagination_class=None)
    def record_destination(self, request: Request) -> Response:
        """Find the grid of a relay's file, by its folders, station or name. 409 unless exactly one fits."""
        clues = self.asked(serializers.RecordQuerySerializer)
        return self._destination(routing.grid_of_record(actor=self.actor, **clues))

    def _destination(self, grid: Grid | None) -> Response:
        facts = {"grid": grid and grid.pk, "time_zone": grid.time_zone if grid else "UTC"}
        return Response(facts | {"permissions": sorted(self.actor.permissions)})
