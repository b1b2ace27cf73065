"""Filters that refuse another tenant's id just as they refuse an unknown one."""

from datetime import MAXYEAR, MINYEAR, datetime, timedelta
from typing import Any

from django import forms
from django_filters.rest_framework import DjangoFilterBackend

from apps.core.scoping import narrow_choices

WIDEST_OFFSET = timedelta(hours=15)


class ScopedFilterBackend(DjangoFilterBackend):
    def get_filterset(self, request: Any, queryset: Any, view: Any) -> Any:
        filters = super().get_filterset(request, queryset, view) if view.action == "list" else None
        if filters is not None:
            narrow_choices(filters.form, request.auth)
            for field in filters.form.fields.values():
                if isinstance(field, forms.DateTimeField):
                    field.validators = [*field.validators, _check_time]
        return filters


def _check_time(time: datetime) -> None:
    """Python reads times that a database cannot compare."""
    if not MINYEAR < time.year < MAXYEAR or abs(time.utcoffset() or timedelta()) > WIDEST_OFFSET:
        raise forms.ValidationError("Its year or its offset from UTC is out of range.")
