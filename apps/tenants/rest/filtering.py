"""Filters that refuse another tenant's id just as they refuse an unknown one."""

from typing import Any

from django_filters.rest_framework import DjangoFilterBackend

from apps.tenants.scoping import narrow_choices


class ScopedFilterBackend(DjangoFilterBackend):
    def get_filterset(self, request: Any, queryset: Any, view: Any) -> Any:
        filters = super().get_filterset(request, queryset, view) if view.action == "list" else None
        if filters is not None:
            narrow_choices(filters.form, request.auth)
        return filters
