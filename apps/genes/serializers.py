"""Gene tables and genes, as the API and events show them."""

from rest_framework import serializers

from apps.genes.models import Gene, Version
from apps.grids.serializers import ComponentSerializer
from apps.tenants.rest.bases import ScopedSerializer


class VersionSerializer(ScopedSerializer):
    state = serializers.ChoiceField(["draft", "live", "retired"], read_only=True)
    method = serializers.CharField(source="model.method", read_only=True)
    facts = serializers.JSONField(source="model.facts", read_only=True)
    cautions = serializers.ListField(source="model.cautions", child=serializers.CharField(), read_only=True)

    class Meta:
        model = Version
        fields = read_only_fields = [
            "id", "grid", "number", "state", "method", "facts", "cautions", "created_at", "created_by",
            "published_at", "published_by",
        ]  # fmt: skip


class GeneSerializer(ScopedSerializer):
    component = ComponentSerializer(read_only=True)

    class Meta:
        model = Gene
        fields = read_only_fields = ["id", "key", "component", "origin", "letters", "fault_times"]
