"""Sharing a version, and what other utilities have offered."""

from typing import Any

from django.contrib import messages
from django.db.models import QuerySet

from apps.core.access import Permission
from apps.core.pages import Action, FormPage, ListPage, Page
from apps.genes import forms
from apps.genes.models import Offer, Share, Version
from apps.genes.services import sharing, versions
from apps.genes.views.versions import open_proposals
from apps.grids.models import Grid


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
    section = "genes:versions"
    button = "Share"

    def context(self) -> dict[str, Any]:
        return {"page": self.paged(sharing.shared_genes(self.object))}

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
        return {"grids": Grid.visible_to(self.actor), "page": self.paged(self.object.genes)}


class Fork(Action):
    subject = Offer
    permission = Permission.CURATE

    def perform(self) -> str:
        draft = sharing.fork(self.object, actor=self.actor, **self.posted(forms.ForkForm))
        return draft.get_absolute_url()
