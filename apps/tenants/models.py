"""Utilities, people, teams, API keys and the audit log."""

import json
import uuid
from functools import cache
from typing import Any, ClassVar, NoReturn
from zoneinfo import available_timezones

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone

from apps.core.access import PART_OF_ADMINISTERING, ROLE_PERMISSIONS, UTILITY_WIDE, Actor, Permission, Role
from apps.core.errors import Conflict
from apps.core.lengths import LengthUnits
from apps.core.scoping import Scoped
from apps.tenants.validators import validate_coordinate_system, validate_tile_url
from apps.tenants.wording import in_words

UNCHANGEABLE = "The audit log cannot be changed."
UTILITY_FIELDS = [
    "name", "budget_per_week", "retrain_after_days", "publishes_retraining", "requires_approval",
]  # fmt: skip


@cache
def time_zones() -> list[tuple[str, str]]:
    return [(name, name) for name in sorted(available_timezones() - {"localtime", "Factory"})]


class User(AbstractBaseUser):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    email = models.EmailField(unique=True)
    name = models.CharField(max_length=100, blank=True)
    time_zone = models.CharField(max_length=64, choices=time_zones, default="UTC")
    is_active = models.BooleanField(default=True)

    USERNAME_FIELD = EMAIL_FIELD = "email"
    objects: ClassVar[BaseUserManager[Any]] = BaseUserManager()

    def __str__(self) -> str:
        return self.name or self.email


class Utility(Scoped):
    name = models.CharField(max_length=100)
    requires_approval = models.BooleanField("a second curator approves each gene table", default=False)
    length_units = models.CharField(max_length=10, choices=LengthUnits, default=LengthUnits.METRIC)
    coordinate_system = models.CharField(
        max_length=20,
        blank=True,
        validators=[validate_coordinate_system],
        help_text="Of the bus coordinates in your models, as an EPSG code: EPSG:4326 for longitude and "
        "latitude, or such as EPSG:2264 for a State Plane zone. A grid may have its own.",
    )
    tile_url = models.CharField(
        "tile server",
        max_length=500,
        blank=True,
        validators=[validate_tile_url],
        help_text="Such as https://tiles.example.com/{z}/{x}/{y}.png. Browsers fetch a street map from it, "
        "so it learns which places are looked at. Left empty, feeders are drawn on a plain background.",
    )
    tile_credit = models.CharField(
        "credit for the tiles", max_length=200, blank=True, help_text="As their licence asks."
    )
    budget_per_week = models.FloatField(
        "false warnings a week, for all grids together",
        default=20,
        null=True,
        blank=True,
        validators=[MinValueValidator(0.01), MaxValueValidator(1e6)],
        help_text="The grids share it equally, and none gets more than its own budget. "
        "Left empty, each has its own.",
    )
    retrain_after_days = models.PositiveIntegerField(
        "days between routine retrainings",
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(3660)],
        help_text="A grid is retrained once it has so many days of readings that its model has not seen. "
        "Left empty, none is.",
    )
    publishes_retraining = models.BooleanField(
        "routine retraining publishes itself when its evidence is no worse",
        default=False,
        help_text="It then needs no approval. Any other draft waits for a curator.",
    )

    class Meta:
        verbose_name_plural = "utilities"
        constraints = [
            models.UniqueConstraint(
                Lower("name"), name="utility_name_unique", violation_error_message="A utility has this name."
            )
        ]

    def __str__(self) -> str:
        return self.name

    @classmethod
    def scope(cls, actor: Actor) -> models.Q:
        return models.Q(pk=actor.utility.pk)


class Membership(Scoped):
    belongs_to = "utility"

    utility = models.ForeignKey(Utility, models.CASCADE, related_name="memberships")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["utility", "user"], name="one_membership_per_utility")]

    def __str__(self) -> str:
        return str(self.user)

    @property
    def sees_every_grid(self) -> bool:
        return bool(ROLE_PERMISSIONS[Role(self.role)] & UTILITY_WIDE)

    @property
    def issued_keys(self) -> "models.QuerySet[ApiKey]":
        """Those that are not revoked."""
        return self.utility.api_keys.filter(issued_by=self.user.email, revoked_at=None)

    @property
    def name_and_address(self) -> str:
        """For a choice among people, since two may share a name."""
        return f"{self.user.name} ({self.user.email})" if self.user.name else self.user.email

    @property
    def actor(self) -> Actor:
        permissions = ROLE_PERMISSIONS[Role(self.role)]
        return Actor(self.utility, self.user.email, permissions, self.sees_every_grid, membership=self)


