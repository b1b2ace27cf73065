"""A grid's live state, its history, its scorecard and its policy."""

from typing import Any

from django.contrib import messages
from django.db.models import Q
from django.forms import model_to_dict

from apps.cases.models import OPEN, PRIORITY_RANK, Case
from apps.core.access import Permission
from apps.core.pages import FormPage, Page
from apps.grids import maps
from apps.grids.models import Grid, Period
from apps.grids.services.equipment import equipment
from apps.grids.views.maps import MapDownload
from apps.monitoring.charts import scorecard as charts
from apps.monitoring.charts.history import history
from apps.monitoring.forms import SPANS, PolicyForm, StretchForm
from apps.monitoring.maps import case_marks, meter_marks
from apps.monitoring.models import Policy
from apps.monitoring.services import scorecard, watch
from apps.monitoring.services.meters import meter_health
from apps.monitoring.services.outages import outages
from apps.monitoring.services.status import Status, status_of
from apps.monitoring.services.work_list import SHOWN_WITH_A_CASE

CASES_SHOWN = 10
METERS_SHOWN = 150
NOTICES_SHOWN = 6
ROWS_SHOWN = 50
SCORECARD_DAYS = {7: "7 days", 30: "30 days", 90: "90 days", 365: "A year", scorecard.MAX_DAYS: "All"}


class History(Page):
    """The part of the grid's page that a zoom fetches anew."""

    subject = Grid
    template_name = "monitoring/history.html"

    def context(self) -> dict[str, Any]:
        return _history(status_of(self.object), self.request.GET)


class GridPage(Page):
    subject = Grid
    template_name = "monitoring/grid.html"

    def context(self) -> dict[str, Any]:
        grid = self.object
        status = status_of(self.object)
        meters = meter_health(status)
        dark = outages(status)
        grouped = {meter for outage in dark for meter in outage.meters}
        notices = sorted(
            (one for one in status.equipment_notices if not (one.meters and grouped.issuperset(one.meters))),
            key=lambda one: one.meter,
        )
        is_active = Q(kind=Case.Kind.WARNING, cleared_at=None)
        cases = grid.cases.filter(Q(state__in=OPEN) | is_active).order_by(PRIORITY_RANK, "-raised_at")
        network_id = equipment(grid).network_id_at(status.now)
        customers = {meter.name for meter in equipment(grid).meters if meter.transformer}
        is_refresh = "HX-Request" in self.request.headers
        return {
            "status": status,
            "storm": next(iter(equipment(grid).periods_at(status.now, Period.Kind.STORM)), None),
            "outages": dark,
            "notices": notices[:NOTICES_SHOWN],
            "more_notices": notices[NOTICES_SHOWN:],
            "cases": list(cases.prefetch_related(*SHOWN_WITH_A_CASE)[:CASES_SHOWN]),
            "more_cases": max(cases.count() - CASES_SHOWN, 0),
            "meters": sorted(meters, key=lambda meter: (not meter.tone, meter.name in customers))[
                :METERS_SHOWN
            ],
            "meter_count": len(meters),
            "reporting": sum(meter.state == "reporting" for meter in meters),
            "map": maps.draw(grid, network_id, meter_marks(meters) | case_marks(grid)),
            **({} if is_refresh else _history(status, self.request.GET)),
        }


def _history(status: Status, query: Any) -> dict[str, Any]:
    if status.newest_at is None:
        return {}
    meters = equipment(status.grid).meters
    stretch = StretchForm(query, status).stretch()
    return {
        "stretch": stretch,
        "spans": SPANS,
        "meter_names": [meter.name for meter in meters] if len(meters) <= METERS_SHOWN else None,
        "asked_meter": query.get("meter", ""),
        "chart": history(status, stretch),
    }


class GridMapDownload(MapDownload):
    subject = Grid
    has_feeder = True

    def drawn(self) -> maps.Map | None:
        return maps.draw(self.object, equipment(self.object).network_id, case_marks(self.object))


class Scorecard(Page):
    subject = Grid
    template_name = "monitoring/scorecard.html"

    def context(self) -> dict[str, Any]:
        asked = self.request.GET.get("days")
        days = next((days for days in SCORECARD_DAYS if str(days) == asked), scorecard.DEFAULT_DAYS)
        report = scorecard.scorecard(self.object, days)
        context: dict[str, Any] = {"days": days, "choices": SCORECARD_DAYS, "report": report}
        if report is None:
            return context
        card = report.card
        return context | {
            "total": card.total,
            "faults": [
                (one, one.warning and report.ids[one.warning]) for one in card.foreseeable[::-1][:ROWS_SHOWN]
            ],
            "false_warnings": [(one, report.ids[one]) for one in card.false_warnings[::-1][:ROWS_SHOWN]],
            "budget_chart": charts.budget(report),
            "lead_chart": charts.lead_times(card),
        }


class EditPolicy(FormPage):
    subject = Grid
    permission = Permission.ADMINISTER
    form_class = PolicyForm
    template_name = "grids/settings.html"
    title = "Escalation, silence and limits"
    section = "grids:settings"

    def get_initial(self) -> dict[str, Any]:
        return model_to_dict(Policy.of(self.object))

    def perform(self, values: dict[str, Any]) -> str:
        watch.set_policy(self.object, actor=self.actor, **values)
        messages.success(self.request, "Saved.")
        return self.request.path
