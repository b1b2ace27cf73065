"""The list of warnings, and the page that says why one was raised."""

from typing import Any

from django.db.models import Prefetch, QuerySet
from django.http import HttpResponseBase

from apps.cases.filters import SHOWN, CaseFilters, shown
from apps.cases.models import Case
from apps.cases.views import bulk_context, review_context
from apps.core.pages import ListDownload, ListPage, Page
from apps.grids import diagram
from apps.grids.services.equipment import equipment
from apps.monitoring import charts, downloads
from apps.monitoring.models import EarlyWarning
from apps.monitoring.services.scorecard import fault_after
from gridgene import archive
from gridgene.network.model import Component, Kind
from gridgene.warning.explanation import Evidence
from gridgene.warning.matcher import Deviation

CHANNELS_DRAWN = 3
NOISE = 3  # Among a hundred healthy channels, a few lie almost this many spreads out.


class WarningList(ListPage):
    template_name = "monitoring/warnings.html"
    filters = CaseFilters

    def rows(self) -> QuerySet[Case]:
        """Without joins, which make counting and sorting a long list slow."""
        scores = Prefetch("earlywarning", EarlyWarning.objects.only("score", "threshold", "confidence"))
        rows = Case.objects.filter(kind=Case.Kind.WARNING).order_by("-raised_at")
        rows = rows.prefetch_related(scores, "grid", "component", "assignee__user", "team")
        return shown(rows, self.request.GET.get("show", ""), self.actor)

    def context(self) -> dict[str, Any]:
        return {"shown": SHOWN, **bulk_context(self.actor)}


class WarningDownload(ListDownload, WarningList):
    def download(self, rows: QuerySet[Case]) -> HttpResponseBase:
        return downloads.warnings_csv(rows)


class WarningPage(Page):
    subject = EarlyWarning
    template_name = "monitoring/warning.html"
    section = "monitoring:warnings"

    def context(self) -> dict[str, Any]:
        warning, equipped = self.object, equipment(self.object.grid)
        evidence = archive.from_plain(warning.evidence, Evidence)
        network = equipped.network_at(warning.raised_at)
        moved = [one for one in evidence.deviations if abs(one.size) >= NOISE] or evidence.deviations[:1]

        marks = {
            Component(Kind.BUS, equipped.bus_of(one.meter) or one.meter): diagram.Mark(
                "info", detail="has moved"
            )
            for one in moved
        } | {
            candidate.component: diagram.Mark("alarm" if rank == 1 else "caution", f"#{rank}")
            for rank, candidate in enumerate(evidence.candidates, 1)
        }
        named = warning.grid.components.filter(name__in=[one.component.name for one in evidence.candidates])
        rows = {row.plain: row for row in named}
        largest = max((abs(one.size) for one in moved), default=0) or 1
        return {
            **review_context(warning),
            "warning": warning,
            "evidence": evidence,
            "outcome": fault_after(warning),
            "similar": [one for one in evidence.similar if one != evidence.match],
            "diagram": network and diagram.draw(network, marks),
            "candidates": [(one, rows.get(one.component)) for one in evidence.candidates],
            "deviations": [
                (
                    one,
                    charts.QUANTITY_NAMES[one.quantity],
                    equipped.bus_of(one.meter),
                    abs(one.size) / largest,
                )
                for one in moved
            ],
            "chart": charts.run_up(warning, moved[:CHANNELS_DRAWN] or self._nearby()),
        }

    def _nearby(self) -> list[Deviation]:
        """Where the method names no channel: the voltages at the component's own buses."""
        equipped, component = equipment(self.object.grid), self.object.component
        own = equipped.meters_at(component.plain, self.object.raised_at) if component else []
        meters = own or equipped.meters
        return [Deviation(meter.name, "v_pu", 0) for meter in meters[:CHANNELS_DRAWN]]
