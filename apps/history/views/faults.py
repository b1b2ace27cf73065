"""A grid's fault log, and the utility's causes."""

from dataclasses import fields
from typing import Any, ClassVar

from django import forms
from django.contrib import messages
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, StreamingHttpResponse
from django.urls import reverse

from apps.core.access import Permission
from apps.core.pages import Action, FormPage, ListPage, Page, ScopedView
from apps.grids.models import Grid
from apps.grids.services.equipment import equipment
from apps.history import downloads
from apps.history.filters import FaultFilters
from apps.history.forms.faults import ONSET_LABELS, FaultForm
from apps.history.models import Fault
from apps.history.services import causes, faults, proposals
from apps.history.services.entries import cause_key
from gridgene import faults as engine

ROWS_AT_ONCE = 300  # within Django's thousand fields to a form


class FaultList(ListPage):
    subject = Grid
    template_name = "history/faults.html"
    filters = FaultFilters

    def rows(self) -> QuerySet[Fault]:
        return Fault.objects.filter(grid=self.object).select_related("component").order_by("-time")

    def context(self) -> dict[str, Any]:
        counts = self.object.faults.aggregate(
            all=Count("pk"),
            unnamed=Count("pk", filter=Q(component=None) & ~Q(device="")),
            unmapped=Count("pk", filter=Q(onset="unknown") & ~Q(cause="")),
            **{onset.value: Count("pk", filter=Q(onset=onset)) for onset in engine.Onset},
        )
        return {"counts": counts}


class FaultPage(Page):
    subject = Fault
    template_name = "history/fault.html"
    section = "history:faults"


class LogFault(FormPage):
    subject: ClassVar[Any] = Grid
    permission = Permission.OPERATE
    form_class = FaultForm
    template_name = "grids/form.html"
    section = "history:faults"
    title = "Log a fault"
    button = "Log fault"

    def get_form(self, form_class: Any = None) -> Any:
        form: Any = super().get_form(form_class)
        form.fields["component"].offer(equipment(getattr(self.object, "grid", self.object)).components)
        return form

    def perform(self, values: dict[str, Any]) -> str:
        faults.log_fault(self.object, engine.Fault(**values), actor=self.actor)
        messages.success(self.request, "Logged.")
        return reverse("history:faults", args=[self.object.pk])


class CorrectFault(LogFault):
    subject = Fault
    title = "Correct the fault"
    button = "Save"

    def get_initial(self) -> dict[str, Any]:
        fault = self.object.plain
        values = {field.name: getattr(fault, field.name) for field in fields(fault)}
        return values | {"onset": fault.onset if self.object.states_onset else engine.Onset.UNKNOWN}

    def form_valid(self, form: forms.BaseForm) -> Any:
        self.changed = form.changed_data
        return super().form_valid(form)

    def perform(self, values: dict[str, Any]) -> str:
        faults.correct_fault(self.object, actor=self.actor, **{name: values[name] for name in self.changed})
        messages.success(self.request, "Saved.")
        return str(self.object.get_absolute_url())


class RemoveFault(Action):
    subject = Fault
    permission = Permission.OPERATE

    def perform(self) -> str:
        faults.remove_fault(self.object, actor=self.actor)
        messages.success(self.request, f"Removed the {self.object}.")
        return reverse("history:faults", args=[self.object.grid_id])


class DownloadFaults(ScopedView):
    subject = Grid
    permission = Permission.VIEW

    def get(self, request: HttpRequest, **kwargs: Any) -> StreamingHttpResponse:
        return downloads.fault_log(self.object)


class Proposals(Page):
    subject = Grid
    template_name = "history/proposals.html"
    section = "history:faults"

    def context(self) -> dict[str, Any]:
        return {"page": self.paged(proposals.propose(self.object), ROWS_AT_ONCE)}


class ConfirmProposals(Action):
    subject = Grid
    permission = Permission.OPERATE

    def perform(self) -> str:
        count = proposals.confirm(self.object, self.request.POST.getlist("devices"), actor=self.actor)
        messages.success(self.request, f"Faults that now name their component: {count:,}.")
        return reverse("history:faults", args=[self.object.pk])


class Causes(Page):
    template_name = "history/causes.html"

    def context(self) -> dict[str, Any]:
        found = causes.causes(self.actor)
        if len(found) > ROWS_AT_ONCE:
            found.sort(key=lambda usage: usage.is_mapped)
        onsets = [(engine.Onset.UNKNOWN, "Not known"), *ONSET_LABELS]
        return {"page": self.paged(found, ROWS_AT_ONCE), "onsets": onsets}


class MapCauses(Action):
    permission = Permission.CURATE

    def perform(self) -> str:
        """A row that was left as it was drawn does not undo a colleague's mapping."""
        mapped = causes.mapped_causes(self.actor)
        rows = zip(*map(self.request.POST.getlist, ("cause", "offered", "onset")), strict=False)
        onsets = {
            cause: onset
            for cause, offered, onset in rows
            if onset != offered or cause_key(cause) not in mapped
        }
        count = causes.map_causes(onsets, actor=self.actor)
        messages.success(self.request, f"Saved. Faults that changed their group: {count:,}.")
        return reverse("history:causes")
