"""Diagnoses and recordings, and the bodies that send and correct them."""

from typing import Any

from rest_framework import serializers

from apps.cases.serializers import CASE_FIELDS, CaseSerializer, RemarkSerializer
from apps.core.rest.bases import ScopedRelatedField, ScopedSerializer
from apps.diagnoses.models import Diagnosis, Recording
from apps.diagnoses.models.events import FAULT_TYPES
from apps.grids.models import NAME_LENGTH, Grid
from gridgene.diagnosis.channels import TERMINALS, VoltageChoice
from gridgene.diagnosis.settings import MOST_METERS
from gridgene.formats.phasors import COLUMNS

LARGEST_VALUE = 1e7  # Above any voltage in volts.


def _texts(**options: Any) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), read_only=True, **options)


def _number(help_text: str = "") -> serializers.FloatField:
    return serializers.FloatField(read_only=True, allow_null=True, help_text=help_text or None)


def _fault_type(help_text: str) -> serializers.ChoiceField:
    return serializers.ChoiceField(FAULT_TYPES, read_only=True, allow_null=True, help_text=help_text)


class ProtectiveDeviceSerializer(serializers.Serializer[Any]):
    kind = serializers.CharField(help_text="breaker, relay, recloser or fuse")
    name = serializers.CharField()
    branch = serializers.CharField()


class PlaceSerializer(serializers.Serializer[Any]):
    """Where a crew should go. What the network model does not say is null."""

    distance_km = _number("Along the lines from the substation.")
    device = ProtectiveDeviceSerializer(allow_null=True, help_text="The nearest upstream.")
    x = _number("In the coordinates of the model's buses.")
    y = _number()


class SectionCandidateSerializer(serializers.Serializer[Any]):
    section = serializers.CharField()
    probability = _number()
    position = _number("From 0 at the line's first bus to 1 at its second.")
    place = PlaceSerializer(allow_null=True)


class StageSerializer(serializers.Serializer[Any]):
    start_s = serializers.FloatField(help_text="From the record's first sample.")
    end_s = serializers.FloatField()
    condition = serializers.CharField(help_text="normal, fault, sag, open pole, dead or unrecorded")
    fault_type = serializers.ChoiceField(FAULT_TYPES)
    reclose = serializers.BooleanField(help_text="A breaker began it by closing again.")
    neutral_shift = serializers.BooleanField()


class DiagnosisSerializer(CaseSerializer):
    summary = serializers.CharField(read_only=True)
    needs_attention = serializers.BooleanField(read_only=True)
    is_pending = serializers.BooleanField(
        read_only=True, help_text="A worker has yet to diagnose or revise it."
    )
    fault_type = _fault_type("ABC is with or without earth.")
    section = serializers.CharField(read_only=True, allow_null=True, help_text="Only of a `located` fault.")
    position = _number("From 0 at the line's first bus to 1 at its second.")
    confidence = _number("That it is this section.")
    place = PlaceSerializer(read_only=True, allow_null=True)
    candidates = SectionCandidateSerializer(
        many=True, read_only=True, help_text="The sections that hold the fault with 95% confidence, in order."
    )
    misfit = _number("χ² per measurement: near 1 when the model explains the event.")
    meters = _texts(help_text="Those used.")
    notes = _texts()
    stages = StageSerializer(many=True, read_only=True, help_text="Of the recording that shows most.")
    recloses = serializers.IntegerField(read_only=True)
    actual_fault_type = _fault_type("Going by the verdict. With one, the event is training data.")

    class Meta:
        model = Diagnosis
        fields = read_only_fields = [
            *CASE_FIELDS, "name", "summary", "finding", "needs_attention", "is_pending", "fault_type",
            "section", "position", "confidence", "place", "candidates", "resistance_ohm", "misfit", "meters",
            "notes", "stages", "recloses", "model", "network", "diagnosed_at", "actual_fault_type", "fault",
            "warnings",
        ]  # fmt: skip

    def to_representation(self, case: Any) -> dict[str, Any]:
        types = {name: getattr(case, name) or None for name in ("fault_type", "actual_fault_type")}
        return super().to_representation(case) | types


