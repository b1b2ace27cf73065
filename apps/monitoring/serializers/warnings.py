"""Warnings and notices."""

from typing import Any

from rest_framework import serializers

from apps.cases.serializers import CASE_FIELDS, CaseSerializer
from apps.core.rest.bases import ScopedSerializer, StoredJsonSerializer
from apps.genes.models.tables import DEFECTS
from apps.grids.serializers import NamedComponentSerializer
from apps.monitoring.models import EarlyWarning, Notice


class CandidateSerializer(StoredJsonSerializer):
    component = NamedComponentSerializer()
    score = serializers.FloatField()
    confidence = serializers.FloatField(allow_null=True)
    gene_key = serializers.CharField()


class DeviationSerializer(StoredJsonSerializer):
    meter = serializers.CharField()
    quantity = serializers.CharField()
    phase = serializers.CharField(allow_blank=True, required=False)
    size = serializers.FloatField(help_text="From normal, in the channel's own standard deviations.")


class FindingSerializer(StoredJsonSerializer):
    """What is wrong with the component, in physical terms."""

    summary = serializers.CharField()
    defect = serializers.ChoiceField(DEFECTS)
    phase = serializers.CharField(allow_blank=True)
    size = serializers.FloatField(allow_null=True)
    unit = serializers.CharField(allow_blank=True, help_text="Of the size.")
    customers = serializers.IntegerField(allow_null=True, help_text="Who would lose supply.")
    meters = serializers.ListField(child=serializers.CharField(), help_text="A few of those that show it.")
    neighbours = serializers.ListField(
        child=serializers.CharField(), help_text="A few near them that do not."
    )
    stretch = NamedComponentSerializer(many=True, help_text="The lines that the meters cannot tell apart.")


class MatchSerializer(serializers.Serializer[Any]):
    """The live letters and a gene's, of one length, with `-` where a letter has no partner."""

    gene_key = serializers.CharField()
    component = NamedComponentSerializer()
    fault_times = serializers.ListField(child=serializers.DateTimeField())
    live = serializers.CharField(source="alignment.live", allow_blank=True)
    gene = serializers.CharField(source="alignment.gene", allow_blank=True)
    score = serializers.IntegerField(source="alignment.score")
    share = serializers.FloatField(source="alignment.share", help_text="Of the gene's score against itself.")


class WarningSerializer(CaseSerializer):
    """A fault that is developing."""

    gene_table = serializers.UUIDField(
        source="version_id",
        read_only=True,
        allow_null=True,
        help_text="None if it comes from fault recordings.",
    )
    finding = FindingSerializer(read_only=True, allow_null=True, help_text="The classic method gives none.")
    letters = serializers.CharField(source="evidence.letters", read_only=True)
    candidates = CandidateSerializer(source="evidence.candidates", many=True, read_only=True)
    deviations = DeviationSerializer(source="evidence.deviations", many=True, read_only=True)
    alignment = MatchSerializer(source="evidence.match", read_only=True, allow_null=True)
    similar_faults = MatchSerializer(source="evidence.similar", many=True, read_only=True)

    class Meta:
        model = EarlyWarning
        fields = read_only_fields = [
            *CASE_FIELDS, "ended_in_outage", "revised_at", "score", "threshold", "confidence", "gene_table",
            "finding", "candidates", "deviations", "letters", "alignment", "similar_faults",
        ]  # fmt: skip


class NoticeSerializer(ScopedSerializer):
    """Trouble that is not a developing fault."""

    meters = serializers.ListField(
        child=serializers.CharField(), read_only=True, help_text="All that it tells of, if `meter` is empty."
    )
    suppressed = serializers.CharField(read_only=True, allow_null=True, help_text="Why nobody is notified.")

    class Meta:
        model = Notice
        fields = read_only_fields = [
            "id",
            "grid",
            "kind",
            "meter",
            "meters",
            "title",
            "advice",
            "started_at",
            "ended_at",
            "suppressed",
        ]
