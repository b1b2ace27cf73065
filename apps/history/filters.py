"""The filters of a grid's fault log, and of a utility's feeders."""

from typing import Any

import django_filters
from django.db.models import Q, QuerySet

from apps.core.searching import component_matches
from apps.grids.models import Component
from apps.history.models import Fault
from apps.history.services.fleet import LACKING
from gridgene.faults import Onset


class FaultFilters(django_filters.FilterSet):
    search = django_filters.CharFilter(label="Component, asset, device or cause", method="_search")
    onset = django_filters.ChoiceFilter(choices=[(one, one.capitalize()) for one in Onset], empty_label="Any")

    def _search(self, rows: QuerySet[Fault], name: str, text: str) -> QuerySet[Any]:
        components = Component.objects.filter(component_matches(text), grid__in=rows.values("grid"))
        return rows.filter(Q(component__in=components) | Q(device__icontains=text) | Q(cause__icontains=text))


class FeederFilters(django_filters.FilterSet):
    search = django_filters.CharFilter("name", "icontains", label="Name")
    lacks = django_filters.ChoiceFilter(
        label="Lacks",
        choices=[(need, need.capitalize()) for need in LACKING],
        empty_label="Any",
        method="_lacks",
    )

    def _lacks(self, rows: QuerySet[Any], name: str, need: str) -> QuerySet[Any]:
        return rows.filter(LACKING[need])
