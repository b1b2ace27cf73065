"""A version with its genes, one gene, and the edits of a draft."""

from collections import Counter, defaultdict
from datetime import datetime
from functools import partial
from typing import Any

from django.contrib import messages
from django.db.models import Case, Count, QuerySet, When
from django.db.models.functions import Length
from django.http import Http404, HttpRequest, HttpResponseBase, QueryDict
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils.safestring import SafeString
from django.utils.text import capfirst

from apps.core.access import Permission
from apps.core.charts import AXIS_TITLES, Chart
from apps.core.fields import labelled_options
from apps.core.pages import ListPage, Page
from apps.genes import charts, forms
from apps.genes.filters import GenePageFilters
from apps.genes.models import Edit, Gene, Standing, Version
from apps.genes.services import browsing, corrections, editing, encoding, storage, versions
from apps.genes.services.comparison import Comparison
from apps.genes.services.readiness import readiness
from apps.genes.services.records import attach_records
from apps.genes.views.versions import VersionAction, gene_url
from apps.grids import maps
from apps.grids.services.equipment import equipment
from apps.history.models import Fault
from gridgene.errors import InputError
from gridgene.genes import Origin
from gridgene.network.model import Component, Kind
from gridgene.readings import to_datetime
from gridgene.samples import Catalogue
from gridgene.warning.matcher import UNFORESEEABLE, Deviation

CHANNELS_DRAWN = 3
RUN_UP_LENGTHS = 5  # Of the gene, drawn before its fault: by default at 15 minutes, two daily cycles.
SYMBOLS = {quantity: title.partition(",")[0] for quantity, title in AXIS_TITLES.items()}


class VersionPage(ListPage):
    subject = Version
    template_name = "genes/version.html"
    section = "genes:versions"
    filters = GenePageFilters

    def rows(self) -> QuerySet[Gene]:
        rows = storage.rows_of(self.object).defer("signature")
        by_origin = Case(
            When(standing=Standing.FOREIGN, then=2), When(origin=Origin.MODELLED, then=1), default=0
        )
        return rows.order_by(
            by_origin, "kind", Length("component__name"), "component__name", "fault_times", "key"
        )

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        context = super().get_context_data(**kwargs)
        page = context["page"]
        form = context["filter_form"]
        if letters := form.cleaned_data.get("letters"):
            try:
                hits = browsing.search(self.object, page.paginator.object_list, letters)
            except InputError as error:
                form.add_error("letters", error.cause)
                hits = []
            return context | {"rows": [(hit.gene, hit.alignment) for hit in hits], "is_search": True}
        return context | {"rows": [(gene, None) for gene in attach_records(page)]}

    def context(self) -> dict[str, Any]:
        version = self.object
        live = versions.live_version(self.object.grid_id)
        counts = version.genes.values_list("standing", "origin").annotate(count=Count("key"))
        sizes: Counter[str] = Counter()
        for standing, origin, count in counts:
            sizes[origin if standing == Standing.ACTIVE else standing] += count
        context: dict[str, Any] = {
            "live_version": live,
            "sizes": sorted(sizes.items(), key=lambda size: -size[1]),
        }
        context["wrong_records"] = len(corrections.unconfirmed(version.grid))
        if not version.is_draft:
            return context | {"open_draft": versions.drafts(version.grid_id).filter(parent=version).first()}
        return context | {
            "readiness": readiness(version),
            "changes": live and Comparison(live, version).counts(),
            "is_newly_trained": live is None or live.model_id != version.model_id,
            "is_editor": version.editors.filter(pk=versions.person(self.actor)).exists(),
            "may_edit": Permission.CURATE in self.actor.permissions,
        }


