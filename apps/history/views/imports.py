"""A grid's data: what it has, the way to add more, and each import's preview and report."""

from collections import Counter
from datetime import datetime
from typing import Any

from django.contrib import messages
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import reverse

from apps.core.access import Permission
from apps.core.pages import Action, FormPage, ListPage
from apps.grids.models import Grid
from apps.grids.services.equipment import equipment
from apps.history.filters import FeederFilters
from apps.history.forms.imports import FilesForm, LaterNetworkForm, OnboardingForm, OptionsForm, plain_options
from apps.history.intake.batch import FILES_SHOWN
from apps.history.models import FaultEntry, Import
from apps.history.services import census, fleet, imports, readings
from apps.history.views.previews import for_page
from apps.history.wording import counted
from gridgene import archive
from gridgene.faults import Fault


def _listed(rows: QuerySet[Import]) -> QuerySet[Import]:
    return (
        rows.select_related("job")
        .defer("preview", "headings", "options", "new_meters", "replaced")
        .order_by("-created_at")
    )


def _list_name(kind: str) -> str:
    """The page that lists a utility's imports of this kind."""
    pages = {Import.Kind.HISTORY: "meter_exports", Import.Kind.ONBOARDING: "feeders"}
    return f"history:{pages.get(Import.Kind(kind), 'outage_logs')}"


def _list_url(row: Import) -> str:
    return reverse("history:imports", args=[row.grid_id]) if row.grid_id else reverse(_list_name(row.kind))


class ImportList(ListPage):
    subject = Grid
    template_name = "history/imports.html"

    def rows(self) -> QuerySet[Import]:
        logs = FaultEntry.objects.filter(fault__grid=self.object, source__grid=None).values("source")
        exports = Import.objects.filter(
            Exists(self.object.blocks.filter(source=OuterRef("pk"))), grid=None
        ).values("pk")
        return _listed(Import.objects.filter(Q(grid=self.object) | Q(pk__in=logs) | Q(pk__in=exports)))

    def context(self) -> dict[str, Any]:
        grid = self.object
        return {
            "equipment": equipment(grid),
            "extent": readings.extent(grid),
            "tally": census.at_hand(grid),
            "fault_count": grid.faults.count(),
            "asset_count": grid.assets.count(),
        }


class OutageLogs(ListPage):
    template_name = "history/outage_logs.html"

    def rows(self) -> QuerySet[Import]:
        return _listed(Import.objects.filter(grid=None, kind=Import.Kind.FAULTS))


class MeterExports(ListPage):
    template_name = "history/meter_exports.html"

    def rows(self) -> QuerySet[Import]:
        return _listed(Import.objects.filter(grid=None, kind=Import.Kind.HISTORY))

    def context(self) -> dict[str, Any]:
        return {"waiting": imports.waiting_for_grids(self.actor).count()}


class Feeders(ListPage):
    template_name = "history/fleet.html"
    filters = FeederFilters
    per_page = 300

    def rows(self) -> QuerySet[Any]:
        return fleet.with_progress(Grid.objects.order_by("name"))

    def context(self) -> dict[str, Any]:
        onboardings = Import.visible_to(self.actor).filter(kind=Import.Kind.ONBOARDING)
        return {"onboarding": _listed(onboardings).first()}


class UploadOutageLog(FormPage):
    permission = Permission.CURATE
    template_name = "history/upload.html"
    section = "history:outage_logs"

    @property
    def kind(self) -> Import.Kind:
        return Import.Kind.FAULTS

    def get_form_class(self) -> Any:
        is_later = self.kind == Import.Kind.NETWORK and equipment(self.object).network_ids
        return LaterNetworkForm if is_later else FilesForm

    def perform(self, values: dict[str, Any]) -> str:
        files = values.pop("uploads")
        preview = "import" not in self.request.POST
        row = imports.start_import(
            self.object,
            actor=self.actor,
            kind=self.kind,
            files=files,
            options=plain_options(values),
            preview=preview,
        )
        return row.get_absolute_url() if preview else _list_url(row)


