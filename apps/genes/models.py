"""Trained models, genes, and the versions of a grid's gene table."""

import io
from datetime import datetime
from typing import Any

import numpy as np
from django.db import models
from django.db.models.signals import m2m_changed
from django.dispatch import receiver
from django.urls import reverse

from apps.grids.models import Component, Grid
from apps.tenants.errors import Conflict
from apps.tenants.scoping import Scoped
from gridgene.warning import matcher


class Immutable(Scoped):
    """A row that published versions pin. A change is a new row."""

    class Meta:
        abstract = True

    def save(self, *args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            raise Conflict(f"A {self._meta.verbose_name} cannot be changed.")
        super().save(*args, **kwargs)


class TrainedModel(Immutable):
    belongs_to = "grid"

    grid = models.ForeignKey(Grid, models.CASCADE, related_name="trained_models")
    method = models.CharField(max_length=10)
    basis = models.JSONField()
    facts = models.JSONField()
    cautions = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{self.method} model of {self.created_at:%Y-%m-%d}"


class ModelData(models.Model):
    """A trained model's arrays, apart, so that lists and joins do not fetch them."""

    model = models.OneToOneField(TrainedModel, models.CASCADE, primary_key=True, related_name="+")
    data = models.BinaryField()

    def __str__(self) -> str:
        return str(self.model_id)


class Gene(Immutable):
    """Versions share the rows of the genes that they have in common."""

    belongs_to = "grid"

    grid = models.ForeignKey(Grid, models.CASCADE, related_name="genes")
    key = models.CharField(max_length=200)
    component = models.ForeignKey(Component, models.RESTRICT, related_name="genes")
    origin = models.CharField(
        max_length=10, choices=[(origin.value, origin.value) for origin in matcher.Origin]
    )
    letters = models.TextField(blank=True)
    signature = models.BinaryField(null=True)  # NumPy's `npy` format
    fault_times = models.JSONField(default=list)

    class Meta:
        indexes = [models.Index(fields=["grid", "key"])]

    def __str__(self) -> str:
        return f"{self.origin} gene of {self.component}"

    @property
    def plain(self) -> matcher.Gene:
        signature = (
            None if self.signature is None else np.load(io.BytesIO(self.signature), allow_pickle=False)
        )
        times = tuple(map(datetime.fromisoformat, self.fault_times))
        origin = matcher.Origin(self.origin)
        return matcher.Gene(self.key, self.component.plain, origin, self.letters, signature, times)


class Version(Scoped):
    """A draft may change. Once published, a version keeps its genes and its model for good."""

    belongs_to = "grid"

    grid = models.ForeignKey(Grid, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    model = models.ForeignKey(TrainedModel, models.RESTRICT, related_name="versions")
    genes = models.ManyToManyField(Gene, related_name="versions")
    created_at = models.DateTimeField(auto_now_add=True)
    created_by = models.CharField(max_length=254)
    published_at = models.DateTimeField(null=True)
    published_by = models.CharField(max_length=254, blank=True)
    is_live = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["grid", "number"], name="version_number_unique"),
            models.UniqueConstraint(
                fields=["grid"], condition=models.Q(is_live=True), name="one_live_version"
            ),
            models.CheckConstraint(
                condition=models.Q(is_live=False) | models.Q(published_at__isnull=False),
                name="live_is_published",
            ),
        ]

    def __str__(self) -> str:
        return f"version {self.number} of {self.grid}"

    def get_absolute_url(self) -> str:
        return reverse("genes:version", args=[self.pk])

    @property
    def state(self) -> str:
        return "live" if self.is_live else "retired" if self.published_at else "draft"


@receiver(m2m_changed, sender=Version.genes.through)
def _keep_published_genes(instance: Version | Gene, action: str, **kwargs: Any) -> None:
    if action.startswith("pre_") and (isinstance(instance, Gene) or instance.published_at):
        raise Conflict("A published version cannot be changed.")
