"""Versions, genes and edits."""

from typing import Any

from rest_framework import serializers

from apps.core.rest.bases import ScopedRelatedField, ScopedSerializer
from apps.genes.models import Edit, Gene, Version
from apps.genes.models.tables import REASON_LENGTH
from apps.genes.services.comparison import CHANGES
from apps.grids.models import Component
from apps.grids.serializers import ComponentSerializer
from apps.history.models import Fault
from gridgene.genes import MAX_GENE_LENGTH

MAX_EDITED = 1000  # genes in one request


class FactSerializer(serializers.Serializer[Any]):
    label: Any = serializers.CharField()
    value = serializers.CharField()


class VersionSerializer(ScopedSerializer):
    state = serializers.ChoiceField(Version.State.choices, read_only=True)
    method = serializers.CharField(source="model.method", read_only=True)
    facts = FactSerializer(source="model.facts", many=True, read_only=True)
    cautions = serializers.ListField(source="model.cautions", child=serializers.CharField(), read_only=True)

    class Meta:
        model = Version
        fields = read_only_fields = [
            "id", "grid", "number", "state", "revision", "parent", "imported_from", "method", "facts",
            "cautions", "created_at", "created_by", "published_at", "published_by",
        ]  # fmt: skip


class ReadinessSerializer(serializers.Serializer[Any]):
    """What stands between a draft and its publishing."""

    revision = serializers.IntegerField()
    evidence = serializers.UUIDField(
        source="evidence.pk",
        allow_null=True,
        help_text="The study of this revision against the live version.",
    )
    approved_by = serializers.ListField(child=serializers.CharField())
    approvals_missing = serializers.IntegerField(help_text="People give them in a browser. No key can.")
    overtaken_by = serializers.UUIDField(
        source="overtaken_by.pk", allow_null=True, help_text="Went live after this draft was begun."
    )


class ReasonSerializer(serializers.Serializer[Any]):
    reason = serializers.CharField(max_length=REASON_LENGTH, required=False, allow_blank=True)


class DiscardSerializer(ReasonSerializer):
    revision = serializers.IntegerField(
        required=False, help_text="The revision that you looked at. Any other is refused."
    )


class PublishSerializer(DiscardSerializer):
    replacing = serializers.UUIDField(
        required=False, help_text="The live version to retire. Needed if it went live after the draft began."
    )


class BareGeneSerializer(ScopedSerializer):
    """The id is of this state of the gene, and changes with each edit. The key stays."""

    component = ComponentSerializer(read_only=True, allow_null=True)
    fault_times = serializers.ListField(child=serializers.DateTimeField(), read_only=True)

    class Meta:
        model = Gene
        fields = read_only_fields = [
            "id", "key", "kind", "component", "phase", "defect", "origin", "standing", "letters",
            "fault_times", "source",
        ]  # fmt: skip


class RecordSerializer(serializers.Serializer[Any]):
    hits = serializers.IntegerField()
    false_warnings = serializers.IntegerField()
    last_match = serializers.DateTimeField(allow_null=True)
    is_flagged = serializers.BooleanField()


class GeneSerializer(BareGeneSerializer):
    record = RecordSerializer(read_only=True)

    class Meta(BareGeneSerializer.Meta):
        fields = read_only_fields = [*BareGeneSerializer.Meta.fields, "record"]


class NeighbourSerializer(serializers.Serializer[Any]):
    gene = GeneSerializer()
    likeness = serializers.FloatField()


class MovedChannelSerializer(serializers.Serializer[Any]):
    meter = serializers.CharField()
    quantity = serializers.CharField()
    phase = serializers.CharField(allow_blank=True)
    size = serializers.FloatField(help_text="From normal, in the channel's own standard deviations.")


class GeneDetailSerializer(GeneSerializer):
    deviations = MovedChannelSerializer(many=True, read_only=True)
    nearest = NeighbourSerializer(many=True, read_only=True)

    class Meta(GeneSerializer.Meta):
        fields = read_only_fields = [*GeneSerializer.Meta.fields, "deviations", "nearest"]


class LetterSearchSerializer(serializers.Serializer[Any]):
    letters = serializers.CharField(max_length=2 * MAX_GENE_LENGTH, help_text="Of E, G, M and B.")


class HitSerializer(serializers.Serializer[Any]):
    """The two sequences have one length, with `-` where a letter has no partner."""

    gene = GeneSerializer()
    score = serializers.IntegerField(source="alignment.score")
    aligned_query = serializers.CharField(source="alignment.live")
    aligned_gene = serializers.CharField(source="alignment.gene")


class HitsSerializer(serializers.Serializer[Any]):
    results = HitSerializer(many=True)


class AgainstSerializer(serializers.Serializer[Any]):
    against = serializers.UUIDField(help_text="Another version of the same grid.")


class DifferenceSerializer(serializers.Serializer[Any]):
    change = serializers.ChoiceField(CHANGES)
    before = BareGeneSerializer(allow_null=True)
    after = BareGeneSerializer(allow_null=True)


class EditSerializer(ScopedSerializer):
    class Meta:
        model = Edit
        fields = read_only_fields = [
            "id", "revision", "action", "key", "summary", "reason", "created_by", "created_at",
        ]  # fmt: skip


class EditsSerializer(serializers.Serializer[Any]):
    results = EditSerializer(many=True)


class NewEditSerializer(serializers.Serializer[Any]):
    action = serializers.ChoiceField(Edit.Action.choices)
    reason = serializers.CharField(max_length=REASON_LENGTH)
    genes = serializers.ListField(
        child=serializers.UUIDField(),
        required=False,
        max_length=MAX_EDITED,
        help_text="Their ids. If someone has edited one since you read it, the answer is 409.",
    )
    fault = ScopedRelatedField(queryset=Fault.objects.all(), required=False, help_text="For `add`.")
    component = ScopedRelatedField(
        queryset=Component.objects.all(), required=False, help_text="For `relabel`."
    )
    first = serializers.IntegerField(required=False, help_text="For `trim`: the first letter kept, from 1.")
    last = serializers.IntegerField(required=False, help_text="For `trim`: the last letter kept.")


class GeneFileSerializer(serializers.Serializer[Any]):
    file = serializers.FileField(help_text="JSON or FASTA.")
