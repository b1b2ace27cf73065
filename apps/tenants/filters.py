"""The audit log's filters, for its page and its endpoint."""

import django_filters as filters
from django import forms


class AuditFilters(filters.FilterSet):
    actor = filters.CharFilter(lookup_expr="icontains", label="Who")
    action = filters.CharFilter(lookup_expr="icontains", label="Action")
    target = filters.CharFilter(lookup_expr="icontains", label="On")
    since = filters.DateFilter(
        "created_at", "date__gte", label="From", widget=forms.DateInput({"type": "date"})
    )
    until = filters.DateFilter(
        "created_at", "date__lte", label="To", widget=forms.DateInput({"type": "date"})
    )
