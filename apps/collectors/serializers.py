"""Sources, and what a collector asks and reports."""

from typing import Any

from rest_framework import serializers

from apps.collectors.models import Source
from apps.core.rest.bases import ScopedSerializer

MAX_SECONDS = 100 * 365 * 86_400
REPORTED = [
    "collector", "name", "carries", "grid", "place", "silent_after_seconds", "outcome", "waiting", "error",
    "held_back", "set_aside", "set_aside_count",
]  # fmt: skip


def _lines(help_text: str) -> serializers.ListField:
    line = serializers.CharField(max_length=500)
    return serializers.ListField(child=line, max_length=20, required=False, help_text=help_text)


class CollectorSourceSerializer(ScopedSerializer):
    state = serializers.ChoiceField(["delivering", "waiting", "failing", "silent"], read_only=True)
    silent_since = serializers.DateTimeField(read_only=True, allow_null=True)
    held_back = _lines("Files that are not whole, or cannot be read, each with the reason.")
    set_aside = _lines("The newest that were refused, each with the cause.")

    class Meta:
        model = Source
        fields = ["id", *REPORTED, "state", "silent_since", "reported_at", "delivered_at", "created_at"]


class SourceReportSerializer(CollectorSourceSerializer):
    seconds_since_delivery = serializers.FloatField(
        min_value=0, max_value=MAX_SECONDS, required=False, allow_null=True
    )

    class Meta:
        model = Source
        fields = [*REPORTED, "seconds_since_delivery"]
        extra_kwargs = {
            "silent_after_seconds": {"min_value": 0, "max_value": MAX_SECONDS},
            "error": {"default": ""},
            "waiting": {"max_value": 10**9},
            "set_aside_count": {"max_value": 10**9},
        }


class DestinationQuerySerializer(serializers.Serializer[Any]):
    grid = serializers.CharField(
        default="", allow_blank=True, help_text="Its name or id. Left out, the whole utility."
    )


class RecordQuerySerializer(serializers.Serializer[Any]):
    path = serializers.CharField(max_length=500, help_text="Of the file, with its folders.")
    station = serializers.CharField(default="", allow_blank=True, help_text="As its .cfg names it.")
    device = serializers.CharField(default="", allow_blank=True)


class DestinationSerializer(serializers.Serializer[Any]):
    grid = serializers.UUIDField(allow_null=True)
    time_zone = serializers.CharField(help_text="The grid's, for times that carry none.")
    permissions = serializers.ListField(child=serializers.CharField(), help_text="Of the key.")
