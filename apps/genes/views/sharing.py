"""Sharing a version, and what other utilities have offered."""

from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest

from apps.genes import forms
from apps.genes.models import Offer, Share, Version
from apps.genes.services import sharing, versions
from apps.genes.views.versions import open_proposals
from apps.grids.models import Grid
from apps.tenants.access import Permission
from apps.tenants.pages import Action, FormPage, ListPage, Page


def _paged(genes: list[dict[str, str]], request: HttpRequest) -> dict[str, Any]:
    return {"page": Paginator(genes, ListPage.per_page).get_page(request.GET.get("page"))}


class ShareList(ListPage):
    subject = Grid
    template_name = "genes/sharing.html"
    section = "genes:versions"

    def rows(self) -> QuerySet[Share]:
        rows = Share.objects.filter(version__grid=self.object).select_related("version")
        return rows.defer("version__removed").order_by("-created_at")

    def context(self) -> dict[str, Any]:
        return {
            "offers": Offer.visible_to(self.actor).defer("genes").order_by("-created_at"),
            "live_version": versions.live_version(self.object),
            "open_proposals": open_proposals(self.object),
        }


class ShareVersion(FormPage):
    subject = Version
    permission = Permission.ADMINISTER
    template_name = "genes/share.html"
    form_class = forms.ShareForm
    section, button = "genes:versions", "Share"

    def context(self) -> dict[str, Any]:
        return _paged(sharing.shared_genes(self.object), self.request)

    def perform(self, values: dict[str, Any]) -> str:
        share = sharing.share_version(self.object, actor=self.actor, **values)
        messages.success(self.request, f"If a utility is called {share.recipient}, it now has the offer.")
        return share.get_absolute_url()


class Withdraw(Action):
    subject = Share
    permission = Permission.ADMINISTER

    def perform(self) -> None:
        sharing.withdraw(self.object, actor=self.actor)
        messages.success(self.request, "The offer is withdrawn.")


class OfferPage(Page):
    subject = Offer
    template_name = "genes/offer.html"

    def context(self) -> dict[str, Any]:
        return {"grids": Grid.visible_to(self.actor), **_paged(self.object.genes, self.request)}


class Fork(Action):
    subject = Offer
    permission = Permission.CURATE

    def perform(self) -> str:
        return sharing.fork(
            self.object, actor=self.actor, **forms.posted(forms.ForkForm, self)
        ).get_absolute_url()
