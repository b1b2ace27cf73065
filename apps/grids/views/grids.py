"""Creating and deleting a grid, and its settings."""

from dataclasses import asdict
from typing import Any

from django.contrib import messages
from django.forms import model_to_dict
from django.urls import reverse

from apps.core.access import Permission
from apps.core.pages import FormPage
from apps.grids.forms.grids import DeleteGridForm, GridForm, NewGridForm, WarningSettingsForm
from apps.grids.models import Grid
from apps.grids.services import grids
from gridgene.errors import InputError


class CreateGrid(FormPage):
    permission = Permission.ADMINISTER
    form_class = NewGridForm
    title = "New grid"
    button = "Create grid"

    def perform(self, values: dict[str, Any]) -> str:
        return reverse("history:imports", args=[grids.create_grid(actor=self.actor, **values).pk])


class EditGrid(FormPage):
    subject = Grid
    permission = Permission.ADMINISTER
    form_class = GridForm
    template_name = "grids/settings.html"
    title = "Name, access and timing"
    section = "grids:settings"

    def get_initial(self) -> dict[str, Any]:
        return model_to_dict(self.object, GridForm.Meta.fields)

    def perform(self, values: dict[str, Any]) -> str:
        grids.update_grid(self.object, actor=self.actor, **values)
        messages.success(self.request, "Saved.")
        return self.request.path


class EditWarningSettings(FormPage):
    subject = Grid
    permission = Permission.CURATE
    form_class = WarningSettingsForm
    template_name = "grids/settings.html"
    title = "Early warning"

    def get_initial(self) -> dict[str, Any]:
        return asdict(self.object.settings)

    def perform(self, values: dict[str, Any]) -> str:
        grids.update_grid(self.object, actor=self.actor, settings=values)
        messages.success(
            self.request, "Saved. Train and publish a new version to put these settings in force."
        )
        return self.request.path


class DeleteGrid(FormPage):
    subject = Grid
    permission = Permission.ADMINISTER
    form_class = DeleteGridForm
    template_name = "grids/settings.html"
    title = "Delete"
    button = "Delete this grid for good"
    section = "grids:settings"

    def perform(self, values: dict[str, Any]) -> str:
        if values["confirmation"] != self.object.name:
            raise InputError("This is not the grid's name.", field="confirmation")
        grids.delete_grid(self.object, actor=self.actor)
        messages.success(self.request, f"Deleted {self.object}.")
        return "/"
