"""What the routes under a grid have in common."""

from typing import Any, cast

from django.db.models import QuerySet
from django.utils.functional import cached_property

from apps.core.rest.bases import ScopedViewSet
from apps.grids.models import Grid


class GridPartViewSet(ScopedViewSet):
    """The base of a route under `grids/<uuid:grid_id>/`."""

    @cached_property
    def grid(self) -> Grid:
        return cast(Grid, self.parent(Grid))

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return super().filter_queryset(queryset.filter(grid=self.grid))
