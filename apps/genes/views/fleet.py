"""Training, reviewing and publishing the gene tables of many grids at once."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Subquery
from django.urls import reverse

from apps.core.access import Permission
from apps.core.pages import Action, ListPage
from apps.genes.forms import PublishForm
from apps.genes.models import Standing, Version
from apps.genes.services import training, versions
from apps.grids.models import Grid
from apps.jobs.models import UNFINISHED, Job
from gridgene.errors import InputError


class GridsForm(forms.Form):
    grids = forms.ModelMultipleChoiceField(
        Grid.objects.all(), error_messages={"required": "Tick at least one."}
    )


class DraftsForm(forms.Form):
    drafts = forms.ModelMultipleChoiceField(
        Version.objects.all(), error_messages={"required": "Tick at least one."}
    )


class TrainMany(Action):
    """A grid that is being trained already is not trained twice."""

    permission = Permission.CURATE

    def perform(self) -> str:
        running = Job.objects.filter(grid=OuterRef("pk"), kind="train", state__in=UNFINISHED)
        grids = list(self.posted(GridsForm)["grids"].filter(~Exists(running)))
        for grid in grids:
            training.start_training(grid, actor=self.actor)
        messages.success(
            self.request, f"Trainings started: {len(grids):,}. Their drafts will be listed here."
        )
        return reverse("genes:drafts")


class DraftList(ListPage):
    """Each grid's newest version, where that is a draft."""

    template_name = "genes/drafts.html"
    per_page = 300  # with three fields each, within Django's thousand to a form

    def rows(self) -> QuerySet[Version]:
        own = Version.objects.filter(grid=OuterRef("grid"), discarded_at=None)
        live = own.filter(is_live=True)
        drafts = Version.objects.filter(
            ~Exists(own.filter(number__gt=OuterRef("number"))), published_at=None, discarded_at=None
        )
        return (
            drafts.select_related("grid", "model")
            .annotate(
                active_genes=Count("genes", filter=Q(genes__standing=Standing.ACTIVE)),
                live_id=Subquery(live.values("pk")),
                live_number=Subquery(live.values("number")),
            )
            .order_by("grid__name")
        )

    def context(self) -> dict[str, Any]:
        return {
            "training_count": Job.visible_to(self.actor).filter(kind="train", state__in=UNFINISHED).count()
        }


class PublishMany(Action):
    """Each draft by the rules for one, and as the page showed it. One that is refused stops no other."""

    permission = Permission.CURATE

    def perform(self) -> str:
        published = 0
        for draft in self.posted(DraftsForm)["drafts"].select_related("grid"):
            try:
                self._publish(draft)
                published += 1
            except InputError as error:
                messages.error(self.request, f"{draft.grid}: {error}")
        if published:
            messages.success(self.request, f"Gene tables published: {published:,}.")
        return reverse("genes:drafts")

    def _publish(self, draft: Version) -> None:
        seen = PublishForm(self.request.POST, prefix=str(draft.pk))
        if not (seen.is_valid() and draft.is_draft):
            raise InputError("This is no longer a draft, or the page is out of date.")
        values = seen.cleaned_data
        versions.publish(draft, actor=self.actor, revision=values["revision"], replacing=values["replacing"])
