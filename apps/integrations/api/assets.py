"""`assets/`: the utility's register, with each asset's risk."""

from dataclasses import asdict
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.access import Permission
from apps.core.rest.bases import ScopedViewSet
from apps.grids.models import Asset
from apps.grids.services.assets import remove_asset, upsert_assets
from apps.integrations import serializers
from apps.integrations.filters import ExactAssetFilters
from apps.integrations.services import risk
from gridgene.formats import registers


class Assets(ScopedViewSet):
    queryset = Asset.objects.select_related("component")
    serializer_class = serializers.AssetSerializer
    filterset_class = ExactAssetFilters
    permissions = dict.fromkeys(("create", "destroy"), Permission.ASSETS)

    def list(self, request: Request) -> Response:
        """Each asset's present risk, open warnings and faults, the highest risk first."""
        rows = self.filter_queryset(self.get_queryset())
        asked = request.query_params
        order = asked.get("ordering") or "risk"
        self.ordering = risk.ORDERS[order]
        page = self.paginate_queryset(risk.assess(rows, self.actor, order, asked.get("risk", ""))) or []
        return self.get_paginated_response(self.get_serializer(risk.describe(page), many=True).data)

    @extend_schema(responses=serializers.AssetDetailSerializer)
    def retrieve(self, request: Request, **kwargs: Any) -> Response:
        return Response(serializers.AssetDetailSerializer(risk.in_detail(self.get_object(), self.actor)).data)

    @extend_schema(request=serializers.RegisterSerializer, responses={200: serializers.UpsertedSerializer})
    def create(self, request: Request) -> Response:
        """Add or update a grid's assets by your own ids, all or nothing. Those not named stay."""
        register = self.validated(serializers.RegisterSerializer)
        entries = [registers.Asset(**entry) for entry in register["assets"]]
        emptied = [entry.keys() - {"asset_id", "mrid"} for entry in register["assets"]]
        return Response(asdict(upsert_assets(register["grid"], entries, actor=self.actor, emptied=emptied)))

    def destroy(self, request: Request, **kwargs: Any) -> Response:
        """Take it off the register. Its component keeps its warnings and faults."""
        remove_asset(self.get_object(), actor=self.actor)
        return Response(status=204)