class Team(Scoped):
    """Members other than admins and auditors see the grids that their teams are granted."""

    belongs_to = "utility"

    utility = models.ForeignKey(Utility, models.CASCADE, related_name="teams")
    name = models.CharField(max_length=100)
    members = models.ManyToManyField(Membership, related_name="teams", blank=True)

    class Meta:
        ordering = ["name"]
        constraints = [
            models.UniqueConstraint(
                "utility",
                Lower("name"),
                name="team_name_unique",
                violation_error_message="A team has this name.",
            )
        ]

    def __str__(self) -> str:
        return self.name


class ApiKey(Scoped):
    """Only the secret's digest is kept. Unless `every_grid`, the key sees the grids that it is granted."""

    belongs_to = "utility"

    utility = models.ForeignKey(Utility, models.CASCADE, related_name="api_keys")
    name = models.CharField(max_length=100)
    prefix = models.CharField(max_length=12)
    digest = models.CharField(max_length=64, unique=True)
    permissions = models.JSONField()
    every_grid = models.BooleanField(default=False)
    issued_by = models.CharField(max_length=254, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True, blank=True)
    revoked_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        verbose_name = "API key"
        constraints = [
            # The audit log and jobs know a key by its name.
            models.UniqueConstraint(
                fields=["utility", "name"],
                condition=models.Q(revoked_at=None),
                name="key_name_unique",
                violation_error_message="A key that is not revoked has this name.",
            )
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def actor(self) -> Actor:
        permissions = frozenset(map(Permission, self.permissions))
        if Permission.ADMINISTER in permissions:
            permissions |= PART_OF_ADMINISTERING
        return Actor(self.utility, f"API key {self.name}", permissions, self.every_grid, key=self)

    @property
    def state(self) -> str:
        is_expired = self.expires_at and self.expires_at <= timezone.now()
        return "revoked" if self.revoked_at else "expired" if is_expired else "active"


class Invitation(Scoped):
    """Until it is accepted or withdrawn. Its link is signed, and is not stored."""

    belongs_to = "utility"

    utility = models.ForeignKey(Utility, models.CASCADE, related_name="invitations")
    email = models.EmailField("e-mail")
    role = models.CharField(max_length=10, choices=Role, default=Role.OPERATOR)
    teams = models.ManyToManyField(Team, related_name="+", blank=True)
    invited_by = models.CharField(max_length=254)
    expires_at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["utility", "email"], name="one_invitation_per_address")
        ]

    def __str__(self) -> str:
        return self.email


class AppendOnly(models.QuerySet["AuditEntry"]):
    def update(self, **values: Any) -> NoReturn:
        raise Conflict(UNCHANGEABLE)

    def delete(self) -> NoReturn:
        raise Conflict(UNCHANGEABLE)


class AuditEntry(Scoped):
    """Who did what, when and why. It holds names, not references, so that it outlives them."""

    belongs_to = "utility"

    utility = models.ForeignKey(Utility, models.CASCADE, related_name="audit_entries")
    created_at = models.DateTimeField(auto_now_add=True)
    actor = models.CharField(max_length=254)
    action = models.CharField(max_length=60)
    target = models.TextField()
    reason = models.TextField(blank=True)
    details = models.JSONField(default=dict)

    objects = AppendOnly.as_manager()

    class Meta:
        verbose_name_plural = "audit entries"
        indexes = [models.Index(fields=["utility", "-created_at"])]

    def __str__(self) -> str:
        return f"{self.actor} {self.action} {self.target}"

    def save(self, *args: Any, **options: Any) -> None:
        options["force_insert"] = True
        super().save(*args, **options)

    @property
    def details_text(self) -> str:
        return json.dumps(self.details, ensure_ascii=False) if self.details else ""

    @property
    def details_in_words(self) -> str:
        return in_words(self.details)

    def delete(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise Conflict(UNCHANGEABLE)
