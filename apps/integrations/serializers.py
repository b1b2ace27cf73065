"""Assets, webhooks, deliveries and subscriptions as the API shows and takes them."""

from typing import Any

from rest_framework import serializers

from apps.cases.models import Priority
from apps.cases.serializers import CaseSerializer
from apps.core.rest.bases import ScopedRelatedField, ScopedSerializer
from apps.events.serializers import EventSerializer
from apps.events.types import PATTERNS
from apps.grids.models import NAME_LENGTH, PHASES, Asset, Grid
from apps.grids.serializers import ComponentSerializer, PlainComponentSerializer
from apps.history.serializers.faults import FaultSerializer
from apps.integrations.models import Delivery, Subscription, Topic, Webhook
from apps.integrations.services.risk import Risk
from apps.tenants.models import Membership

MAX_ASSETS = 10_000  # to a request
EVERY_GRID = "Once its grids have all been deleted or taken away, only `true` here opens it to every grid."


class AssetSerializer(ScopedSerializer):
    component = ComponentSerializer(read_only=True, allow_null=True)
    phase = serializers.CharField(read_only=True, help_text="Of its component, or empty.")
    risk = serializers.ChoiceField(Risk.values, read_only=True, help_text="Low only while it is watched.")
    reason = serializers.CharField(read_only=True, help_text="For its risk.")
    open_warnings = serializers.IntegerField(
        read_only=True, help_text="That name it, going by their verdicts."
    )
    priority = serializers.ChoiceField(
        Priority.values, read_only=True, allow_null=True, help_text="Of its most urgent open warning."
    )
    headline = serializers.CharField(read_only=True, allow_blank=True, help_text="What that warning found.")
    faults = serializers.IntegerField(read_only=True, help_text="Logged for its component.")
    last_fault_at = serializers.DateTimeField(read_only=True, allow_null=True)

    class Meta:
        model = Asset
        fields = read_only_fields = [
            "id", "grid", "asset_id", "mrid", "name", "component", "phase", "risk", "reason", "open_warnings",
            "priority", "headline", "faults", "last_fault_at",
        ]  # fmt: skip


class AssetDetailSerializer(AssetSerializer):
    open_cases = CaseSerializer(many=True, read_only=True, help_text="The latest warnings and diagnoses.")
    fault_history = FaultSerializer(many=True, read_only=True, help_text="The latest.")

    class Meta(AssetSerializer.Meta):
        fields = read_only_fields = [*AssetSerializer.Meta.fields, "open_cases", "fault_history"]


class AssetEntrySerializer(serializers.Serializer[Any]):
    """Either id finds an asset, and what is left out stays. An empty name or a null component erases it."""

    asset_id = serializers.CharField(max_length=NAME_LENGTH, allow_blank=True, default="")
    mrid = serializers.CharField(max_length=NAME_LENGTH, allow_blank=True, default="")
    name = serializers.CharField(max_length=NAME_LENGTH, allow_blank=True, required=False)
    component = PlainComponentSerializer(required=False, allow_null=True)
    phase = serializers.ChoiceField(PHASES, allow_blank=True, required=False)


class RegisterSerializer(serializers.Serializer[Any]):
    grid = ScopedRelatedField(queryset=Grid.objects.all())
    assets = serializers.ListField(child=AssetEntrySerializer(), max_length=MAX_ASSETS)

    def to_internal_value(self, data: Any) -> Any:
        """DRF would count the entries only after checking them all."""
        if (
            isinstance(data, dict)
            and isinstance(data.get("assets"), list)
            and len(data["assets"]) > MAX_ASSETS
        ):
            raise serializers.ValidationError({"assets": f"Send at most {MAX_ASSETS:,} at a time."})
        return super().to_internal_value(data)


class UpsertedSerializer(serializers.Serializer[Any]):
    created = serializers.IntegerField()
    updated = serializers.IntegerField()
    unchanged = serializers.IntegerField()


class WebhookSerializer(ScopedSerializer):
    types = serializers.ListField(
        child=serializers.ChoiceField(PATTERNS),
        required=False,
        max_length=len(PATTERNS),
        help_text="With none, every type.",
    )
    every_grid = serializers.BooleanField(required=False, help_text=EVERY_GRID)
    pending = serializers.IntegerField(read_only=True, default=0, help_text="Deliveries that wait.")
    failed = serializers.IntegerField(read_only=True, default=0, help_text="Deliveries that were given up.")

    class Meta:
        model = Webhook
        read_only_fields = ["pause_reason", "set_up_by", "created_at", "failing_since", "retry_after"]
        fields = [
            "id",
            "name",
            "url",
            "types",
            "grids",
            "every_grid",
            "is_paused",
            *read_only_fields,
            "pending",
            "failed",
        ]


class WebhookSecretSerializer(WebhookSerializer):
    secret = serializers.CharField(read_only=True, help_text="For the Standard Webhooks verifier.")

    class Meta(WebhookSerializer.Meta):
        fields = [*WebhookSerializer.Meta.fields, "secret"]


class AttemptSerializer(serializers.Serializer[Any]):
    at = serializers.DateTimeField()
    status = serializers.IntegerField(allow_null=True)
    error = serializers.CharField(allow_blank=True)
    seconds = serializers.FloatField()


class DeliverySerializer(ScopedSerializer):
    event = EventSerializer(source="content", read_only=True)
    attempts = AttemptSerializer(many=True, read_only=True, help_text="The latest.")

    class Meta:
        model = Delivery
        fields = read_only_fields = [
            "id", "webhook", "state", "created_at", "due_at", "sent_at", "error", "attempts", "event",
        ]  # fmt: skip


class ResentSerializer(serializers.Serializer[Any]):
    deliveries = serializers.IntegerField()


class SubscriptionSerializer(serializers.Serializer[Any]):
    """What a member gets by e-mail, of the grids that they can see."""

    id = serializers.UUIDField(read_only=True, help_text="The member's.")
    topics = serializers.ListField(child=serializers.ChoiceField(Topic.choices), max_length=len(Topic))
    grids = ScopedRelatedField(queryset=Grid.objects.all(), many=True, help_text="With none, every grid.")
    every_grid = serializers.BooleanField(required=False, help_text=EVERY_GRID)

    def to_representation(self, member: Membership) -> dict[str, Any]:
        subscription = Subscription.of(member)
        grids = [] if subscription.every_grid else [grid.pk for grid in subscription.grids.all()]
        return {
            "id": member.pk,
            "topics": subscription.topics,
            "grids": grids,
            "every_grid": subscription.every_grid,
        }
