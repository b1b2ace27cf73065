"""Readings, faults and imports, as the API and events show them."""

import io
from typing import Any

from rest_framework import serializers
from rest_framework.exceptions import ParseError
from rest_framework.fields import empty
from rest_framework.utils import html

from apps.grids.serializers import ComponentSerializer, NamedComponentSerializer, PlainComponentSerializer
from apps.history.models import ONSETS, Fault, Import
from apps.tenants.rest.bases import ScopedSerializer
from apps.tenants.rest.parsing import JsonParser
from gridgene.faults import Onset
from gridgene.formats.options import Layout

VOLTAGE_UNITS = ["pu", "%", "V", "kV"]
POWER_UNITS = ["W", "kW", "MW"]
TEXT_LENGTH = 2000
PAGE_READINGS = 100_000


class ReadingSerializer(serializers.Serializer[Any]):
    """P and Q are net injections, so loads are negative. A quantity that is left out or null is missing."""

    timestamp = serializers.DateTimeField()
    bus = serializers.CharField(help_text="The bus, or the name of a meter.")
    v_pu = serializers.FloatField(required=False, allow_null=True)
    p_mw = serializers.FloatField(required=False, allow_null=True)
    q_mvar = serializers.FloatField(required=False, allow_null=True)


class StoredSerializer(serializers.Serializer[Any]):
    stored = serializers.IntegerField()
    refusals = serializers.DictField(
        child=serializers.IntegerField(), required=False, help_text="Of a file: rows left out, by reason."
    )
    missing = serializers.DictField(
        child=serializers.IntegerField(), required=False, help_text="Of a file: missing values, by marker."
    )


class SpanSerializer(serializers.Serializer[Any]):
    start = serializers.DateTimeField(required=False)
    end = serializers.DateTimeField(required=False, help_text="Readings at this time are left out.")


class ReadingQuerySerializer(SpanSerializer):
    meter = serializers.ListField(child=serializers.CharField(), required=False)
    limit = serializers.IntegerField(
        min_value=1,
        max_value=PAGE_READINGS,
        default=1000,
        help_text="A page runs on to the end of an instant.",
    )


class ReadingOptionsSerializer(serializers.Serializer[Any]):
    """How a table is read. What is left out is worked out from it."""

    zone = serializers.CharField(required=False, max_length=64, help_text="Of times that carry none.")
    day_first = serializers.BooleanField(required=False, allow_null=True)
    repeated_hour = serializers.ChoiceField(["first", "second"], required=False)
    decimal = serializers.ChoiceField([".", ","], required=False)
    encoding = serializers.CharField(required=False, max_length=40)
    sheet = serializers.CharField(required=False, max_length=100)
    layout = serializers.ChoiceField([layout.value for layout in Layout], required=False)
    meter = serializers.CharField(required=False, help_text="Of a one-meter file.")
    voltage_unit = serializers.ChoiceField(VOLTAGE_UNITS, required=False)
    power_unit = serializers.ChoiceField(POWER_UNITS, required=False)
    nominal_volts = serializers.FloatField(required=False, min_value=1e-3, max_value=2e6)
    loads_positive = serializers.BooleanField(
        required=False, help_text="The file counts consumption as positive."
    )
    missing = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        max_length=100,
        help_text="More markers of a missing value.",
    )


class ColumnSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(trim_whitespace=False)
    role = serializers.CharField(help_text="As the preview names roles, or `ignored`.")
    unit = serializers.CharField(required=False, allow_blank=True)
    meter = serializers.CharField(required=False, allow_blank=True)
    phase = serializers.CharField(required=False, allow_blank=True)


class ImportOptionsSerializer(ReadingOptionsSerializer):
    """In a multipart body, a JSON part. An error's `field` names the option that settles it."""

    columns = ColumnSerializer(many=True, required=False)
    feeders = serializers.DictField(
        child=serializers.CharField(allow_blank=True),
        required=False,
        help_text="Of a fault log: each feeder's grid, by name or id. An empty one leaves the feeder out.",
    )
    master = serializers.CharField(required=False, help_text="Of an OpenDSS model with several circuits.")
    valid_from = serializers.DateTimeField(required=False, help_text="Of a later network. Left out, now.")
    corrects = serializers.BooleanField(
        required=False,
        help_text="This network replaces the latest, for all the time that it has been in force.",
    )

    def get_value(self, dictionary: Any) -> Any:
        value = dictionary.get(self.field_name, empty)
        if not html.is_html_input(dictionary) or value is empty:
            return value
        try:
            return JsonParser().parse(io.BytesIO(value.encode()) if isinstance(value, str) else value)
        except ParseError as error:
            raise serializers.ValidationError({"options": error.detail}) from None

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, dict) and (unknown := data.keys() - self.fields.keys()):
            raise serializers.ValidationError({min(unknown): "There is no such option."})
        values = super().to_internal_value(data)
        return values | ({"valid_from": values["valid_from"].isoformat()} if "valid_from" in values else {})

    def to_representation(self, instance: Any) -> Any:
        return instance


class ReadAgainSerializer(serializers.Serializer[Any]):
    options = ImportOptionsSerializer(required=False)
    preview = serializers.BooleanField(default=False, help_text="Only work out how the files are read.")


class UploadSerializer(ReadAgainSerializer):
    files = serializers.ListField(child=serializers.FileField(max_length=255), min_length=1)


class GridUploadSerializer(UploadSerializer):
    kind = serializers.ChoiceField(Import.Kind.choices)


class ImportSerializer(ScopedSerializer):
    options = ImportOptionsSerializer(read_only=True)
    files = serializers.ListField(child=serializers.CharField(), source="names", read_only=True)

    class Meta:
        model = Import
        fields = read_only_fields = [
            "id", "grid", "kind", "files", "state", "summary", "options", "report", "job", "created_at",
            "imported_at", "undone_at",
        ]  # fmt: skip


class ImportDetailSerializer(ImportSerializer):
    """`preview.files` says how each file is read, and `preview.question` what stands in the way."""

    class Meta(ImportSerializer.Meta):
        fields = read_only_fields = [*ImportSerializer.Meta.fields, "preview"]


class FaultSerializer(ScopedSerializer):
    component = ComponentSerializer(read_only=True, allow_null=True)

    class Meta:
        model = Fault
        fields = ["id", "grid", "time", "component", "restored_at", "cause", "onset", "customers", "device"]


class NewFaultSerializer(FaultSerializer):
    component = PlainComponentSerializer(required=False, allow_null=True)  # type: ignore[assignment]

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


class SightSerializer(serializers.Serializer[Any]):
    component = NamedComponentSerializer()
    visibility = serializers.ChoiceField(
        ["named", "seen", "unseen"],
        help_text="One that is only seen is warned of, but may be named as a lookalike.",
    )
    lookalikes = NamedComponentSerializer(many=True)
