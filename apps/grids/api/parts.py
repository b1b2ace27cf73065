"""A grid's network through time, its components, meters and periods."""

from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.access import Permission
from apps.grids import serializers
from apps.grids.api.bases import GridPartViewSet
from apps.grids.models import Component, Meter, MeterChange, NetworkChange, Period
from apps.grids.services import meters, networks, periods


class RowsViewSet(mixins.ListModelMixin, mixins.RetrieveModelMixin, GridPartViewSet):
    def created(self, row: Any) -> Response:
        return Response(self.get_serializer(row).data, status=201)


class Components(mixins.ListModelMixin, GridPartViewSet):
    queryset = Component.objects.all()
    serializer_class = serializers.ComponentSerializer
    filterset_fields = ["kind", "name"]
    ordering = "name"


class NetworkChanges(RowsViewSet):
    queryset = NetworkChange.objects.all()
    serializer_class = serializers.NetworkChangeSerializer
    filterset_fields = ["kind"]
    ordering = "-at"
    permissions = {
        "switching": Permission.OPERATE,
        "short_circuit": Permission.CURATE,
        "destroy": Permission.OPERATE,
    }

    @extend_schema(
        request=serializers.SwitchingSerializer, responses={201: serializers.NetworkChangeSerializer}
    )
    @action(detail=False, methods=["post"])
    def switching(self, request: Request, **kwargs: Any) -> Response:
        """Open and close switches or lines. Entries may come late and in any order."""
        return self.created(
            networks.set_switches(
                self.grid, actor=self.actor, **self.validated(serializers.SwitchingSerializer)
            )
        )

    @extend_schema(
        request=serializers.ShortCircuitSerializer, responses={201: serializers.NetworkChangeSerializer}
    )
    @action(detail=False, methods=["post"], url_path="short-circuit")
    def short_circuit(self, request: Request, **kwargs: Any) -> Response:
        """Set the short-circuit level at the source of an OpenDSS model."""
        grid = self.grid
        values = self.validated(serializers.ShortCircuitSerializer)
        return self.created(networks.set_short_circuit(grid, actor=self.actor, **values))

    def destroy(self, request: Request, **kwargs: Any) -> Response:
        """Take back a wrong entry. Any but a switching needs `curate`."""
        networks.remove_change(self.get_object(), actor=self.actor)
        return Response(status=204)


class Meters(RowsViewSet):
    queryset = Meter.objects.all()
    serializer_class = serializers.MeterSerializer
    filterset_fields = ["name", "bus", "line", "transformer"]
    ordering = "position"
    permissions = dict.fromkeys(("create", "partial_update", "destroy", "buses"), Permission.CURATE)

    def create(self, request: Request, **kwargs: Any) -> Response:
        meter = Meter(grid=self.grid)
        return self.created(
            meters.save_meter(meter, actor=self.actor, **self.validated(self.serializer_class))
        )

    def partial_update(self, request: Request, **kwargs: Any) -> Response:
        meters.save_meter(
            self.get_object(), actor=self.actor, **self.validated(self.serializer_class, partial=True)
        )
        return self.retrieve(request)

    def destroy(self, request: Request, **kwargs: Any) -> Response:
        """Its stored readings stay."""
        meters.remove_meter(self.get_object(), actor=self.actor)
        return Response(status=204)

    @extend_schema(request=serializers.BusesSerializer, responses={204: None})
    @action(detail=False, methods=["put"])
    def buses(self, request: Request, **kwargs: Any) -> Response:
        """These buses, and no others, have meters. One that had none gets a meter of its own name."""
        meters.choose_buses(self.grid, actor=self.actor, **self.validated(serializers.BusesSerializer))
        return Response(status=204)


class MeterChanges(RowsViewSet):
    queryset = MeterChange.objects.all()
    serializer_class = serializers.MeterChangeSerializer
    ordering = "-at"
    permissions = dict.fromkeys(("create", "destroy"), Permission.OPERATE)

    def create(self, request: Request, **kwargs: Any) -> Response:
        """Record a swap or a repair, from which the meter's baseline is learnt anew."""
        return self.created(
            meters.record_change(self.grid, actor=self.actor, **self.validated(self.serializer_class))
        )

    def destroy(self, request: Request, **kwargs: Any) -> Response:
        meters.remove_change(self.get_object(), actor=self.actor)
        return Response(status=204)


class Periods(RowsViewSet):
    queryset = Period.objects.all()
    serializer_class = serializers.PeriodSerializer
    filterset_fields = ["kind"]
    ordering = "-starts_at"
    permissions = dict.fromkeys(("create", "partial_update", "destroy", "end"), Permission.OPERATE)

    def create(self, request: Request, **kwargs: Any) -> Response:
        """Planned work or a storm. A storm with no times is storm mode, from now until it is ended."""
        return self.created(
            periods.add_period(self.grid, actor=self.actor, **self.validated(self.serializer_class))
        )

    def partial_update(self, request: Request, **kwargs: Any) -> Response:
        period = self.get_object()
        periods.change_period(period, actor=self.actor, **self.validated(self.serializer_class, partial=True))
        return self.retrieve(request)

    def destroy(self, request: Request, **kwargs: Any) -> Response:
        periods.remove_period(self.get_object(), actor=self.actor)
        return Response(status=204)

    @extend_schema(request=None)
    @action(detail=True, methods=["post"])
    def end(self, request: Request, **kwargs: Any) -> Response:
        """End it now."""
        periods.end_period(self.get_object(), actor=self.actor)
        return self.retrieve(request)
