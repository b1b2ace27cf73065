"""What needs me now, across my grids."""

from typing import Any

from django.db.models import F

from apps.cases.filters import assigned_to
from apps.cases.models import OPEN, PRIORITY_RANK, UNSEEN, Case, State
from apps.core.pages import Page
from apps.grids.models import Grid
from apps.monitoring.services.first_run import checklist
from apps.monitoring.services.status import statuses

GRIDS_A_PAGE = 48
CASES_SHOWN = 8


class Overview(Page):
    template_name = "monitoring/overview.html"

    def context(self) -> dict[str, Any]:
        grids = sorted(statuses(Grid.visible_to(self.actor)), key=lambda status: status.urgency)
        cases = Case.visible_to(self.actor).select_related("grid", "component", "assignee__user", "team")
        mine = cases.filter(assigned_to(self.actor), state__in=OPEN)
        urgent = cases.filter(state=State.UNACKNOWLEDGED).order_by(
            F("escalated_at").asc(nulls_last=True), "in_planned_work", PRIORITY_RANK, "-raised_at"
        )
        waiting: list[Case] = []
        for rows in urgent, mine.filter(state=State.ACKNOWLEDGED), cases.filter(state=State.CLEARED):
            waiting += (rows if rows.ordered else rows.order_by("-raised_at"))[: CASES_SHOWN - len(waiting)]
        unacknowledged = sum(status.unacknowledged for status in grids)
        return {
            "page": self.paged(grids, GRIDS_A_PAGE),
            "checklist": checklist(self.actor.utility) if self.actor.may["administer"] else [],
            "waiting": waiting,
            "unlisted": unacknowledged - sum(case.state in UNSEEN for case in waiting),
            "unacknowledged": unacknowledged,
            "active": sum(status.active_warnings for status in grids),
            "mine": mine.count(),
            "unwatched": sum(not status.is_watched for status in grids),
        }
