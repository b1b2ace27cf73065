"""A collector's source, as the collector last reported it."""

from datetime import datetime, timedelta

from django.db import models
from django.urls import reverse
from django.utils import timezone

from apps.core.access import Actor
from apps.core.scoping import UtilityOrGridScoped
from apps.tenants.models import ApiKey
from gridgene.collector.settings import Content

UNHEARD_FOR = timedelta(minutes=15)  # A collector reports every minute.
FAILING_FOR = timedelta(minutes=30)  # A restart of a historian is no reason to call anyone.


class Silence(models.TextChoices):
    UNHEARD = "unheard", "Its collector has stopped reporting."
    FAILING = "failing", "It has been failing for over half an hour."
    IDLE = "idle", "It has delivered nothing for longer than it should."


class Source(UtilityOrGridScoped):
    collector = models.CharField(max_length=100)
    name = models.CharField(max_length=100)
    api_key = models.ForeignKey(ApiKey, models.SET_NULL, null=True, related_name="+")
    carries = models.CharField(max_length=12, choices=[(one.value, one.capitalize()) for one in Content])
    place = models.CharField(max_length=500, help_text="Its folder, database or broker.")
    silent_after_seconds = models.FloatField(null=True, help_text="Null if it may deliver nothing for long.")
    created_at = models.DateTimeField(auto_now_add=True)
    reported_at = models.DateTimeField()
    delivered_at = models.DateTimeField(null=True)
    outcome = models.CharField(max_length=500, blank=True, help_text="Of the last delivery.")
    waiting = models.PositiveIntegerField(default=0, help_text="Deliveries read, and not yet stored.")
    error = models.CharField(max_length=500, blank=True)
    failing_since = models.DateTimeField(null=True)
    held_back = models.JSONField(default=list)  # files that are not whole, each with the reason
    set_aside = models.JSONField(default=list)  # the newest that were refused, each with the cause
    set_aside_count = models.PositiveIntegerField(default=0)
    is_announced_silent = models.BooleanField(default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["utility", "collector", "name"], name="source_name_unique")
        ]

    def __str__(self) -> str:
        return f"{self.name} of {self.collector}"

    def get_absolute_url(self) -> str:
        return f"{reverse('collectors:sources')}?utility={self.utility_id}#source-{self.pk}"

    @classmethod
    def scope(cls, actor: Actor) -> models.Q:
        """The errors of a source with no grid may speak of any."""
        scope = super().scope(actor)
        if actor.sees_every_grid:
            return scope
        is_own = models.Q(api_key=actor.key) if actor.key else models.Q(pk=None)
        return scope & (~models.Q(grid=None) | is_own)

    @property
    def silence(self) -> Silence | None:
        return next(iter(self._silences()), None)

    @property
    def silent_since(self) -> datetime | None:
        return next(iter(self._silences().values()), None)

    @property
    def state(self) -> str:
        """`silent`, `failing`, `waiting` for its first delivery, or `delivering`."""
        if self.silence:
            return "silent"
        if self.error:
            return "failing"
        return "delivering" if self.delivered_at else "waiting"

    def _silences(self) -> dict[Silence, datetime]:
        """Each that holds, the most telling first, and when it began."""
        idle_for = timedelta(seconds=self.silent_after_seconds) if self.silent_after_seconds else None
        limits = {
            Silence.UNHEARD: (self.reported_at, UNHEARD_FOR),
            Silence.FAILING: (self.failing_since, FAILING_FOR),
            Silence.IDLE: (self.delivered_at or self.created_at, idle_for),
        }
        now = timezone.now()
        return {
            why: since for why, (since, limit) in limits.items() if since and limit and now - since > limit
        }