class ReviewSerializer(RemarkSerializer):
    """An empty body confirms the diagnosis."""

    fault_type = serializers.ChoiceField(FAULT_TYPES, required=False, help_text="NONE if there was no fault.")
    section = serializers.CharField(
        max_length=NAME_LENGTH, required=False, allow_blank=True, help_text="Empty if it is not known."
    )


class PhasorsSerializer(serializers.Serializer[Any]):
    """A meter's phase-to-earth voltages before (`pre_`) and during the event.

    Magnitudes are in per unit, volts or kilovolts, and angles in degrees. Leave out a phase that it lacks.
    """

    meter = serializers.CharField(max_length=NAME_LENGTH)

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {
            name: serializers.FloatField(
                required=False, allow_null=True, min_value=-LARGEST_VALUE, max_value=LARGEST_VALUE
            )
            for name in COLUMNS[2:]
        }


class NewEventSerializer(serializers.Serializer[Any]):
    grid = ScopedRelatedField(queryset=Grid.objects.all())
    name = serializers.CharField(max_length=NAME_LENGTH, required=False, allow_blank=True)
    time = serializers.DateTimeField(required=False, help_text="Left out, now.")
    phasors = serializers.ListField(child=PhasorsSerializer(), min_length=1, max_length=10 * MOST_METERS)


class EventFilesSerializer(serializers.Serializer[Any]):
    files = serializers.ListField(child=serializers.FileField(), min_length=1)
    meter = serializers.CharField(
        max_length=NAME_LENGTH, required=False, help_text="Of every record. Left out, by its station name."
    )
    time = serializers.DateTimeField(required=False, help_text="Of the event. Left out, as the files say.")


class ReceiptSerializer(serializers.Serializer[Any]):
    diagnoses = serializers.ListField(
        source="diagnosis_ids",
        child=serializers.UUIDField(),
        help_text="Read each until `is_pending` is false.",
    )
    recordings = serializers.ListField(source="recording_ids", child=serializers.UUIDField())
    new = serializers.IntegerField(help_text="The records, or events as phasors, that were not sent before.")


class VoltageChoiceSerializer(serializers.Serializer[Any]):
    channels = serializers.ListField(child=serializers.CharField(), min_length=1, max_length=4)
    terminals = serializers.ListField(
        child=serializers.ChoiceField(list(TERMINALS)),
        required=False,
        max_length=4,
        help_text="What each channel measures. Left out, A, B and C.",
    )

    def validate(self, values: dict[str, list[str]]) -> VoltageChoice:
        return VoltageChoice(**{name: tuple(value) for name, value in values.items()})


class WindowSerializer(serializers.Serializer[Any]):
    start_s = serializers.FloatField()
    end_s = serializers.FloatField()


class WindowsSerializer(serializers.Serializer[Any]):
    before = WindowSerializer()
    during = WindowSerializer()
    onset_s = _number()


class RecordingSerializer(ScopedSerializer):
    choice = VoltageChoiceSerializer(read_only=True, allow_null=True, help_text="Null goes by their names.")
    channels = _texts(source="description.channels")
    voltage_channels = _texts(source="description.voltage_channels")
    fault_type = _fault_type("By this record alone. Null if it has no voltage to judge.")
    stages = StageSerializer(source="description.stages", many=True, read_only=True)
    notes = _texts(source="description.notes")
    windows = WindowsSerializer(read_only=True, allow_null=True)

    class Meta:
        model = Recording
        fields = read_only_fields = [
            "id", "grid", "diagnosis", "name", "station", "device", "meter", "time", "channels", "choice",
            "voltage_channels", "fault_type", "stages", "notes", "windows", "left_out", "created_at",
        ]  # fmt: skip


class RecordingCorrectionSerializer(serializers.Serializer[Any]):
    meter = serializers.CharField(max_length=NAME_LENGTH, required=False)
    time = serializers.DateTimeField(required=False, help_text="Of the event, if the clock was wrong.")
    choice = VoltageChoiceSerializer(required=False)
    remember = serializers.BooleanField(
        default=True, help_text="The meter and the channels hold for this recorder's other records."
    )
