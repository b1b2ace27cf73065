"""Readings, logged faults, and the imports that brought them."""

from django.db import models
from django.urls import reverse

from apps.grids.models import Component, Grid
from apps.jobs.models import Job
from apps.tenants.scoping import Scoped
from gridgene import faults


class Import(Scoped):
    """Files that a worker reads into a grid, all or nothing."""

    class Kind(models.TextChoices):
        NETWORK = "network", "Network"
        METERS = "meters", "Meter table"
        HISTORY = "history", "History"
        FAULTS = "faults", "Fault log"

    belongs_to = "grid"

    grid = models.ForeignKey(Grid, models.CASCADE, related_name="imports")
    kind = models.CharField(max_length=10, choices=Kind)
    options = models.JSONField(default=dict)
    summary = models.TextField(blank=True)
    job = models.OneToOneField(Job, models.RESTRICT, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"{self.get_kind_display()} for {self.grid}"

    def get_absolute_url(self) -> str:
        return reverse("history:imports", args=[self.grid_id])


def upload_path(upload: "Upload", name: str) -> str:
    """The user's name for the file stays out of the path."""
    return f"{upload.source.grid_id}/{upload.pk}"


class Upload(Scoped):
    belongs_to = "source"

    source = models.ForeignKey(Import, models.CASCADE, related_name="uploads")
    position = models.PositiveIntegerField()
    name = models.CharField(max_length=255)
    file = models.FileField(upload_to=upload_path)

    class Meta:
        ordering = ["position"]

    def __str__(self) -> str:
        return self.name


class Block(models.Model):
    """Many readings to a row. Where two blocks hold the same meter and time, the higher id wins."""

    grid = models.ForeignKey(Grid, models.CASCADE, related_name="blocks", db_index=False)
    source = models.ForeignKey(
        Import, models.CASCADE, null=True, related_name="blocks"
    )  # none if posted live
    first_at = models.DateTimeField()
    last_at = models.DateTimeField()
    count = models.PositiveIntegerField()
    received_at = models.DateTimeField()
    data = models.BinaryField()

    class Meta:
        indexes = [models.Index(fields=["grid", "last_at"])]

    def __str__(self) -> str:
        return f"{self.count} readings from {self.first_at}"


class Fault(Scoped):
    belongs_to = "grid"

    grid = models.ForeignKey(Grid, models.CASCADE, related_name="faults")
    source = models.ForeignKey(Import, models.CASCADE, null=True, blank=True, related_name="faults")
    time = models.DateTimeField()
    component = models.ForeignKey(Component, models.RESTRICT, null=True, blank=True, related_name="faults")
    restored_at = models.DateTimeField(null=True, blank=True)
    cause = models.TextField(blank=True)
    onset = models.CharField(
        max_length=10, choices=[(onset.value, onset.value) for onset in faults.Onset], default="unknown"
    )
    customers = models.PositiveIntegerField("customers affected", null=True, blank=True)
    device = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [models.Index(fields=["grid", "-time"])]

    def __str__(self) -> str:
        return f"fault of {self.component or 'an unnamed component'} at {self.time:%Y-%m-%d %H:%M:%S %Z}"

    @property
    def plain(self) -> faults.Fault:
        component = self.component.plain if self.component else None
        onset = faults.Onset(self.onset)
        return faults.Fault(
            self.time, component, self.restored_at, self.cause, onset, self.customers, self.device
        )
