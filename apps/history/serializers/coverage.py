"""What the meters see."""

from typing import Any

from rest_framework import serializers

from apps.core.rest.bases import StoredJsonSerializer
from apps.grids.serializers import NamedComponentSerializer


class SightSerializer(StoredJsonSerializer):
    component = NamedComponentSerializer()
    visibility = serializers.ChoiceField(
        ["named", "seen", "unseen"],
        help_text="One that is only seen is warned of, but may be named as a lookalike.",
    )
    lookalikes = NamedComponentSerializer(many=True)


class MeterRecordSerializer(serializers.Serializer[Any]):
    meter = serializers.CharField()
    state = serializers.CharField(
        help_text="`silent` (over 3 days behind the others), `gaps` (under 90% complete) or `reporting`."
    )
    last_at = serializers.DateTimeField(allow_null=True)
    completeness = serializers.FloatField(allow_null=True, help_text="From 0 to 1, over up to 30 days.")
    interval_seconds = serializers.FloatField(allow_null=True)
    channels = serializers.ListField(child=serializers.CharField(), help_text="Those that it still reports.")
