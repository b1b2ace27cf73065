"""Planned work and storms."""

from typing import Any

from django.db.models import QuerySet
from django.forms import model_to_dict
from django.urls import reverse
from django.utils import timezone

from apps.core.access import Permission
from apps.core.pages import Action
from apps.grids.forms import parts as forms
from apps.grids.models import Grid, Period
from apps.grids.services import periods
from apps.grids.services.equipment import equipment
from apps.grids.views.bases import PartForm, PartList


class PeriodList(PartList):
    template_name = "grids/periods.html"

    def rows(self) -> QuerySet[Period]:
        return Period.objects.filter(grid=self.object).reverse()

    def context(self) -> dict[str, Any]:
        return {"storms": equipment(self.object).periods_at(timezone.now(), Period.Kind.STORM)}


class AddPeriod(PartForm):
    form_class = forms.PeriodForm
    title = "Add planned work or a storm"

    def perform(self, values: dict[str, Any]) -> str:
        periods.add_period(self.grid, actor=self.actor, **values)
        return self.done("Added.", "grids:periods")


class EditPeriod(PartForm):
    subject = Period
    form_class = forms.PeriodForm
    title = "Edit the period"

    def get_initial(self) -> dict[str, Any]:
        return model_to_dict(self.object, list(forms.PeriodForm.base_fields))

    def perform(self, values: dict[str, Any]) -> str:
        values["starts_at"] = values["starts_at"] or timezone.now()
        periods.change_period(self.object, actor=self.actor, **values)
        return self.done("Saved.", "grids:periods")


class EndPeriod(Action):
    subject = Period
    permission = Permission.OPERATE

    def perform(self) -> None:
        periods.end_period(self.object, actor=self.actor)


class RemovePeriod(Action):
    subject = Period
    permission = Permission.OPERATE

    def perform(self) -> None:
        periods.remove_period(self.object, actor=self.actor)


class StartStorm(Action):
    """A storm that is in force already stays as it is, so that two operators cannot undo each other."""

    subject = Grid
    permission = Permission.OPERATE

    def perform(self) -> str:
        if not equipment(self.object).periods_at(timezone.now(), Period.Kind.STORM):
            periods.add_period(self.object, actor=self.actor, kind=Period.Kind.STORM)
        return reverse("grids:periods", args=[self.object.pk])
