"""The part that a warning and a diagnosis have in common."""

from django.db import models
from django.urls import reverse

from apps.grids.models import Component, Grid
from apps.tenants.scoping import Scoped


class Case(Scoped):
    """Something for the control room to review. `EarlyWarning` and `Diagnosis` extend it."""

    class Kind(models.TextChoices):
        WARNING = "warning"
        DIAGNOSIS = "diagnosis"

    belongs_to = "grid"

    grid = models.ForeignKey(Grid, models.CASCADE, related_name="cases")
    kind = models.CharField(max_length=10, choices=Kind)
    component = models.ForeignKey(Component, models.RESTRICT, null=True, related_name="cases")
    raised_at = models.DateTimeField()  # by the meters' clocks
    cleared_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [models.Index(fields=["grid", "-raised_at"]), models.Index(fields=["-raised_at"])]

    def __str__(self) -> str:
        return f"{self.kind} for {self.component or 'an unnamed component'}"

    def get_absolute_url(self) -> str:
        return reverse(
            {"warning": "monitoring:warning", "diagnosis": "diagnoses:diagnosis"}[self.kind], args=[self.pk]
        )
