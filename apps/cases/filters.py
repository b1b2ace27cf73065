"""Filters for a page that lists warnings or diagnoses."""

from datetime import date, datetime, time
from typing import Any

import django_filters
from django import forms
from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.cases.models import OPEN, PRIORITY_RANK, UNSEEN, Priority, State, Verdict
from apps.core.access import Actor
from apps.core.searching import component_matches
from apps.grids.models import Component, Grid

SHOWN = {
    "open": "Open",
    "unacknowledged": "Unacknowledged",
    "mine": "Mine",
    "shelved": "Shelved",
    "unjudged": "Awaiting a verdict",
    "all": "All",
}


def assigned_to(actor: Actor) -> Q:
    assert actor.membership
    return Q(assignee=actor.membership) | Q(team__in=actor.membership.teams.all())


def shown(rows: QuerySet[Any], name: str, actor: Actor) -> QuerySet[Any]:
    """Those that one of `SHOWN` stands for. `cases/shown.html` offers the choice."""
    conditions = {
        "unacknowledged": Q(state__in=UNSEEN),
        "mine": Q(state__in=OPEN) & assigned_to(actor),
        "shelved": Q(state=State.SHELVED),
        "unjudged": Q(verdict=""),
        "all": Q(),
    }
    return rows.filter(conditions.get(name, Q(state__in=OPEN)))


class DayFilter(django_filters.DateFilter):
    """Compares with a time of that day in the user's zone, which an index can serve."""

    def __init__(self, lookup: str, at: time, label: str) -> None:
        super().__init__("raised_at", lookup, label=label, widget=forms.DateInput({"type": "date"}))
        self.at = at

    def filter(self, rows: QuerySet[Any], day: date | None) -> Any:
        # The first and last days of the calendar have times that UTC cannot hold.
        day = day and min(max(day, date(2, 1, 1)), date(9998, 1, 1))
        return super().filter(rows, day and datetime.combine(day, self.at, timezone.get_current_timezone()))


class CaseFilters(django_filters.FilterSet):
    grid = django_filters.ModelChoiceFilter(queryset=Grid.objects.all(), empty_label="Any")
    search = django_filters.CharFilter(label="Component, asset or order", method="named", max_length=200)
    verdict = django_filters.ChoiceFilter(choices=Verdict.choices, empty_label="Any")
    priority = django_filters.ChoiceFilter(choices=Priority.choices, empty_label="Any")
    since = DayFilter("gte", time.min, "From")
    until = DayFilter("lte", time.max, "To")
    ordering = django_filters.ChoiceFilter(
        choices=[("newest", "Newest"), ("priority", "Priority")],
        method="ordered",
        label="Sort by",
        empty_label=None,
    )

    def ordered(self, rows: QuerySet[Any], name: str, order: str) -> QuerySet[Any]:
        return rows.order_by(PRIORITY_RANK, "-raised_at") if order == "priority" else rows

    def named(self, rows: QuerySet[Any], name: str, text: str) -> QuerySet[Any]:
        components = Component.objects.filter(component_matches(text))
        return rows.filter(Q(component__in=components) | Q(work_order_id__icontains=text))
