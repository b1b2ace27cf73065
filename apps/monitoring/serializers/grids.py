"""A grid's status, scorecard and policy."""

from datetime import timedelta
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from apps.cases.models import Verdict
from apps.core.rest.bases import ScopedSerializer
from apps.grids.serializers import NamedComponentSerializer
from apps.monitoring.models import POLICY_FIELDS, Policy
from apps.monitoring.serializers.warnings import NoticeSerializer
from apps.monitoring.services import meters, scorecard
from apps.monitoring.services.status import Watch
from gridgene.warning.scoring import Raised


@extend_schema_field(float)
class Seconds(serializers.Field[timedelta, float, float, Any]):
    def __init__(self, source: str) -> None:
        super().__init__(source=source, allow_null=True)

    def to_representation(self, value: timedelta) -> float:
        return value.total_seconds()


class WarningId(serializers.UUIDField):
    def to_representation(self, value: Any) -> str:
        ids: dict[Raised, object] = self.context["ids"]
        return str(ids[value])


class FreshnessSerializer(serializers.Serializer[Any]):
    """Meters that report alike."""

    name = serializers.CharField(source="source.name")
    interval_seconds = Seconds("source.interval")
    meters = serializers.IntegerField(source="source.meters")
    reporting = serializers.IntegerField(
        source="source.reporting", help_text="Those that are up to date with it."
    )
    matched_until = serializers.DateTimeField(source="source.matched_until", allow_null=True)
    is_overdue = serializers.BooleanField(help_text="If so, what only its meters can show is not watched.")


class StatusSerializer(serializers.Serializer[Any]):
    grid = serializers.UUIDField(source="grid.pk")
    watch = serializers.ChoiceField(
        Watch.choices, help_text="Unless it is `watching`, the lack of a warning says nothing."
    )
    newest_reading_at = serializers.DateTimeField(source="newest_at", allow_null=True)
    matched_until = serializers.DateTimeField(
        allow_null=True, help_text="The newest instant, from any source."
    )
    sources = FreshnessSerializer(source="freshness", many=True)
    letters = serializers.CharField(allow_blank=True, help_text="The latest states, up to `matched_until`.")
    active_warnings = serializers.IntegerField(help_text="Those that have not cleared, in any state.")
    open_warnings = serializers.IntegerField(source="cases.warning")
    open_diagnoses = serializers.IntegerField(source="cases.diagnosis")
    unacknowledged = serializers.IntegerField()
    in_storm = serializers.BooleanField()
    in_planned_work = serializers.BooleanField()
    notices = NoticeSerializer(many=True)


class MeterHealthSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    bus = serializers.CharField()
    health = serializers.ChoiceField(meters.STATES, source="state")
    voltage_pu = serializers.FloatField(allow_null=True)
    goal = serializers.FloatField(allow_null=True, help_text="1 at the usual readings, down to 0.")


class OutageSerializer(serializers.Serializer[Any]):
    """Meters that went dark together."""

    started_at = serializers.DateTimeField(allow_null=True)
    meters = serializers.ListField(child=serializers.CharField())
    lines = serializers.ListField(
        child=serializers.CharField(), help_text="Between them and the buses that still report."
    )
    fault = serializers.UUIDField(source="fault.pk", allow_null=True, help_text="The logged one, if any.")


class TallySerializer(serializers.Serializer[Any]):
    faults = serializers.IntegerField()
    warned = serializers.IntegerField()
    named = serializers.IntegerField(help_text="Faults whose component is in the log.")
    right = serializers.IntegerField(help_text="Faults whose first warning named their component.")
    median_lead_seconds = Seconds("median_lead")


class FaultOutcomeSerializer(serializers.Serializer[Any]):
    time = serializers.DateTimeField(source="fault.time")
    component = NamedComponentSerializer(source="fault.component", allow_null=True)
    warning = WarningId(allow_null=True)
    right = serializers.BooleanField()
    lead_seconds = Seconds("lead_time")


class ScorecardSerializer(serializers.Serializer[Any]):
    start = serializers.DateTimeField()
    end = serializers.DateTimeField(help_text="The last instant matched.")
    foreseeable = TallySerializer(source="card.total", help_text="Developing, and of unknown onset.")
    developing = TallySerializer(source="onsets.developing")
    unknown = TallySerializer(source="onsets.unknown")
    sudden = TallySerializer(source="onsets.sudden")
    planned = TallySerializer(source="onsets.planned")
    faults_set_aside = serializers.IntegerField(help_text="Foreseeable ones in storms and planned work.")
    outcomes = FaultOutcomeSerializer(source="card.foreseeable", many=True)
    warnings = serializers.IntegerField()
    undecided = serializers.IntegerField(help_text="Warnings that a fault may still follow.")
    false_count = serializers.IntegerField()
    false_warnings = serializers.ListField(
        source="card.false_warnings", child=WarningId(), help_text=f"The latest {scorecard.FALSE_NAMED:,}."
    )
    false_per_week = serializers.FloatField(allow_null=True, help_text="None until a healthy day is watched.")
    budget_per_week = serializers.FloatField()
    healthy_seconds = Seconds("card.healthy_time")
    verdicts = serializers.DictField(child=serializers.IntegerField(), help_text=", ".join(Verdict.values))
    acknowledged = serializers.IntegerField()
    median_seconds_to_acknowledge = Seconds("median_time_to_acknowledge")


class DaysSerializer(serializers.Serializer[Any]):
    days = serializers.IntegerField(min_value=1, max_value=scorecard.MAX_DAYS, default=scorecard.DEFAULT_DAYS)


class PolicySerializer(ScopedSerializer):
    class Meta:
        model = Policy
        fields = POLICY_FIELDS
