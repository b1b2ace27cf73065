"""`statuses/`, and each grid's status, scorecard and policy."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.access import Permission
from apps.core.errors import Conflict
from apps.core.rest.bases import ScopedViewSet
from apps.core.rest.paging import whole, whole_list
from apps.grids.models import Grid
from apps.monitoring.models import Policy
from apps.monitoring.serializers import grids as serializers
from apps.monitoring.services.meters import meter_health
from apps.monitoring.services.outages import outages
from apps.monitoring.services.scorecard import scorecard
from apps.monitoring.services.status import status_of, statuses
from apps.monitoring.services.watch import set_policy


class Statuses(ScopedViewSet):
    """How each grid stands now."""

    queryset = Grid.objects.all()
    serializer_class = serializers.StatusSerializer
    ordering = "name"

    def list(self, request: Request) -> Response:
        grids = self.paginate_queryset(self.get_queryset().only("name")) or []
        found = statuses(Grid.objects.filter(pk__in=[grid.pk for grid in grids]))
        return self.get_paginated_response(self.get_serializer(found, many=True).data)


class GridWatch(ScopedViewSet):
    queryset = Grid.objects.all()
    pagination_class = None
    permissions = {
        **dict.fromkeys(["status", "meter_health", "outages", "scorecard", "policy"], Permission.VIEW),
        "change_policy": Permission.ADMINISTER,
    }

    @action(detail=True, serializer_class=serializers.StatusSerializer)
    def status(self, request: Request, **kwargs: Any) -> Response:
        """Whether the grid is being watched, and what is open on it."""
        return Response(self.get_serializer(status_of(self.get_object())).data)

    @extend_schema(responses=whole_list(serializers.MeterHealthSerializer))
    @action(detail=True, url_path="meter-health")
    def meter_health(self, request: Request, **kwargs: Any) -> Response:
        """Each meter at the last instant matched."""
        meters = meter_health(status_of(self.get_object()), with_goals=True)
        return whole(serializers.MeterHealthSerializer(meters, many=True).data)

    @extend_schema(responses=whole_list(serializers.OutageSerializer))
    @action(detail=True)
    def outages(self, request: Request, **kwargs: Any) -> Response:
        """By outage, the meters that read no voltage and, in a storm, the silent ones."""
        found = outages(status_of(self.get_object()))
        return whole(serializers.OutageSerializer(found, many=True).data)

    @extend_schema(parameters=[serializers.DaysSerializer])
    @action(detail=True, serializer_class=serializers.ScorecardSerializer)
    def scorecard(self, request: Request, **kwargs: Any) -> Response:
        """Live warnings against the fault log, over the days up to the last instant matched."""
        report = scorecard(self.get_object(), **self.asked(serializers.DaysSerializer))
        if report is None:
            raise Conflict("No reading of this grid has been matched yet.")
        return Response(serializers.ScorecardSerializer(report, context={"ids": report.ids}).data)

    @action(detail=True, serializer_class=serializers.PolicySerializer)
    def policy(self, request: Request, **kwargs: Any) -> Response:
        """When a warning escalates, and when telemetry counts as silent."""
        return Response(serializers.PolicySerializer(Policy.of(self.get_object())).data)

    @policy.mapping.patch
    def change_policy(self, request: Request, **kwargs: Any) -> Response:
        policy = set_policy(
            self.get_object(), actor=self.actor, **self.validated(serializers.PolicySerializer)
        )
        return Response(serializers.PolicySerializer(policy).data)
