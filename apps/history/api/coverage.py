"""A grid's `coverage/` and `completeness/`."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.rest.paging import whole, whole_list
from apps.grids.api.bases import GridPartViewSet
from apps.history.serializers.coverage import MeterRecordSerializer, SightSerializer
from apps.history.services import completeness, coverage

RETRY_SECONDS = 2


class GridCoverage(GridPartViewSet):
    pagination_class = None
    filter_backends = []

    @extend_schema(responses={200: whole_list(SightSerializer), 202: None})
    def list(self, request: Request, **kwargs: Any) -> Response:
        """An estimate of which components the meters can see. On 202 it is being made: ask again."""
        row = coverage.current(self.grid)
        if row is None:
            return _not_yet()
        return whole(SightSerializer(row.sights, many=True).data)


class GridCompleteness(GridPartViewSet):
    pagination_class = None
    filter_backends = []

    @extend_schema(responses={200: whole_list(MeterRecordSerializer), 202: None})
    def list(self, request: Request, **kwargs: Any) -> Response:
        """Each meter's last reading and completeness, worst first. On 202, ask again."""
        found = completeness.current(self.grid)
        return whole(MeterRecordSerializer(found[1], many=True).data) if found else _not_yet()


def _not_yet() -> Response:
    return Response(status=202, headers={"Retry-After": str(RETRY_SECONDS)})
