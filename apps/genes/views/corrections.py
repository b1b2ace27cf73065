"""Wrong records in a grid's meter table."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase
from django.template.defaultfilters import pluralize
from django.urls import reverse

from apps.core.access import Permission
from apps.core.downloads import csv_download
from apps.core.pages import Action, Page, ScopedView
from apps.genes import forms
from apps.genes.services import corrections
from apps.genes.views.versions import open_proposals
from apps.grids.models import Grid

COLUMNS = ["meter", "transformer", "phase", "listed_transformer", "listed_phase", "reason", "is_confirmed"]


class CorrectionList(Page):
    subject = Grid
    template_name = "genes/corrections.html"
    section = "genes:versions"

    def context(self) -> dict[str, Any]:
        rows = corrections.listed(self.object)
        return {
            "page": self.paged(sorted(rows, key=lambda row: row.is_confirmed)),
            "waiting": sum(not row.is_confirmed for row in rows),
            "open_proposals": open_proposals(self.object),
        }


class CorrectionDownload(ScopedView):
    subject = Grid
    permission = Permission.VIEW

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        rows = ([getattr(row, name) for name in COLUMNS] for row in corrections.listed(self.object))
        return csv_download("wrong-records.csv", COLUMNS, rows)


class Confirm(Action):
    subject = Grid
    permission = Permission.CURATE

    def perform(self) -> str:
        ids = self.posted(forms.ConfirmationForm)["ids"]
        count = corrections.confirm(self.object, actor=self.actor, ids=ids or None)
        messages.success(self.request, f"Corrected {count:,} meter{pluralize(count)} in the meter table.")
        return reverse("genes:corrections", args=[self.object.pk])
