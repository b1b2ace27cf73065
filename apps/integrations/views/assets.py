"""The register by risk, and one asset."""

from typing import Any

from django.contrib import messages
from django.db.models import QuerySet
from django.forms import BaseForm
from django.http import HttpResponseBase
from django.urls import reverse

from apps.core.access import Permission
from apps.core.pages import Action, FormPage, ListDownload, ListPage, Page
from apps.grids.models import Asset
from apps.grids.services.assets import remove_asset
from apps.history.models import Import
from apps.history.services.imports import start_import
from apps.integrations import downloads
from apps.integrations.filters import AssetFilters
from apps.integrations.forms import RegisterForm
from apps.integrations.services import risk


class AssetList(ListPage):
    template_name = "integrations/assets.html"
    filters = AssetFilters

    def rows(self) -> QuerySet[Asset]:
        return Asset.objects.prefetch_related("grid", "component")

    def filtered(self) -> tuple[QuerySet[Any], BaseForm | None]:
        rows, form = super().filtered()
        asked = form.cleaned_data if form else {}
        return risk.assess(rows, self.actor, asked.get("ordering") or "risk", asked.get("risk", "")), form

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        context = super().get_context_data(**kwargs)
        return context | {"assets": risk.describe(list(context["page"]))}


class AssetDownload(ListDownload, AssetList):
    def download(self, rows: QuerySet[Any]) -> HttpResponseBase:
        return downloads.assets_csv(rows)


class AssetPage(Page):
    subject = Asset
    template_name = "integrations/asset.html"
    section = "integrations:assets"

    def context(self) -> dict[str, Any]:
        return {"asset": risk.in_detail(self.object, self.actor)}


class ImportAssets(FormPage):
    """For those who keep the register, who need not be curators."""

    permission = Permission.ASSETS
    form_class = RegisterForm
    template_name = "integrations/import_assets.html"
    section = "integrations:assets"
    title = "Import assets"
    button = "Import"

    def perform(self, values: dict[str, Any]) -> str:
        row = start_import(values["grid"], actor=self.actor, kind=Import.Kind.ASSETS, files=values["uploads"])
        return row.get_absolute_url()


class RemoveAsset(Action):
    subject = Asset
    permission = Permission.ASSETS

    def perform(self) -> str:
        remove_asset(self.object, actor=self.actor)
        messages.success(self.request, f"Asset {self.object} is off the register.")
        return reverse("integrations:assets")
