"""Logging a fault, filtering the log, and choosing a span to download."""

from typing import Any

import django_filters
from django import forms
from django.db.models import Q, QuerySet

from apps.grids.forms.fields import ComponentField, LocalTime
from apps.history.models import Fault
from apps.history.serializers import TEXT_LENGTH
from gridgene.faults import Onset

ONSET_LABELS = [
    (Onset.DEVELOPING, "Developing: it may be foreseen"),
    (Onset.SUDDEN, "Sudden: trees, animals, weather"),
    (Onset.PLANNED, "Planned"),
]


class FaultForm(forms.Form):
    time = LocalTime()
    component = ComponentField(
        required=False, help_text="As in “line L9”. Leave it empty if it is not known."
    )
    restored_at = LocalTime(label="Supply restored", required=False)
    cause = forms.CharField(required=False, max_length=TEXT_LENGTH)
    onset = forms.TypedChoiceField(
        choices=[(Onset.UNKNOWN, "As its cause is mapped"), *ONSET_LABELS], coerce=Onset
    )
    customers = forms.IntegerField(
        label="Customers affected", required=False, min_value=0, max_value=2**31 - 1
    )
    device = forms.CharField(label="Device that operated", required=False, max_length=TEXT_LENGTH)


class FaultFilters(django_filters.FilterSet):
    search = django_filters.CharFilter(label="Component, device or cause", method="_search")
    onset = django_filters.ChoiceFilter(choices=[(one, one.capitalize()) for one in Onset], empty_label="Any")

    def _search(self, rows: QuerySet[Fault], name: str, text: str) -> QuerySet[Any]:
        return rows.filter(
            Q(component__name__iexact=text) | Q(device__icontains=text) | Q(cause__icontains=text)
        )


class SpanForm(forms.Form):
    start = LocalTime(label="From", required=False, help_text="Left empty, from the first reading.")
    end = LocalTime(label="Until", required=False, help_text="Left empty, to the last.")
