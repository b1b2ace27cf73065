"""Diagnosis models with their reports, labelled events and meter placements."""

from typing import Any

from rest_framework import serializers

from apps.core.rest.bases import ScopedSerializer
from apps.diagnoses.models import DiagnosisModel, LabelledSet, Placement
from apps.diagnoses.models.training import MAX_PLACED, METHODS
from apps.grids.models import NAME_LENGTH
from gridgene.diagnosis.settings import MAX_METERS
from gridgene.formats import limits


def _names(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(max_length=NAME_LENGTH), **options)


def _share(help_text: str) -> serializers.FloatField:
    return serializers.FloatField(allow_null=True, help_text=help_text)


class DiagnosisScoresSerializer(serializers.Serializer[Any]):
    """Shares from 0 to 1, of events that were not trained on; null where there were none."""

    events = serializers.IntegerField()
    faults = serializers.IntegerField()
    state = _share("Rightly called a fault or none.")
    false_faults = _share("Of the events that were no fault.")
    fault_type = _share("Of the faults.")
    exact = _share("The first section named was the one.")
    within_one = _share("It was that one or a neighbour.")
    covered = _share("It was among the candidates.")
    mean_candidates = serializers.FloatField(allow_null=True)
    patrol_m = serializers.FloatField(allow_null=True, help_text="The mean length of the candidates.")


class ConfusionSerializer(serializers.Serializer[Any]):
    """`counts[i][j]` events were `labels[i]` and were called `labels[j]`."""

    labels = _names()
    counts = serializers.ListField(child=serializers.ListField(child=serializers.IntegerField()))


class SectionMistakeSerializer(serializers.Serializer[Any]):
    section = serializers.CharField()
    named = serializers.CharField(allow_blank=True)
    count = serializers.IntegerField()


class ResistanceBandSerializer(serializers.Serializer[Any]):
    least_ohm = serializers.FloatField()
    most_ohm = serializers.FloatField()
    scores = DiagnosisScoresSerializer()


class FeaturePickSerializer(serializers.Serializer[Any]):
    feature = serializers.CharField()
    criterion = serializers.FloatField()
    accuracy = serializers.FloatField(allow_null=True)


class FeatureSelectionSerializer(serializers.Serializer[Any]):
    stage = serializers.CharField()
    offered = serializers.IntegerField()
    forward = FeaturePickSerializer(many=True)
    backward = FeaturePickSerializer(many=True)
    used = _names()
    accuracy = serializers.FloatField()


class DiagnosisReportSerializer(serializers.Serializer[Any]):
    simulated_events = serializers.IntegerField()
    labelled_events = serializers.IntegerField()
    tested_on_simulation = serializers.BooleanField(help_text="Otherwise on labelled events held out.")
    scores = DiagnosisScoresSerializer()
    network_scores = DiagnosisScoresSerializer(
        allow_null=True, help_text="The BP network's, beside `classic`."
    )
    state_confusion = ConfusionSerializer()
    type_confusion = ConfusionSerializer()
    section_mistakes = SectionMistakeSerializer(many=True)
    by_resistance = ResistanceBandSerializer(many=True)
    features = _names()
    selections = FeatureSelectionSerializer(many=True)
    indistinguishable = serializers.ListField(child=_names())


class DiagnosisSettingsSerializer(serializers.Serializer[Any]):
    method = serializers.ChoiceField(METHODS, required=False)
    most_resistance_ohm = serializers.FloatField(required=False, help_text="Of the faults simulated.")
    training_events = serializers.IntegerField(required=False)
    test_events = serializers.IntegerField(required=False)
    seed = serializers.IntegerField(required=False, max_value=2**31)


class DiagnosisTrainingSerializer(DiagnosisSettingsSerializer):
    meters = _names(required=False, max_length=MAX_METERS, help_text="Those that record. Left out, all.")


class DiagnosisModelSerializer(ScopedSerializer):
    settings = DiagnosisSettingsSerializer(read_only=True)
    meters = _names(read_only=True)
    scores = DiagnosisScoresSerializer(source="report.scores", read_only=True)

    class Meta:
        model = DiagnosisModel
        fields = read_only_fields = [
            "id", "grid", "number", "origin", "chosen_at", "method", "settings", "meters", "network",
            "scores", "created_by", "created_at",
        ]  # fmt: skip
        extra_kwargs = {
            "origin": {"help_text": "The version that it was trained after, for another configuration."},
            "chosen_at": {"help_text": "The grid's version chosen last is in use, with its variants."},
        }


class LabelledSetSerializer(ScopedSerializer):
    notes = serializers.ListField(child=serializers.CharField(), read_only=True)

    class Meta:
        model = LabelledSet
        fields = read_only_fields = ["id", "grid", "name", "job", "events", "faults", "notes", "created_at"]


class LabelledFilesSerializer(serializers.Serializer[Any]):
    files = serializers.ListField(
        child=serializers.FileField(),
        min_length=1,
        help_text="Phasor tables, or a zip with a folder of COMTRADE records for each event.",
    )
    labels = serializers.FileField(help_text="A table of `event`, `fault_type` and `section`.")


class PlacementStepSerializer(serializers.Serializer[Any]):
    meters = _names(help_text="The buses of those to add.")
    gain_m = serializers.FloatField(
        allow_null=True, help_text="Less line to patrol than with those installed."
    )
    scores = DiagnosisScoresSerializer()
    indistinguishable = serializers.ListField(child=_names())


class PlacementSerializer(ScopedSerializer):
    count = serializers.IntegerField(min_value=1, max_value=MAX_PLACED)
    sites = _names(required=False, max_length=limits.BUSES, help_text="Buses to choose among. Left out, any.")
    steps = PlacementStepSerializer(many=True, read_only=True, help_text="Empty until its job has finished.")
    installed = _names(read_only=True, help_text="The meters that stay.")
    baseline = PlacementStepSerializer(read_only=True, allow_null=True, help_text="With those alone.")

    class Meta:
        model = Placement
        fields = [
            "id",
            "grid",
            "network",
            "count",
            "sites",
            "job",
            "installed",
            "baseline",
            "steps",
            "created_at",
        ]
        read_only_fields = ["grid", "network", "job"]
