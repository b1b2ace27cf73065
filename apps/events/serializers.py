"""An event as the feed and the webhooks give it."""

from typing import Any

from drf_spectacular.utils import extend_schema_serializer
from rest_framework import serializers

from apps.core.rest.bases import ScopedSerializer
from apps.core.rest.paging import Paging
from apps.events.models import Event
from apps.events.types import PATTERNS


class EventSerializer(ScopedSerializer):
    """Also the body of a webhook."""

    type = serializers.CharField(source="kind", read_only=True)
    timestamp = serializers.DateTimeField(source="created_at", read_only=True)
    data: Any = serializers.DictField(read_only=True, help_text="What it is about, as that stood then.")

    class Meta:
        model = Event
        fields = read_only_fields = ["id", "number", "type", "timestamp", "grid", "data"]
        extra_kwargs = {"number": {"help_text": "Its place in the utility's feed. A test has none."}}


class FeedQuerySerializer(serializers.Serializer[Any]):
    after = serializers.IntegerField(
        default=0, min_value=0, max_value=2**53, help_text="The `cursor` of the last answer."
    )
    limit = serializers.IntegerField(default=Paging.page_size, min_value=1, max_value=Paging.max_page_size)
    grid = serializers.UUIDField(required=False)
    type = serializers.ListField(
        child=serializers.ChoiceField(PATTERNS), required=False, help_text="Repeat it for several."
    )


@extend_schema_serializer(many=False)
class FeedSerializer(serializers.Serializer[Any]):
    results = EventSerializer(many=True)
    next = serializers.URLField(allow_null=True, help_text="Null once you have caught up.")
    cursor = serializers.IntegerField(help_text="Keep it, and give it as `after` to read on from here.")
