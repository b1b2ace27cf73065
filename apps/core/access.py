"""Who is acting, and what they may do."""

from dataclasses import dataclass
from typing import Any

from django.db import models


class Permission(models.TextChoices):
    VIEW = "view", "View grids, warnings and diagnoses"
    INGEST = "ingest", "Send readings and recordings"
    OPERATE = "operate", "Handle warnings and diagnoses, log faults, set switches"
    CURATE = "curate", "Import files, train, and edit and publish gene tables"
    ASSETS = "assets", "Keep the asset register"
    AUDIT = "audit", "Read the audit log"
    ADMINISTER = "administer", "Manage grids, assets, people, keys and webhooks"


class Role(models.TextChoices):
    VIEWER = "viewer"
    PLANNER = "planner"
    AUDITOR = "auditor"
    OPERATOR = "operator"
    CURATOR = "curator"
    ADMIN = "admin"


ROLE_PERMISSIONS = {
    Role.VIEWER: frozenset({Permission.VIEW}),
    Role.PLANNER: frozenset({Permission.VIEW, Permission.ASSETS}),
    Role.AUDITOR: frozenset({Permission.VIEW, Permission.AUDIT}),
    Role.OPERATOR: frozenset({Permission.VIEW, Permission.INGEST, Permission.OPERATE}),
    Role.CURATOR: frozenset({Permission.VIEW, Permission.INGEST, Permission.OPERATE, Permission.CURATE}),
    Role.ADMIN: frozenset(Permission),
}
PART_OF_ADMINISTERING = frozenset({Permission.ASSETS, Permission.AUDIT})
# These reach what concerns any grid, so whoever has one sees every grid.
UTILITY_WIDE = frozenset({Permission.AUDIT, Permission.ADMINISTER})
OPERATING_ROLES = [role for role in Role if Permission.OPERATE in ROLE_PERMISSIONS[role]]


@dataclass(frozen=True)
class Actor:
    """A member or an API key, acting within one utility. The rows are those of `apps.tenants`."""

    utility: Any
    name: str
    permissions: frozenset[Permission]
    sees_every_grid: bool
    membership: Any = None
    key: Any = None

    def __post_init__(self) -> None:
        assert (self.membership is None) != (self.key is None)

    @property
    def person(self) -> str:
        """The address of whoever answers for this actor: the member, or the one who issued the key."""
        return self.key.issued_by if self.key else self.name

    @property
    def may(self) -> dict[str, bool]:
        """For templates: `{% if actor.may.curate %}`."""
        return {permission.value: permission in self.permissions for permission in Permission}