class UploadMeterExport(UploadOutageLog):
    section = "history:meter_exports"

    @property
    def kind(self) -> Import.Kind:
        return Import.Kind.HISTORY


class Onboard(UploadOutageLog):
    permission = Permission.ADMINISTER
    section = "history:feeders"

    @property
    def kind(self) -> Import.Kind:
        return Import.Kind.ONBOARDING

    def get_form_class(self) -> Any:
        return OnboardingForm


class Upload(UploadOutageLog):
    subject = Grid
    section = "history:imports"

    @property
    def kind(self) -> Import.Kind:
        kind = self.request.GET.get("kind", "")
        return Import.Kind(kind) if kind in Import.GRID_KINDS else Import.Kind.HISTORY

    def context(self) -> dict[str, Any]:
        kinds = [kind for kind in Import.GRID_KINDS if kind != Import.Kind.ASSETS or self.actor.may["assets"]]
        return {"kinds": kinds}


class ImportPage(FormPage):
    """Anyone who sees the import may read its preview and report. The form is for curators."""

    subject = Import
    permission = Permission.VIEW
    form_class = OptionsForm
    template_name = "history/import.html"

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        self.require(Permission.CURATE)
        return super().post(request, *args, **kwargs)

    def get_form_kwargs(self) -> dict[str, Any]:
        grids = [self.object.grid] if self.object.grid else Grid.visible_to(self.actor).only("name")
        return super().get_form_kwargs() | {"row": self.object, "grid_names": [grid.name for grid in grids]}

    def context(self) -> dict[str, Any]:
        row = self.object
        self.section = "history:imports" if row.grid_id else _list_name(row.kind)
        has_files = row.uploads.exists()
        markers = (row.report or {}).get("missing", {})
        shown = row.preview or {}
        return {
            "row": row,
            "files": list(map(for_page, shown.get("files", ()))),
            "may_have_more_files": len(shown.get("files", ())) == FILES_SHOWN,
            "faults": archive.from_plain(shown.get("faults", []), list[Fault]),
            "span": [
                datetime.fromisoformat(row.report[end])
                for end in ("start", "end")
                if end in (row.report or ())
            ],
            "missing": sum(markers.values()),
            "markers": Counter(markers).most_common(8),
            "grid_counts": sorted((row.report or {}).get("grids", {}).items()),
            "has_files": has_files,
            "is_editable": has_files
            and self.actor.may["curate"]
            and row.state not in ("working", "imported"),
            "list_url": _list_url(row),
        }

    def form_valid(self, form: Any) -> HttpResponse:
        self.chosen: dict[str, Any] = form.options()
        return super().form_valid(form)

    def perform(self, values: dict[str, Any]) -> str:
        options = {} if "reset" in self.request.POST else self.chosen
        imports.read_again(
            self.object, actor=self.actor, options=options, preview="import" not in self.request.POST
        )
        return self.request.path


class Undo(Action):
    subject = Import
    permission = Permission.CURATE

    def perform(self) -> None:
        imports.undo(self.object, actor=self.actor)


class RouteAgain(Action):
    subject = Import
    permission = Permission.CURATE

    def perform(self) -> None:
        if "discard" in self.request.POST:
            imports.discard_unrouted(self.object, actor=self.actor)
        else:
            pairs = zip(self.request.POST.getlist("feeder"), self.request.POST.getlist("grid"), strict=False)
            feeders = {feeder: grid for feeder, grid in pairs if grid.strip()}
            imports.route_again(self.object, actor=self.actor, feeders=feeders)


class RouteAllAgain(Action):
    permission = Permission.CURATE

    def perform(self) -> str:
        count = imports.route_all_again(actor=self.actor)
        messages.success(self.request, f"Routing {counted(count, 'export')} again.")
        return reverse("history:meter_exports")


class Discard(Action):
    subject = Import
    permission = Permission.CURATE

    def perform(self) -> str:
        imports.discard(self.object, actor=self.actor)
        messages.success(self.request, "Discarded.")
        return _list_url(self.object)
