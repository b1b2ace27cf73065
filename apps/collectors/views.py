"""The page of sources."""

from django.db.models import QuerySet
from django.urls import reverse

from apps.collectors import services
from apps.collectors.models import Source
from apps.core.access import Permission
from apps.core.pages import Action, ListPage


class SourceList(ListPage):
    template_name = "collectors/sources.html"

    def rows(self) -> QuerySet[Source]:
        """Those in trouble first."""
        order = "-is_announced_silent", "-error", "collector", "name"
        return Source.objects.select_related("grid").order_by(*order)


class RemoveSource(Action):
    subject = Source
    permission = Permission.CURATE

    def perform(self) -> str:
        services.remove(self.object, actor=self.actor)
        return reverse("collectors:sources")
