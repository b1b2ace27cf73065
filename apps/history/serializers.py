"""Readings, faults and imports, as the API and events show them."""

from typing import Any

from rest_framework import serializers

from apps.grids.serializers import ComponentSerializer, NamedComponentSerializer
from apps.history.models import Fault, Import
from apps.tenants.rest.bases import ScopedSerializer


class ReadingSerializer(serializers.Serializer[Any]):
    """P and Q are net injections, so loads are negative. A quantity that is left out or null is missing."""

    timestamp = serializers.DateTimeField()
    bus = serializers.CharField(help_text="The bus, or the name of a meter.")
    v_pu = serializers.FloatField(required=False, allow_null=True)
    p_mw = serializers.FloatField(required=False, allow_null=True)
    q_mvar = serializers.FloatField(required=False, allow_null=True)


class StoredSerializer(serializers.Serializer[Any]):
    stored = serializers.IntegerField()


class FaultSerializer(ScopedSerializer):
    component = ComponentSerializer(read_only=True, allow_null=True)

    class Meta:
        model = Fault
        fields = ["id", "grid", "time", "component", "restored_at", "cause", "onset", "customers", "device"]


class NewFaultSerializer(FaultSerializer):
    component = NamedComponentSerializer(required=False, allow_null=True)  # type: ignore[assignment]


class ImportSerializer(ScopedSerializer):
    files = serializers.ListField(child=serializers.FileField(), min_length=1, write_only=True)

    class Meta:
        model = Import
        fields = ["id", "kind", "files", "summary", "job", "created_at"]
        read_only_fields = ["summary", "job"]
