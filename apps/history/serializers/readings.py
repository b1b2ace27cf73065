"""Readings, and how a table of them is read."""

from typing import Any

from rest_framework import serializers

from gridgene.formats.options import Layout
from gridgene.readings import QUANTITIES, Quantity

VOLTAGE_UNITS = ["pu", "%", "V", "kV"]
POWER_UNITS = ["W", "kW", "MW"]
PAGE_READINGS = 100_000


class ReadingSerializer(serializers.Serializer[Any]):
    """P and Q are net injections, so loads are negative. A quantity that is left out or null is missing.

    Each quantity may also name a phase, as in `volts_a` or `volts_ab`. Where a meter does not report `v_pu`,
    `p_mw` or `q_mvar`, an answer has them worked out from its other channels.
    """

    timestamp = serializers.DateTimeField()
    bus = serializers.CharField(help_text="The bus, or the name of a meter.")
    v_pu = serializers.FloatField(required=False, allow_null=True)
    p_mw = serializers.FloatField(required=False, allow_null=True)
    q_mvar = serializers.FloatField(required=False, allow_null=True)

    def get_fields(self) -> dict[str, Any]:
        others = {
            one.value: serializers.FloatField(required=False) for one in Quantity if one not in QUANTITIES
        }
        return super().get_fields() | others


class StoredSerializer(serializers.Serializer[Any]):
    stored = serializers.IntegerField()
    notes = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        help_text="Of a file: what was stored, but looks wrong.",
    )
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
    good_quality = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        max_length=100,
        help_text="The codes of a quality column that mark a good reading.",
    )
    missing = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        max_length=100,
        help_text="More markers of a missing value.",
    )
