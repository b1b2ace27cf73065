"""The filters of a grid's fault log."""

from typing import Any

import django_filters
from django.db.models import Q, QuerySet

from apps.history.models import Fault
from gridgene.faults import Onset


class FaultFilters(django_filters.FilterSet):
    search = django_filters.CharFilter(label="Component, device or cause", method="_search")
    onset = django_filters.ChoiceFilter(choices=[(one, one.capitalize()) for one in Onset], empty_label="Any")

    def _search(self, rows: QuerySet[Fault], name: str, text: str) -> QuerySet[Any]:
        return rows.filter(
            Q(component__name__iexact=text) | Q(device__icontains=text) | Q(cause__icontains=text)
        )
