"""Grids, their dated networks, their components and their meters."""

import uuid
from datetime import timedelta

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models.functions import Lower
from django.urls import reverse

from apps.tenants.access import Actor
from apps.tenants.models import ApiKey, Team, Utility, time_zones
from apps.tenants.scoping import Scoped
from gridgene import archive
from gridgene.network import model as network
from gridgene.warning.settings import Settings

NAME_LENGTH = 200
KINDS = [(kind.value, kind.value) for kind in network.Kind]


class Grid(Scoped):
    utility = models.ForeignKey(Utility, models.CASCADE, related_name="grids")
    name = models.CharField(max_length=100)
    time_zone = models.CharField(
        max_length=64, choices=time_zones, default="UTC", help_text="Of times in files that give no zone."
    )
    interval_seconds = models.FloatField(
        "interval in seconds",
        null=True,
        blank=True,
        validators=[MinValueValidator(0.001), MaxValueValidator(86400)],
        help_text="Between readings. Left empty, training measures it.",
    )
    grace_seconds = models.FloatField(
        "grace period in seconds",
        null=True,
        blank=True,
        validators=[MinValueValidator(0), MaxValueValidator(86400)],
        help_text="How long matching waits for a late meter. Left empty, two intervals, from 5 s to 2 min.",
    )
    warning_settings = models.JSONField(default=dict, blank=True)
    teams = models.ManyToManyField(
        Team,
        related_name="grids",
        blank=True,
        help_text="Their members see this grid. Admins see every grid.",
    )
    api_keys = models.ManyToManyField(ApiKey, related_name="grids", blank=True)
    revision = models.UUIDField(default=uuid.uuid4)  # of its network and meters, which processes cache
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(
                "utility",
                Lower("name"),
                name="grid_name_unique",
                violation_error_message="A grid has this name.",
            )
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("monitoring:grid", args=[self.pk])

    @classmethod
    def scope(cls, actor: Actor) -> models.Q:
        scope = models.Q(utility=actor.utility)
        if actor.sees_every_grid:
            return scope
        granted = {"api_keys": actor.key} if actor.key else {"teams__members": actor.membership}
        return scope & models.Q(pk__in=cls.objects.filter(**granted).values("pk"))

    @property
    def settings(self) -> Settings:
        return archive.from_plain(self.warning_settings, Settings)

    def grace(self, interval: timedelta) -> timedelta:
        if self.grace_seconds is not None:
            return timedelta(seconds=self.grace_seconds)
        return min(max(2 * interval, timedelta(seconds=5)), timedelta(minutes=2))


class NetworkModel(Scoped):
    """A grid's network from a time on. The row never changes."""

    belongs_to = "grid"

    grid = models.ForeignKey(Grid, models.CASCADE, related_name="networks")
    valid_from = models.DateTimeField()
    data = models.BinaryField()

    class Meta:
        indexes = [models.Index(fields=["grid", "-valid_from"])]

    def __str__(self) -> str:
        return f"network from {self.valid_from:%Y-%m-%d}"


class Component(Scoped):
    """Something that can fail. It stays when a later network drops it, since faults and warnings name it."""

    belongs_to = "grid"

    grid = models.ForeignKey(Grid, models.CASCADE, related_name="components")
    kind = models.CharField(max_length=10, choices=KINDS)
    name = models.CharField(max_length=NAME_LENGTH)

    class Meta:
        ordering = ["kind", "name"]
        constraints = [models.UniqueConstraint(fields=["grid", "kind", "name"], name="component_unique")]

    def __str__(self) -> str:
        return str(self.plain)

    @property
    def plain(self) -> network.Component:
        return network.Component(network.Kind(self.kind), self.name)


class Meter(Scoped):
    belongs_to = "grid"

    grid = models.ForeignKey(Grid, models.CASCADE, related_name="meters")
    name = models.CharField(max_length=NAME_LENGTH)
    bus = models.CharField(max_length=NAME_LENGTH)
    phase = models.CharField(max_length=3, blank=True)
    ratio = models.FloatField(default=1)
    position = models.PositiveIntegerField()

    class Meta:
        ordering = ["position"]
        constraints = [models.UniqueConstraint(fields=["grid", "name"], name="meter_unique")]

    def __str__(self) -> str:
        return self.name

    @property
    def plain(self) -> network.Meter:
        return network.Meter(self.name, self.bus, self.phase, self.ratio)
