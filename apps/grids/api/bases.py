"""What the routes under a grid have in common."""

from typing import Any, cast

from django.core.exceptions import ObjectDoesNotExist
from django.db import IntegrityError
from django.db.models import QuerySet
from django.utils.functional import cached_property
from rest_framework.exceptions import NotFound
from rest_framework.response import Response

from apps.core.rest.bases import ScopedViewSet
from apps.grids.models import Grid
from gridgene.errors import InputError


class GridPartViewSet(ScopedViewSet):
    """The base of a route under `grids/<uuid:grid_id>/`."""

    @cached_property
    def grid(self) -> Grid:
        return cast(Grid, self.parent(Grid))

    def filter_queryset(self, queryset: QuerySet[Any]) -> QuerySet[Any]:
        return super().filter_queryset(queryset.filter(grid=self.grid))

    def handle_exception(self, exc: Exception) -> Response:
        """A request that fails because its grid was deleted meanwhile is answered as the next will be."""
        may_be_gone = "grid" in self.__dict__ and isinstance(
            exc, IntegrityError | ObjectDoesNotExist | InputError
        )
        if may_be_gone and not Grid.objects.filter(pk=self.kwargs["grid_id"]).exists():
            exc = NotFound("This grid has been deleted.")
        return super().handle_exception(exc)
