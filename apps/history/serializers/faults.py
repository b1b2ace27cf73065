"""Faults, the components proposed for them, and their causes."""

from datetime import UTC
from typing import Any

from rest_framework import serializers

from apps.core.rest.bases import ScopedSerializer
from apps.grids.serializers import ComponentSerializer, NamedComponentSerializer, PlainComponentSerializer
from apps.history.models import ONSETS, Fault
from gridgene.faults import Onset

TEXT_LENGTH = 2000


class StepSerializer(serializers.Serializer[Any]):
    restored_at = serializers.DateTimeField(allow_null=True, default_timezone=UTC)
    customers = serializers.IntegerField(allow_null=True)


class FaultSerializer(ScopedSerializer):
    component: serializers.BaseSerializer[Any] = ComponentSerializer(read_only=True, allow_null=True)
    steps = StepSerializer(
        many=True, read_only=True, help_text="Of its restoration: one, unless a log gave more."
    )
    customer_minutes = serializers.FloatField(read_only=True, allow_null=True)

    class Meta:
        model = Fault
        fields = [
            "id",
            "grid",
            "time",
            "component",
            "phase",
            "restored_at",
            "cause",
            "onset",
            "customers",
            "device",
            "steps",
            "customer_minutes",
        ]


class NewFaultSerializer(FaultSerializer):
    component = PlainComponentSerializer(required=False, allow_null=True)

    def validate_onset(self, onset: str) -> Onset:
        return Onset(onset)

    class Meta(FaultSerializer.Meta):
        extra_kwargs = {name: {"max_length": TEXT_LENGTH} for name in ("cause", "device")} | {
            "customers": {"max_value": 2**31 - 1, "min_value": 0}
        }


class CorrectedFaultSerializer(NewFaultSerializer):
    class Meta(NewFaultSerializer.Meta):
        read_only_fields = ["grid"]


class ProposalSerializer(serializers.Serializer[Any]):
    device = serializers.CharField()
    faults = serializers.IntegerField()
    component = NamedComponentSerializer()
    reason = serializers.CharField()


class DevicesSerializer(serializers.Serializer[Any]):
    devices = serializers.ListField(child=serializers.CharField(), min_length=1, max_length=10_000)


class CauseSerializer(serializers.Serializer[Any]):
    cause = serializers.CharField()
    onset = serializers.ChoiceField(ONSETS)
    faults = serializers.IntegerField(read_only=True)
    suggested = serializers.CharField(read_only=True, help_text="The onset that its words point to.")


class CausesSerializer(serializers.Serializer[Any]):
    causes = serializers.ListField(child=CauseSerializer(), max_length=1000)


class ChangedSerializer(serializers.Serializer[Any]):
    faults = serializers.IntegerField(help_text="How many were changed.")
