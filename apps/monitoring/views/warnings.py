"""The list of warnings, and the page that says why one was raised."""

from collections.abc import Sequence
from typing import Any

from django.db.models import Prefetch, QuerySet
from django.http import HttpResponseBase

from apps.cases.filters import SHOWN, CaseFilters, shown
from apps.cases.models import Case
from apps.cases.views import bulk_context, review_context
from apps.core.pages import ListDownload, ListPage, Page
from apps.grids.maps import Map
from apps.grids.services.equipment import equipment
from apps.grids.views.maps import MapDownload
from apps.monitoring import downloads
from apps.monitoring.charts.warning import against_neighbours, run_up
from apps.monitoring.maps import warning_map
from apps.monitoring.models import EarlyWarning
from apps.monitoring.services.meters import unheard_meters
from apps.monitoring.services.scorecard import fault_after
from apps.monitoring.services.similar import similar_faults
from apps.monitoring.services.status import status_of
from gridgene import archive
from gridgene.readings import Quantity
from gridgene.warning.explanation import Evidence
from gridgene.warning.matcher import Deviation, Finding

CHANNELS_DRAWN = 3
NOISE = 3  # Among a hundred healthy channels, a few lie almost this many standard deviations out.
QUANTITY_NAMES = {"v_pu": "voltage", "p_mw": "active power", "q_mvar": "reactive power", "amps": "current"}


class WarningList(ListPage):
    template_name = "monitoring/warnings.html"
    filters = CaseFilters

    def rows(self) -> QuerySet[Case]:
        """Without joins, which make counting and sorting a long list slow."""
        scores = Prefetch(
            "earlywarning", EarlyWarning.objects.only("score", "threshold", "confidence", "finding")
        )
        rows = Case.objects.filter(kind=Case.Kind.WARNING).order_by("-raised_at")
        rows = rows.prefetch_related(scores, "grid", "component", "assignee__user", "team")
        return shown(rows, self.request.GET.get("show", ""), self.actor)

    def context(self) -> dict[str, Any]:
        return {"shown": SHOWN, **bulk_context(self.actor)}


class WarningDownload(ListDownload, WarningList):
    def download(self, rows: QuerySet[Case]) -> HttpResponseBase:
        return downloads.warnings_csv(rows)


class WarningMapDownload(MapDownload):
    subject = EarlyWarning

    def drawn(self) -> Map | None:
        return warning_map(self.object)


class WarningPage(Page):
    subject = EarlyWarning
    template_name = "monitoring/warning.html"
    section = "monitoring:warnings"

    def context(self) -> dict[str, Any]:
        warning = self.object
        evidence = archive.from_plain(warning.evidence, Evidence)
        finding = archive.from_plain(warning.finding, Finding) if warning.finding else None
        moved = [one for one in evidence.deviations if abs(one.size) >= NOISE] or evidence.deviations[:1]
        named = warning.grid.components.filter(name__in=[one.component.name for one in evidence.candidates])
        rows = {row.plain: row for row in named}
        drawn = warning_map(warning, moved)
        return {
            **review_context(warning),
            "warning": warning,
            "evidence": evidence,
            "finding": finding,
            "outcome": fault_after(warning),
            "map": drawn,
            "spot": drawn.spot(warning.component.plain) if drawn and warning.component else None,
            "candidates": [(one, rows.get(one.component)) for one in evidence.candidates],
            **(self._readings(evidence, moved, finding) if warning.version else {}),
        }

    def _readings(
        self, evidence: Evidence, moved: Sequence[Deviation], finding: Finding | None
    ) -> dict[str, Any]:
        warning = self.object
        sampling = warning.version.model.plain_sampling
        bus_of = equipment(warning.grid).bus_of
        largest = max((abs(one.size) for one in moved), default=0) or 1
        shows_in_voltage = not moved or moved[0].quantity == Quantity.V_PU
        comparison = against_neighbours(warning, finding, sampling) if finding and shows_in_voltage else None
        status = None if warning.cleared_at else status_of(warning.grid)
        return {
            "status": status,
            "unheard": unheard_meters(status, warning.meters) if status else [],
            "similar": similar_faults(warning, evidence),
            "deviations": [
                (
                    one,
                    QUANTITY_NAMES.get(one.quantity, one.quantity),
                    bus_of(one.meter),
                    abs(one.size) / largest,
                )
                for one in moved
            ],
            "is_compared": comparison is not None,
            "chart": comparison or run_up(warning, moved[:CHANNELS_DRAWN] or self._nearby(), sampling),
        }

    def _nearby(self) -> list[Deviation]:
        """Where the method names no channel: the voltages at the component's own buses."""
        equipped = equipment(self.object.grid)
        component = self.object.component
        own = equipped.meters_at(component.plain, self.object.raised_at) if component else []
        meters = own or equipped.meters
        return [Deviation(meter.name, "v_pu", 0) for meter in meters[:CHANNELS_DRAWN]]
