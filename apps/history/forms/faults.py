"""Logging and correcting a fault."""

from django import forms

from apps.core.fields import LocalTime
from apps.grids.forms.fields import ComponentField
from apps.grids.models import PHASES
from apps.history.serializers.faults import TEXT_LENGTH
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
    phase = forms.ChoiceField(choices=[("", "All, or not known"), *PHASES], required=False)
    restored_at = LocalTime(label="Supply restored", required=False)
    cause = forms.CharField(required=False, max_length=TEXT_LENGTH)
    onset = forms.TypedChoiceField(
        choices=[(Onset.UNKNOWN, "As its cause is mapped"), *ONSET_LABELS], coerce=Onset
    )
    customers = forms.IntegerField(
        label="Customers affected", required=False, min_value=0, max_value=2**31 - 1
    )
    device = forms.CharField(label="Device that operated", required=False, max_length=TEXT_LENGTH)
