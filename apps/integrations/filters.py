"""Finding assets and deliveries, on a page and through the API alike."""

from typing import Any

import django_filters as filters
from django.db.models import Q, QuerySet

from apps.core.searching import asset_matches, component_named
from apps.grids.models import KINDS, Asset, Grid
from apps.integrations.models import Delivery
from apps.integrations.services.risk import Risk

ORDERS = {
    "risk": "Highest risk",
    "open_warnings": "Most open warnings",
    "faults": "Most faults",
    "last_fault_at": "Latest fault",
    "asset_id": "Asset number",
}


class AssetFilters(filters.FilterSet):
    search = filters.CharFilter(method="containing", label="Asset or component")
    grid = filters.ModelChoiceFilter(queryset=Grid.objects.all(), empty_label="All")
    kind = filters.ChoiceFilter("component__kind", choices=KINDS, label="Kind", empty_label="All")
    risk = filters.ChoiceFilter(
        method="left_to_assess", choices=Risk.choices, label="Risk", empty_label="All"
    )
    ordering = filters.ChoiceFilter(
        method="left_to_assess", choices=list(ORDERS.items()), label="Sort by", empty_label=None
    )

    class Meta:
        model = Asset
        fields: list[str] = []

    def containing(self, rows: QuerySet[Asset], name: str, text: str) -> QuerySet[Asset]:
        by_component = component_named(text, "component__") | Q(component__name__icontains=text)
        return rows.filter(asset_matches(text) | by_component)

    def left_to_assess(self, rows: QuerySet[Asset], name: str, value: Any) -> QuerySet[Asset]:
        return rows


class ExactAssetFilters(AssetFilters):
    class Meta:
        model = Asset
        fields = ["asset_id", "mrid", "component"]


class DeliveryFilters(filters.FilterSet):
    class Meta:
        model = Delivery
        fields = ["state"]
