"""`faults/`, and each grid's `readings/` and `imports/`."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.parsers import JSONParser, MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from apps.grids.api import GridPartViewSet
from apps.grids.services.equipment import equipment
from apps.history import serializers
from apps.history.models import Fault, Import
from apps.history.services import faults, imports, readings
from apps.jobs.api import JobSerializer, accepted
from apps.tenants.access import Permission
from apps.tenants.rest.bases import ScopedViewSet
from gridgene import archive
from gridgene import faults as engine
from gridgene.formats.histories import readings_from_records
from gridgene.formats.options import ReadOptions


class Readings(GridPartViewSet):
    parser_classes = [JSONParser]
    permissions = {"create": Permission.INGEST}

    @extend_schema(
        request=serializers.ReadingSerializer(many=True), responses={201: serializers.StoredSerializer}
    )
    def create(self, request: Request, **kwargs: Any) -> Response:
        """Store one reading or a list of them, all or nothing. Sending them again is harmless."""
        grid = self.grid
        equipped = equipment(grid)
        batch = readings_from_records(
            request.data if isinstance(request.data, list) else [request.data],
            network=equipped.network,
            meters=equipped.meters,
            options=ReadOptions(zone=grid.time_zone),
            not_after=readings.latest_allowed(),
        )
        readings.store(grid, batch)
        return Response({"stored": len(batch)}, status=201)


class Imports(mixins.ListModelMixin, mixins.RetrieveModelMixin, GridPartViewSet):
    queryset = Import.objects.all()
    serializer_class = serializers.ImportSerializer
    parser_classes = [MultiPartParser]
    permissions = {"create": Permission.CURATE}

    @extend_schema(responses={202: JobSerializer})
    def create(self, request: Request, **kwargs: Any) -> Response:
        """Upload files of one kind. A grid's imports and trainings run in the order requested."""
        row = imports.start_import(
            self.grid, actor=self.actor, **self.validated(serializers.ImportSerializer)
        )
        return accepted(row.job, request)


class Faults(mixins.ListModelMixin, mixins.RetrieveModelMixin, ScopedViewSet):
    queryset = Fault.objects.select_related("component")
    serializer_class = serializers.FaultSerializer
    filterset_fields = {"grid": ["exact"], "component": ["exact"], "time": ["gte", "lt"]}
    ordering = "-time"
    permissions = {"create": Permission.OPERATE}

    @extend_schema(request=serializers.NewFaultSerializer, responses={201: serializers.FaultSerializer})
    def create(self, request: Request) -> Response:
        values = self.validated(serializers.NewFaultSerializer)
        times = {name: values[name].isoformat() for name in ("time", "restored_at") if values.get(name)}
        grid = values.pop("grid")
        row = faults.log_fault(grid, archive.from_plain(values | times, engine.Fault), actor=self.actor)
        return Response(serializers.FaultSerializer(row).data, status=201)
