"""`grids/`, with each grid's components and meters."""

from typing import Any, cast

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.grids.models import Component, Grid, Meter
from apps.grids.serializers import ComponentSerializer, GridSerializer, MeterSerializer, SettingsSerializer
from apps.grids.services import grids
from apps.tenants.access import Permission
from apps.tenants.rest.bases import ScopedViewSet


class Grids(mixins.ListModelMixin, mixins.RetrieveModelMixin, ScopedViewSet):
    queryset = Grid.objects.prefetch_related("teams")
    serializer_class = GridSerializer
    ordering = "name"
    permissions = {
        "create": Permission.ADMINISTER,
        "partial_update": Permission.ADMINISTER,
        "change_settings": Permission.CURATE,
    }

    def create(self, request: Request) -> Response:
        grid = grids.create_grid(actor=self.actor, **self.validated(GridSerializer))
        return Response(GridSerializer(grid).data, status=201)

    def partial_update(self, request: Request, **kwargs: Any) -> Response:
        grids.update_grid(self.get_object(), actor=self.actor, **self.validated(GridSerializer, partial=True))
        return self.retrieve(request)

    @extend_schema(request=SettingsSerializer)
    @action(detail=True, methods=["patch"], url_path="settings", url_name="settings")
    def change_settings(self, request: Request, **kwargs: Any) -> Response:
        """Change the settings of early warning. They take effect with the next training."""
        grids.update_grid(self.get_object(), actor=self.actor, settings=self.validated(SettingsSerializer))
        return self.retrieve(request)


class GridPartViewSet(ScopedViewSet):
    """The base of a route under `grids/<uuid:grid_id>/`."""

    @property
    def grid(self) -> Grid:
        return cast(Grid, self.parent(Grid))

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return super().filter_queryset(queryset.filter(grid=self.grid))


class Components(mixins.ListModelMixin, GridPartViewSet):
    queryset = Component.objects.all()
    serializer_class = ComponentSerializer
    filterset_fields = ["kind", "name"]
    ordering = "name"


class Meters(mixins.ListModelMixin, GridPartViewSet):
    queryset = Meter.objects.all()
    serializer_class = MeterSerializer
    ordering = "position"
