"""Who is to be told of events, and what is still owed to them."""

from collections.abc import Collection
from typing import Any
from urllib.parse import urlsplit
from uuid import UUID

from django.core.validators import URLValidator
from django.db import models
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone
from rest_framework.utils.encoders import JSONEncoder

from apps.core.access import OPERATING_ROLES
from apps.core.scoping import Scoped
from apps.events.models import Event
from apps.grids.models import Grid
from apps.tenants.models import ApiKey, Membership, Utility

TEST_TYPE = "webhook.test"


class Sending(models.TextChoices):
    PENDING = "pending"
    SENT = "sent"
    FAILED = "failed"


class Topic(models.TextChoices):
    WARNINGS = "warnings", "Warnings, and their all-clears"
    DIAGNOSES = "diagnoses", "Diagnosed faults"
    ESCALATIONS = "escalations", "Warnings that nobody has acknowledged in time"
    ASSIGNMENTS = "assignments", "What is assigned to me or my team"
    SILENCE = "silence", "Silent telemetry and stalled matching"
    NOTICES = "notices", "Failed meters, voltage outside its limits and unexplained changes"


USUAL_TOPICS = [Topic.ESCALATIONS, Topic.ASSIGNMENTS, Topic.SILENCE]


class GridChoice(models.Model):
    every_grid = models.BooleanField(default=True)  # Stored, so that deleting the last of `grids` adds none.
    grids = models.ManyToManyField(Grid, blank=True, related_name="+", help_text="With none, every grid.")

    class Meta:
        abstract = True

    def choose(
        self, grids: Collection[Grid] | None, every_grid: bool | None, visible: QuerySet[Grid]
    ) -> None:
        """Set and save the choice. Emptying a list of grids chooses every grid.

        A list whose grids were all deleted, or are not `visible`, is empty through nobody's choice. It stays
        as it is unless `every_grid` is asked for.
        """
        is_emptied = grids is not None and not self.has_lost_its_grids(visible)
        if not (grids or every_grid or is_emptied):
            return
        self.every_grid = not grids
        self.grids.set(grids or ())
        self.save(update_fields=["every_grid"])

    def has_lost_its_grids(self, visible: QuerySet[Grid]) -> bool:
        return not self.every_grid and not self.grids.filter(pk__in=visible).exists()

    def grid_names(self) -> list[str] | str:
        """For the audit log."""
        return "all" if self.every_grid else sorted(self.grids.values_list("name", flat=True))

    def covers(self, grid_id: UUID | None) -> bool:
        return self.every_grid or grid_id is None or any(grid.pk == grid_id for grid in self.grids.all())


class Webhook(GridChoice, Scoped):
    belongs_to = "utility"

    utility = models.ForeignKey(Utility, models.CASCADE, related_name="webhooks")
    name = models.CharField(max_length=100, blank=True)
    url = models.CharField("URL", max_length=2000, validators=[URLValidator(["http", "https"])])
    types = models.JSONField(default=list, blank=True)
    is_paused = models.BooleanField("paused", default=False, help_text="Events wait until it is resumed.")
    pause_reason = models.TextField(blank=True, help_text="Why GridGene paused it, if it did.")
    set_up_by = models.CharField(max_length=254, blank=True, help_text="Who last set its URL or resumed it.")
    secret = models.CharField(max_length=100)
    former_secret = models.CharField(max_length=100, blank=True)
    former_secret_until = models.DateTimeField(null=True, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    failing_since = models.DateTimeField(null=True, blank=True)
    retry_after = models.DateTimeField(
        null=True, blank=True, help_text="The receiver asked for nothing sooner."
    )
    busy_until = models.DateTimeField(null=True, blank=True)  # the lease of the thread that sends to it

    def __str__(self) -> str:
        return self.name or urlsplit(self.url).hostname or ""  # The rest of a URL may hold a token.

    def get_absolute_url(self) -> str:
        return reverse("integrations:webhook", args=[self.pk])

    @property
    def signing_secrets(self) -> list[str]:
        overlaps = self.former_secret_until and timezone.now() < self.former_secret_until
        return [self.secret, self.former_secret] if overlaps else [self.secret]


class Owed(models.Model):
    """Something to send. It counts as sent only once the other side has taken it."""

    state = models.CharField(max_length=7, choices=Sending, default=Sending.PENDING)
    created_at = models.DateTimeField(default=timezone.now)
    due_at = models.DateTimeField(default=timezone.now)
    sent_at = models.DateTimeField(null=True)
    failures = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)  # of the last attempt

    class Meta:
        abstract = True


