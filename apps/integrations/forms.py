"""Asset registers, webhooks and subscriptions."""

from typing import Any

from django import forms

from apps.events.types import TYPES
from apps.grids.models import Grid
from apps.history.forms.imports import FilesForm
from apps.integrations.models import Topic


class RegisterForm(FilesForm):
    grid = forms.ModelChoiceField(Grid.objects.all())
    field_order = ["grid"]


class GridsForm(forms.Form):
    grids = forms.ModelMultipleChoiceField(
        Grid.objects.all(),
        required=False,
        widget=forms.CheckboxSelectMultiple({"class": "ticks"}),
        help_text="With none ticked, every grid, including those to come.",
    )
    every_grid = forms.BooleanField(label="Every grid, including those to come", required=False)

    def __init__(self, has_lost_its_grids: bool = False, **options: Any) -> None:
        super().__init__(**options)
        if has_lost_its_grids:
            self.fields["grids"].help_text = "The grids that were chosen are gone, so it covers none."
        else:
            del self.fields["every_grid"]


class WebhookForm(GridsForm):
    url = forms.CharField(
        label="URL", max_length=2000, widget=forms.URLInput, help_text="Where events are posted."
    )
    name = forms.CharField(max_length=100, required=False, help_text="Left empty, the URL's host.")
    types = forms.MultipleChoiceField(
        label="Events",
        choices=[(f"{noun}.*", f"{noun}.*") for noun in TYPES],
        required=False,
        widget=forms.CheckboxSelectMultiple({"class": "ticks"}),
        help_text="With none ticked, every event.",
    )
    is_paused = forms.BooleanField(
        label="Paused", required=False, help_text="Events wait, for up to 30 days."
    )
    field_order = ["url", "name", "types", "grids", "every_grid"]

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        field: Any = self.fields["types"]  # The API can choose single types, which saving must not drop.
        field.choices = sorted({*field.choices, *((one, one) for one in self.initial.get("types", ()))})


class SubscriptionForm(GridsForm):
    topics = forms.MultipleChoiceField(
        label="Tell me of", choices=Topic.choices, required=False, widget=forms.CheckboxSelectMultiple
    )
    field_order = ["topics", "grids"]
