"""A grid's versions, and what is done with one as a whole."""

from typing import Any

from django.contrib import messages
from django.core.validators import slug_re
from django.db.models import Count, OuterRef, QuerySet, Subquery
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from apps.core.access import Permission
from apps.core.pages import Action, FormPage, ListPage, ScopedView
from apps.genes import forms
from apps.genes.downloads import version_download
from apps.genes.models import Edit, Gene, Proposal, Version
from apps.genes.services import exchange, training, versions
from apps.genes.services.comparison import Comparison
from apps.grids.models import Grid
from apps.jobs.models import UNFINISHED


def open_proposals(grid: Grid) -> int:
    return grid.proposals.filter(state=Proposal.State.OPEN, study=None).count()


def gene_url(version: Version, key: str) -> str | None:
    """None unless the version has that gene."""
    is_there = slug_re.match(key) and version.genes.filter(key=key).exists()
    return reverse("genes:gene", args=[version.pk, key]) if is_there else None


class VersionList(ListPage):
    subject = Grid
    template_name = "genes/versions.html"
    per_page = 20

    def rows(self) -> QuerySet[Version]:
        rows = Version.objects.filter(grid=self.object).select_related("model", "parent")
        links: Any = Version.genes.through.objects.filter(version=OuterRef("pk")).values("version")
        gene_count = Subquery(links.annotate(count=Count("version")).values("count"))
        return rows.defer("removed", "parent__removed").annotate(gene_count=gene_count).order_by("-number")

    def context(self) -> dict[str, Any]:
        return {
            "trainings": self.object.jobs.filter(kind="train", state__in=UNFINISHED),
            "open_proposals": open_proposals(self.object),
        }


class EditList(ListPage):
    subject = Version
    template_name = "genes/edits.html"
    section = "genes:versions"

    def rows(self) -> QuerySet[Edit]:
        return self.object.edits.order_by("-revision", "-created_at")


class Compare(ListPage):
    """With the version whose number is `against`: by default the live one, or else the parent."""

    subject = Version
    template_name = "genes/compare.html"
    section = "genes:versions"

    def rows(self) -> QuerySet[Gene]:
        self.others = list(
            self.object.grid.versions.exclude(pk=self.object.pk).defer("removed").order_by("-number")
        )
        self.comparison = None
        if not self.others:
            return Gene.objects.none()
        wanted = self.request.GET.get("against")
        parent = self.object.parent_id
        against = max(self.others, key=lambda one: (str(one.number) == wanted, one.is_live, one.pk == parent))
        self.comparison = Comparison(against, self.object)
        return self.comparison.rows(self.request.GET.get("change", ""))

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        context = super().get_context_data(**kwargs)
        if comparison := self.comparison:
            context |= {"counts": comparison.counts(), "differences": comparison.pair(context["page"])}
        return context | {"comparison": comparison, "others": self.others}


class Export(ScopedView):
    subject = Version
    permission = Permission.VIEW
    file_type = ""

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponse:
        return version_download(self.object, self.file_type, self.actor)


class Import(FormPage):
    subject = Grid
    permission = Permission.CURATE
    template_name = "grids/form.html"
    form_class = forms.ImportForm
    section = "genes:versions"
    title = "Import a gene table"
    button = "Import"

    def perform(self, values: dict[str, Any]) -> str:
        return exchange.import_version(self.object, values["file"], actor=self.actor).get_absolute_url()


class Train(Action):
    subject = Grid
    permission = Permission.CURATE

    def perform(self) -> str:
        return training.start_training(self.object, actor=self.actor).get_absolute_url()


class VersionAction(Action):
    subject = Version
    permission = Permission.CURATE


class Retrain(VersionAction):
    def perform(self) -> str:
        return training.start_training(
            self.object.grid, actor=self.actor, parent=self.object
        ).get_absolute_url()


class Copy(VersionAction):
    def perform(self) -> str:
        draft = versions.copy_version(self.object, actor=self.actor)
        return gene_url(draft, self.request.POST.get("key", "")) or draft.get_absolute_url()


class Approve(VersionAction):
    def perform(self) -> None:
        revision = self.posted(forms.RevisionForm)["revision"]
        versions.approve(self.object, actor=self.actor, revision=revision)
        messages.success(self.request, f"You approved version {self.object.number}.")


class Publish(VersionAction):
    def perform(self) -> None:
        versions.publish(self.object, actor=self.actor, **self.posted(forms.PublishForm))
        messages.success(self.request, f"Version {self.object.number} is live.")


class Discard(VersionAction):
    def perform(self) -> None:
        versions.discard(self.object, actor=self.actor, **self.posted(forms.RevisionForm))
        messages.success(self.request, f"Version {self.object.number} is discarded.")
