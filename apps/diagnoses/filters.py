"""The filters of the list of diagnoses."""

import django_filters

from apps.cases.filters import CaseFilters
from apps.diagnoses.models import Finding


class DiagnosisFilters(CaseFilters):
    finding = django_filters.ChoiceFilter(choices=Finding.choices, empty_label="Any")
