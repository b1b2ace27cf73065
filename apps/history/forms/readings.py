"""Choosing a span of readings to download."""

from django import forms

from apps.core.fields import LocalTime


class SpanForm(forms.Form):
    start = LocalTime(label="From", required=False, help_text="Left empty, from the first reading.")
    end = LocalTime(label="Until", required=False, help_text="Left empty, to the last.")