class Delivery(Owed, Scoped):
    belongs_to = "webhook"

    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="deliveries")
    event = models.ForeignKey(Event, models.CASCADE, null=True, related_name="+")  # A test has none.
    queued_at = models.DateTimeField(default=timezone.now)  # Resending starts its retries afresh.
    status = models.PositiveSmallIntegerField(null=True)  # of the last answer
    attempts = models.JSONField(default=list)  # the latest: `at`, `status`, `error` and `seconds`

    class Meta:
        verbose_name_plural = "deliveries"
        indexes = [
            models.Index(fields=["state", "webhook", "due_at"]),
            models.Index(fields=["webhook", "-created_at"]),
        ]

    def __str__(self) -> str:
        return f"{self.content.kind} to {self.webhook}"

    def get_absolute_url(self) -> str:
        return reverse("integrations:delivery", args=[self.pk])

    @property
    def content(self) -> Event:
        data = {"webhook": str(self.webhook_id)}
        return self.event or Event(pk=self.pk, kind=TEST_TYPE, created_at=self.created_at, data=data)


class Subscription(GridChoice):
    """What a member gets by e-mail."""

    member = models.OneToOneField(Membership, models.CASCADE, primary_key=True, related_name="subscription")
    topics = models.JSONField(default=list, blank=True)

    def __str__(self) -> str:
        return f"e-mail of {self.member}"

    @classmethod
    def of(cls, member: Membership) -> Any:
        """Until they choose, those who can act hear of what would otherwise go unnoticed."""
        usual = USUAL_TOPICS.copy() if member.role in OPERATING_ROLES else []
        return getattr(member, "subscription", None) or cls(member_id=member.pk, topics=usual)


class Notification(Owed):
    """An event that a member is to hear of. Those that wait together go in one e-mail."""

    member = models.ForeignKey(Membership, models.CASCADE, related_name="notifications")
    event = models.ForeignKey(Event, models.CASCADE, related_name="+")
    topic = models.CharField(max_length=12, choices=Topic)
    about = models.UUIDField(db_index=True)  # the case or notice
    in_storm = models.BooleanField(default=False)

    class Meta:
        indexes = [models.Index(fields=["state", "member"]), models.Index(fields=["member", "sent_at"])]

    def __str__(self) -> str:
        return f"{self.event} for {self.member}"


class Bookmark(models.Model):
    """How far a utility's feed has been turned into deliveries and notifications."""

    utility = models.OneToOneField(Utility, models.CASCADE, primary_key=True, related_name="+")
    number = models.PositiveBigIntegerField(default=0)

    def __str__(self) -> str:
        return str(self.number)


class Receipt(models.Model):
    """The answer that a request with an `Idempotency-Key` got."""

    api_key = models.ForeignKey(ApiKey, models.CASCADE, related_name="+")
    key = models.CharField(max_length=255)
    fingerprint = models.CharField(max_length=64)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)
    answer = models.JSONField(null=True, encoder=JSONEncoder)  # `status`, `headers` and `data`

    class Meta:
        constraints = [models.UniqueConstraint(fields=["api_key", "key"], name="one_receipt_per_key")]

    def __str__(self) -> str:
        return self.key
