"""What the review panel and the bulk bar post. Each form's values are its service's arguments."""

from datetime import timedelta
from typing import Any

from django import forms
from django.core.validators import URLValidator
from django.utils import timezone

from apps.cases.models import TEXT_LENGTH, Case, Verdict
from apps.grids.forms.fields import ComponentField
from apps.tenants.models import Membership, Team

SHELF_HOURS = [(1, "1 hour"), (4, "4 hours"), (8, "8 hours"), (24, "1 day"), (72, "3 days"), (168, "1 week")]


class RemarkForm(forms.Form):
    comment = forms.CharField(max_length=TEXT_LENGTH, required=False)

    def full_clean(self) -> None:
        # A browser counts a line break as one character, and sends two.
        self.data = {name: self.data[name].replace("\r\n", "\n") for name in self.data}
        super().full_clean()

    def arguments(self) -> dict[str, Any]:
        return dict(self.cleaned_data)


class ShelveForm(RemarkForm):
    hours = forms.TypedChoiceField(choices=SHELF_HOURS, coerce=int)

    def arguments(self) -> dict[str, Any]:
        values = super().arguments()
        values["until"] = timezone.now() + timedelta(hours=values.pop("hours"))
        return values


class AssignForm(RemarkForm):
    """One list offers members and teams, as `assignee:<id>` and `team:<id>`."""

    owner = forms.RegexField(
        "^(assignee|team):.", required=False, error_messages={"invalid": "Choose a person or a team."}
    )
    assignee = forms.ModelChoiceField(Membership.objects.all(), required=False)
    team = forms.ModelChoiceField(Team.objects.all(), required=False)

    def full_clean(self) -> None:
        field, _, key = self.data.get("owner", "").partition(":")
        self.data = {field: key} | {name: self.data.get(name, "") for name in ("owner", "comment")}
        super().full_clean()

    def arguments(self) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_data.items() if name != "owner"}


class JudgeForm(RemarkForm):
    verdict = forms.ChoiceField(choices=Verdict.choices, required=False)
    component = ComponentField(required=False)


class WorkOrderForm(RemarkForm):
    id = forms.CharField(max_length=100, required=False)
    url = forms.CharField(
        label="Link", max_length=2000, required=False, validators=[URLValidator(["http", "https"])]
    )


class TickedForm(forms.Form):
    cases = forms.ModelMultipleChoiceField(
        Case.objects.select_related("grid", "component"),
        label="Nothing was done",
        error_messages={"required": "tick at least one row."},
    )
