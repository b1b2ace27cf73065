"""Studies, backtests and proposals."""

from typing import Any

from rest_framework import serializers

from apps.core.rest.bases import ScopedRelatedField, ScopedSerializer
from apps.genes.models import Correction, Proposal, Study, Version
from apps.genes.serializers.tables import MAX_EDITED, ReasonSerializer
from apps.grids.serializers import ComponentSerializer


class StudySerializer(ScopedSerializer):
    """`summary` is empty until the job succeeds."""

    class Meta:
        model = Study
        fields = read_only_fields = [
            "id", "grid", "kind", "version", "revision", "against", "job", "summary", "created_by",
            "created_at",
        ]  # fmt: skip


class StudyDetailSerializer(StudySerializer):
    result = serializers.JSONField(
        read_only=True,
        allow_null=True,
        help_text="By kind; a backtest's is what `gridgene backtest --json` prints.",
    )

    class Meta(StudySerializer.Meta):
        fields = read_only_fields = [*StudySerializer.Meta.fields, "result"]


class NewStudySerializer(serializers.Serializer[Any]):
    study = serializers.ChoiceField([kind for kind in Study.Kind.choices if kind[0] != Study.Kind.BACKTEST])
    least_likeness = serializers.FloatField(
        required=False, help_text="For `deduplicate`: how alike redundant genes are. By default 0.95."
    )


class NewBacktestSerializer(serializers.Serializer[Any]):
    split = serializers.DateTimeField(
        required=False, help_text="By default, two thirds of the history train."
    )
    budget_per_week = serializers.FloatField(required=False, help_text="By default, the grid's.")
    gene_table = ScopedRelatedField(
        queryset=Version.objects.all(),
        required=False,
        help_text="A version whose curation is to be tested too.",
    )


class GeneProposalSerializer(ScopedSerializer):
    component = ComponentSerializer(read_only=True)
    other_keys = serializers.ListField(child=serializers.CharField(), read_only=True)

    class Meta:
        model = Proposal
        fields = read_only_fields = [
            "id", "grid", "kind", "state", "study", "fault", "component", "key", "other_keys", "letters",
            "summary", "draft", "decided_by", "decided_at", "created_at",
        ]  # fmt: skip


class DismissSerializer(ReasonSerializer):
    """Give `ids`, or a `study` for all of its open proposals."""

    ids = serializers.ListField(child=serializers.UUIDField(), required=False, max_length=MAX_EDITED)
    study = ScopedRelatedField(queryset=Study.objects.defer("result"), required=False)


class AcceptSerializer(DismissSerializer):
    draft = ScopedRelatedField(
        queryset=Version.objects.all(),
        required=False,
        help_text="By default the draft studied, else the newest draft of the version, else a new one.",
    )
    new_draft = serializers.BooleanField(required=False, help_text="Put them into a draft of their own.")
    merge = serializers.BooleanField(
        required=False, help_text="Replace a redundant group by its consensus, not by its representative."
    )


class SkippedProposalSerializer(serializers.Serializer[Any]):
    id = serializers.UUIDField(source="proposal.pk")
    reason = serializers.CharField()


class AcceptanceSerializer(serializers.Serializer[Any]):
    draft = serializers.UUIDField(source="draft.pk")
    accepted = serializers.IntegerField()
    skipped = SkippedProposalSerializer(many=True)


class DismissalSerializer(serializers.Serializer[Any]):
    dismissed = serializers.IntegerField()


class RestorationSerializer(serializers.Serializer[Any]):
    restored = serializers.IntegerField()


class CorrectionSerializer(ScopedSerializer):
    """A meter whose readings disagree with the meter table."""

    is_confirmed = serializers.BooleanField(read_only=True, help_text="The meter table now agrees.")

    class Meta:
        model = Correction
        fields = read_only_fields = [
            "id", "meter", "transformer", "phase", "listed_transformer", "listed_phase", "reason",
            "is_confirmed",
        ]  # fmt: skip


class ConfirmSerializer(serializers.Serializer[Any]):
    ids = serializers.ListField(
        child=serializers.UUIDField(), required=False, max_length=MAX_EDITED, help_text="Left out, all."
    )


class ConfirmationSerializer(serializers.Serializer[Any]):
    corrected = serializers.IntegerField()
