"""A grid's data: what it has, and the way to add more."""

from typing import Any

from django.db.models import QuerySet
from django.urls import reverse

from apps.grids.models import Grid
from apps.grids.services.equipment import equipment
from apps.history.forms import ImportForm
from apps.history.models import Fault, Import
from apps.history.services import imports, readings
from apps.tenants.access import Permission
from apps.tenants.pages import FormPage, ListPage


class ImportList(ListPage):
    subject = Grid
    template_name = "history/imports.html"

    def rows(self) -> QuerySet[Import]:
        rows = Import.objects.filter(grid=self.object).order_by("-created_at")
        return rows.select_related("job").prefetch_related("uploads")

    def context(self) -> dict[str, Any]:
        grid = self.object
        return {
            "equipment": equipment(grid),
            "extent": readings.extent(grid),
            "fault_count": grid.faults.count(),
        }


class StartImport(FormPage):
    subject = Grid
    permission = Permission.CURATE
    form_class = ImportForm
    template_name = "grids/form.html"
    section = "history:imports"
    title, button = "Upload files", "Import"

    def get_initial(self) -> dict[str, Any]:
        return {"kind": self.request.GET.get("kind")}

    def perform(self, values: dict[str, Any]) -> str:
        imports.start_import(self.object, actor=self.actor, kind=values["kind"], files=values["uploads"])
        return reverse("history:imports", args=[self.object.pk])


class FaultList(ListPage):
    subject = Grid
    template_name = "history/faults.html"

    def rows(self) -> QuerySet[Fault]:
        return Fault.objects.filter(grid=self.object).select_related("component").order_by("-time")
