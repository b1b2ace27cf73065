"""Switching, meters and periods."""

from django import forms

from apps.core.fields import LocalTime, NameList
from apps.grids.models import Meter, MeterChange, Period

_NOW = "Left empty, now."


class NotedForm(forms.Form):
    note = forms.CharField(required=False, max_length=500)


class SwitchingForm(NotedForm):
    open = NameList(label="Opened", required=False, help_text="Switches or lines, separated by commas.")
    close = NameList(label="Closed", required=False)
    at = LocalTime(label="Time", required=False, help_text=_NOW)
    field_order = ["open", "close", "at"]


class ShortCircuitForm(NotedForm):
    short_circuit_mva = forms.FloatField(
        label="Three-phase level at the source, MVA", required=False, help_text="Left empty, the model's own."
    )
    at = LocalTime(
        label="From",
        required=False,
        help_text="Left empty, the first level holds for all history, and a later one from now.",
    )
    field_order = ["short_circuit_mva", "at"]


class MeterForm(forms.ModelForm[Meter]):
    class Meta:
        model = Meter
        fields = ["name", "bus", "line", "transformer", "phase", "ratio", "nominal_volts"]


class MeteredBusesForm(forms.Form):
    buses = NameList(
        label="Buses that have meters",
        widget=forms.Textarea({"rows": 6}),
        help_text="Separated by commas or on lines of their own. The meters of other buses are removed, "
        "but for customers with a transformer, and readings that name them are refused.",
    )


class MeterChangeForm(NotedForm):
    meter = forms.CharField()
    kind = forms.ChoiceField(label="It was", choices=MeterChange.Kind.choices)
    at = LocalTime(label="Time", required=False, help_text=_NOW)
    field_order = ["meter", "kind", "at"]


class PeriodForm(NotedForm):
    kind = forms.ChoiceField(choices=Period.Kind.choices)
    starts_at = LocalTime(label="From", required=False, help_text=_NOW)
    ends_at = LocalTime(label="Until", required=False, help_text="Left empty, until someone ends it.")
    field_order = ["kind", "starts_at", "ends_at"]
