"""The overview, a grid's live state, and warnings."""

from typing import Any

from django.db.models import Count, Q, QuerySet

from apps.grids import diagram
from apps.grids.models import Grid
from apps.grids.services.equipment import equipment, network_at
from apps.monitoring.models import EarlyWarning
from apps.tenants.pages import ListPage, Page
from gridgene import archive
from gridgene.warning.explanation import Evidence


class Overview(ListPage):
    template_name = "monitoring/overview.html"

    def rows(self) -> QuerySet[Grid]:
        is_open = Q(cases__kind="warning", cases__cleared_at=None)
        rows = Grid.objects.select_related("monitor").annotate(open_warnings=Count("cases", filter=is_open))
        return rows.order_by("-open_warnings", "name")


class WarningList(ListPage):
    template_name = "monitoring/warnings.html"

    def rows(self) -> QuerySet[EarlyWarning]:
        return (
            EarlyWarning.objects.select_related("grid", "component").defer("evidence").order_by("-raised_at")
        )


class GridPage(WarningList):
    subject = Grid
    template_name = "monitoring/grid.html"
    per_page = 10

    def rows(self) -> QuerySet[EarlyWarning]:
        return super().rows().filter(grid=self.object)

    def context(self) -> dict[str, Any]:
        network = equipment(self.object).network
        named = (row.component for row in self.rows().filter(cleared_at=None))
        marks = {component.plain: diagram.Mark("alarm", component.name) for component in named if component}
        return {"diagram": network and diagram.draw(network, marks)}


class WarningPage(Page):
    subject = EarlyWarning
    template_name = "monitoring/warning.html"
    section = "monitoring:warnings"

    def context(self) -> dict[str, Any]:
        evidence = archive.from_plain(self.object.evidence, Evidence)
        network = network_at(self.object.grid, self.object.raised_at)
        marks = {
            candidate.component: diagram.Mark("alarm" if rank == 1 else "caution", str(rank))
            for rank, candidate in enumerate(evidence.candidates, 1)
        }
        return {
            "warning": self.object,
            "evidence": evidence,
            "diagram": network and diagram.draw(network, marks),
        }