class GenePage(Page):
    subject = Version
    template_name = "genes/gene.html"
    section = "genes:versions"

    def get(self, request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        """A link may outlive a draft's gene. It then leads to the newest version that has the gene."""
        key = self.kwargs["key"]
        if self.object.genes.filter(key=key).exists():
            return super().get(request, **kwargs)
        holder = self.object.grid.versions.filter(genes__key=key).order_by("number").last()
        if holder is None:
            raise Http404
        messages.info(request, f"Version {self.object.number} lacks this gene. Here it is in another.")
        return redirect("genes:gene", holder.pk, key)

    def context(self) -> dict[str, Any]:
        version = self.object
        grid = self.object.grid
        [gene] = attach_records([get_object_or_404(storage.rows_of(version), key=self.kwargs["key"])])
        deviations = browsing.deviations(version, gene)
        shown = self.request.GET.get("fault")
        time = max(gene.times, key=lambda time: (time.isoformat() == shown, time), default=None)
        edits = Edit.objects.filter(version__grid=grid, version__discarded_at=None, key=gene.key)
        return {
            "gene": gene,
            "deviations": [
                (one, SYMBOLS[one.quantity], abs(one.size / (deviations[0].size or 1))) for one in deviations
            ],
            "map": self._map(gene, deviations),
            "fault_time": time,
            "fault": time and grid.faults.filter(time=time).first(),
            "chart": time and self._chart(gene, deviations, time),
            "nearest": browsing.nearest(version, gene),
            "alike": browsing.alike_across_grids(version, gene),
            "edits": edits.select_related("version").defer("version__removed").order_by("-created_at"),
            "may_edit": version.is_draft and Permission.CURATE in self.actor.permissions,
            "open_draft": versions.drafts(grid).filter(parent=version, genes__key=gene.key).first(),
            "component_options": partial(self._component_options, gene),
        }

    def _component_options(self, gene: Gene) -> SafeString:
        rows = self.object.grid.components.values_list("pk", "kind", "name")
        choices = ((pk, f"{kind.capitalize()} {name}") for pk, kind, name in rows)
        return labelled_options(choices, gene.component_id)

    def _map(self, gene: Gene, deviations: tuple[Deviation, ...]) -> maps.Map | None:
        equipped = equipment(self.object.grid)
        if not gene.component:
            return None

        labels: dict[Component, list[str]] = defaultdict(list)
        for one in deviations:
            bus = Component(Kind.BUS, equipped.bus_of(one.meter) or one.meter)
            labels[bus].append(SYMBOLS[one.quantity] + ("↑" if one.size > 0 else "↓"))
        marks = {bus: maps.Mark("info", "".join(words)) for bus, words in labels.items()}
        own = gene.component.plain
        return maps.draw(
            self.object.grid, equipped.network_id, marks | {own: maps.Mark("alarm", "".join(labels[own]))}
        )

    def _chart(self, gene: Gene, deviations: tuple[Deviation, ...], time: datetime) -> Chart | None:
        if self.object.model.is_retired:
            return None
        basis = storage.load_model(self.object.model_id).basis
        length = basis.settings.gene_length * basis.sampling.interval
        samples = encoding.samples_before(self.object.grid, basis, time, RUN_UP_LENGTHS * length)
        if not len(samples):
            return None
        channels = deviations[:CHANNELS_DRAWN] or self._channels_at(gene, basis.catalogue)
        return charts.source_readings(
            samples, channels, max(time - length, to_datetime(samples.times[0])), time
        )

    def _channels_at(self, gene: Gene, catalogue: Catalogue) -> list[Deviation]:
        """Where the method names no channel: those of a meter at the component, or else of the first."""
        own = equipment(self.object.grid).meters_at(gene.plain.component)
        meter = next((one.name for one in own if one.name in catalogue.names), catalogue.names[0])
        channels = [one for one in catalogue.channels if one.meter == meter][:CHANNELS_DRAWN]
        return [Deviation(meter, one.quantity, 0, one.phase) for one in channels]


class AddGene(ListPage):
    """The logged faults that no gene of the draft was made from."""

    subject = Version
    permission = Permission.CURATE
    template_name = "genes/add.html"
    section = "genes:versions"

    def rows(self) -> QuerySet[Fault]:
        used = {time for times in self.object.genes.values_list("fault_times", flat=True) for time in times}
        named = self.object.grid.faults.exclude(component=None).exclude(onset__in=UNFORESEEABLE)
        unused = named.exclude(time__in=map(datetime.fromisoformat, used))
        return unused.select_related("component").order_by("-time")


class EditDraft(VersionAction):
    """It returns to the gene `key` while the draft has that, or else to the list as `query` filtered it."""

    def perform(self) -> str:
        key = self.request.POST.get("key", "")
        try:
            *others, last = editing.edit_draft(self.object, actor=self.actor, **self.posted(forms.EditForm))
        except InputError as error:
            messages.error(self.request, capfirst(error.cause))
        else:
            if last.action in (Edit.Action.ADD, Edit.Action.MERGE):
                key = last.key
                others = []
            messages.success(self.request, last.summary + (f", and {len(others)} more." if others else "."))
        query = QueryDict(self.request.POST.get("query", ""))
        return gene_url(self.object, key) or reverse("genes:version", args=[self.object.pk], query=query)
