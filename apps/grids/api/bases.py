"""What the routes under a grid have in common."""

from functools import cache, cached_property
from typing import Any, cast

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema_serializer
from rest_framework import serializers

from apps.grids.models import Grid
from apps.tenants.rest.bases import ScopedViewSet


class GridPartViewSet(ScopedViewSet):
    """The base of a route under `grids/<uuid:grid_id>/`."""

    @cached_property
    def grid(self) -> Grid:
        return cast(Grid, self.parent(Grid))

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return super().filter_queryset(queryset.filter(grid=self.grid))


@cache
def whole_list(entry: type[serializers.Serializer[Any]]) -> Any:
    """The schema of a list that is not of rows, in the form of every other."""
    fields = {"results": entry(many=True), "next": serializers.URLField(allow_null=True)}
    name = entry.__name__.removesuffix("Serializer") + "List"
    return extend_schema_serializer(many=False)(type(name, (serializers.Serializer,), fields))
