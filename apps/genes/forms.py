"""The forms of curation."""

from typing import Any
from uuid import UUID

from django import forms

from apps.core.fields import LocalTime
from apps.genes.models import Edit, Share, Study, Version
from apps.genes.models.tables import REASON_LENGTH
from apps.grids.models import Component, Grid
from apps.history.models import Fault
from gridgene.errors import InputError
from gridgene.warning.settings import parse_budget


class IdsField(forms.TypedMultipleChoiceField):
    def __init__(self) -> None:
        super().__init__(coerce=UUID, required=False)

    def valid_value(self, value: str) -> bool:
        return True


class ReasonForm(forms.Form):
    reason = forms.CharField(max_length=REASON_LENGTH, required=False)


class RevisionForm(ReasonForm):
    revision = forms.IntegerField()


class PublishForm(RevisionForm):
    replacing = forms.UUIDField(required=False)


class EditForm(ReasonForm):
    action = forms.ChoiceField(choices=Edit.Action.choices)
    genes = IdsField()
    fault = forms.ModelChoiceField(Fault.objects.all(), required=False)
    component = forms.ModelChoiceField(Component.objects.all(), required=False)
    first = forms.IntegerField(required=False)
    last = forms.IntegerField(required=False)


class StudyForm(forms.Form):
    kind = forms.ChoiceField(choices=[kind for kind in Study.Kind.choices if kind[0] != Study.Kind.BACKTEST])
    least_likeness = forms.FloatField(required=False)


class DecisionForm(ReasonForm):
    """`do` may name one proposal after a colon, which then takes the place of those ticked."""

    do = forms.RegexField(
        r"^(accept|merge|dismiss|restore)(:(all|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}))?$"
    )
    ids = IdsField()
    study = forms.ModelChoiceField(Study.objects.defer("result"), required=False)
    draft = forms.ModelChoiceField(Version.objects.all(), required=False)

    def clean(self) -> dict[str, Any]:
        """The page's empty choice of draft asks for a new one."""
        return self.cleaned_data | {"new_draft": self.data.get("draft") == ""}


class ConfirmationForm(forms.Form):
    ids = IdsField()


class BacktestForm(forms.Form):
    split = LocalTime(
        label="Train on what precedes",
        required=False,
        help_text="The rest is replayed as if it were live. Left empty, two thirds of the history train.",
    )
    budget = forms.CharField(
        label="False-warning budget",
        required=False,
        max_length=50,
        help_text="Such as 1/week or 12/hour. Left empty, the grid's own.",
    )
    gene_table = forms.ModelChoiceField(
        Version.objects.select_related("grid").defer("removed").order_by("-number"),
        label="Also test the curation of",
        required=False,
        help_text="Its decisions are applied to what is trained, and that table is replayed too.",
    )

    def clean_budget(self) -> float | None:
        try:
            return parse_budget(text) if (text := self.cleaned_data["budget"]) else None
        except InputError as error:
            raise forms.ValidationError(error.cause) from error


class ImportForm(forms.Form):
    file = forms.FileField(
        help_text="JSON that this grid exported becomes a draft of exactly that table. From any other file, "
        "JSON or FASTA, each gene's kind and letters join a draft of the current table, and never warn."
    )


class ShareForm(forms.ModelForm[Share]):
    class Meta:
        model = Share
        fields = ["recipient", "title"]


class ForkForm(forms.Form):
    grid = forms.ModelChoiceField(Grid.objects.all())
