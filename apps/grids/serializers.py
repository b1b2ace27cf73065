"""Grids, components and meters, as the API and events show them."""

from typing import Any

from rest_framework import serializers

from apps.grids.models import Component, Grid, Meter
from apps.tenants.rest.bases import ScopedSerializer
from gridgene.warning.settings import Method


class SettingsSerializer(serializers.Serializer[Any]):
    """Of early warning. They take effect with the next training."""

    method = serializers.ChoiceField([method.value for method in Method], required=False)
    budget_per_week = serializers.FloatField(required=False)
    horizon = serializers.IntegerField(required=False, allow_null=True)
    threshold = serializers.FloatField(required=False)
    gene_length = serializers.IntegerField(required=False)
    weights = serializers.ListField(
        child=serializers.FloatField(), min_length=3, max_length=3, required=False
    )
    importances = serializers.ListField(
        child=serializers.IntegerField(), min_length=4, max_length=4, required=False
    )
    gap = serializers.IntegerField(required=False)


class GridSerializer(ScopedSerializer):
    settings = SettingsSerializer(read_only=True)

    class Meta:
        model = Grid
        fields = [
            "id",
            "name",
            "time_zone",
            "interval_seconds",
            "grace_seconds",
            "teams",
            "settings",
            "created_at",
        ]


class ComponentSerializer(ScopedSerializer):
    class Meta:
        model = Component
        fields = read_only_fields = ["id", "kind", "name"]


class MeterSerializer(ScopedSerializer):
    class Meta:
        model = Meter
        fields = read_only_fields = ["id", "name", "bus", "phase", "ratio"]
