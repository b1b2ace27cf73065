"""`faults/` and `causes/`, and what a grid's `faults/` offers in bulk."""

from typing import Any

from django.http import StreamingHttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.access import Permission
from apps.core.rest.bases import ScopedViewSet
from apps.core.rest.paging import whole, whole_list
from apps.grids.api.bases import GridPartViewSet
from apps.history import downloads
from apps.history.models import Fault
from apps.history.serializers import faults as serializers
from apps.history.services import causes, faults, proposals
from gridgene import faults as engine


class Faults(mixins.ListModelMixin, mixins.RetrieveModelMixin, ScopedViewSet):
    queryset = Fault.objects.select_related("component")
    serializer_class = serializers.FaultSerializer
    filterset_fields = {
        "grid": ["exact"],
        "component": ["exact", "isnull"],
        "onset": ["exact"],
        "time": ["gte", "lt"],
    }
    ordering = "-time"
    permissions = dict.fromkeys(("create", "partial_update", "destroy"), Permission.OPERATE)

    @extend_schema(request=serializers.NewFaultSerializer, responses={201: serializers.FaultSerializer})
    def create(self, request: Request) -> Response:
        """Log a fault. One that the log has, by its time and its component or device, is not logged twice.

        It takes the values that it lacks. Other values than it has are refused: correct it instead.
        """
        values = self.validated(serializers.NewFaultSerializer)
        row = faults.log_fault(values.pop("grid"), engine.Fault(**values), actor=self.actor)
        return Response(serializers.FaultSerializer(row).data, status=201)

    @extend_schema(request=serializers.CorrectedFaultSerializer)
    def partial_update(self, request: Request, **kwargs: Any) -> Response:
        """Correct a fault. The correction holds whatever a later log says."""
        row = self.get_object()
        faults.correct_fault(
            row, actor=self.actor, **self.validated(serializers.CorrectedFaultSerializer, partial=True)
        )
        return self.retrieve(request)

    def destroy(self, request: Request, **kwargs: Any) -> Response:
        faults.remove_fault(self.get_object(), actor=self.actor)
        return Response(status=204)


class GridFaults(GridPartViewSet):
    file_actions = ("export",)
    permissions = {"export": Permission.VIEW, "propose": Permission.VIEW, "confirm": Permission.OPERATE}

    @extend_schema(responses={(200, "text/csv"): OpenApiTypes.STR})
    @action(detail=False)
    def export(self, request: Request, **kwargs: Any) -> StreamingHttpResponse:
        """The fault log as CSV, which imports again unchanged."""
        return downloads.fault_log(self.grid)

    @extend_schema(responses=whole_list(serializers.ProposalSerializer))
    @action(detail=False, url_path="proposals", url_name="proposals")
    def propose(self, request: Request, **kwargs: Any) -> Response:
        """A component for each device that faults name in place of one."""
        found = serializers.ProposalSerializer(proposals.propose(self.grid), many=True)
        return whole(found.data)

    @extend_schema(request=serializers.DevicesSerializer, responses=serializers.ChangedSerializer)
    @propose.mapping.post
    def confirm(self, request: Request, **kwargs: Any) -> Response:
        """Give the faults of these devices their proposed components."""
        grid = self.grid
        count = proposals.confirm(grid, actor=self.actor, **self.validated(serializers.DevicesSerializer))
        return Response({"faults": count})


class Causes(ScopedViewSet):
    pagination_class = None
    filter_backends = []
    permissions = {"create": Permission.CURATE}

    @extend_schema(responses=whole_list(serializers.CauseSerializer))
    def list(self, request: Request) -> Response:
        """The causes in the fault logs, the commonest first."""
        return whole(serializers.CauseSerializer(causes.causes(self.actor), many=True).data)

    @extend_schema(request=serializers.CausesSerializer, responses={200: serializers.ChangedSerializer})
    def create(self, request: Request) -> Response:
        """Say which causes develop, are sudden or are planned, for the whole utility."""
        onsets = {
            one["cause"]: one["onset"] for one in self.validated(serializers.CausesSerializer)["causes"]
        }
        return Response({"faults": causes.map_causes(onsets, actor=self.actor)})
