"""The pages of a grid's gene table."""

from typing import Any

from django.contrib import messages
from django.db.models import Count, QuerySet

from apps.genes.models import Gene, Version
from apps.genes.services import training, versions
from apps.grids.models import Grid
from apps.jobs.models import UNFINISHED
from apps.tenants.access import Permission
from apps.tenants.pages import Action, ListPage


class VersionList(ListPage):
    subject = Grid
    template_name = "genes/versions.html"

    def rows(self) -> QuerySet[Version]:
        rows = Version.objects.filter(grid=self.object).select_related("model")
        return rows.annotate(gene_count=Count("genes")).order_by("-number")

    def context(self) -> dict[str, Any]:
        return {"trainings": self.object.jobs.filter(kind="train", state__in=UNFINISHED)}


class VersionPage(ListPage):
    subject = Version
    template_name = "genes/version.html"
    section = "genes:versions"

    def rows(self) -> QuerySet[Gene]:
        rows = Gene.objects.filter(versions=self.object).select_related("component").defer("signature")
        return rows.order_by("-origin", "component__kind", "component__name", "key")


class Train(Action):
    subject = Grid
    permission = Permission.CURATE

    def perform(self) -> str:
        return training.start_training(self.object, actor=self.actor).get_absolute_url()


class Publish(Action):
    subject = Version
    permission = Permission.CURATE

    def perform(self) -> None:
        versions.publish(self.object, actor=self.actor)
        messages.success(self.request, f"Version {self.object.number} is live.")
