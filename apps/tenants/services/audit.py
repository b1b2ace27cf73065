"""The audit log, which other apps' services write in the transaction of each change."""

from apps.core.access import Actor
from apps.tenants.models import AuditEntry


def audit(actor: Actor, action: str, target: object, *, reason: str = "", **details: object) -> None:
    """`action` reads `noun.verb`, such as `grid.created`. `details` are JSON values."""
    AuditEntry.objects.create(
        utility=actor.utility,
        actor=actor.name,
        action=action,
        target=str(target),
        reason=reason,
        details=details,
    )
