"""API keys: issued once, stored as digests."""

import hashlib
import secrets
from collections.abc import Iterable
from datetime import datetime

from django.db import transaction
from django.utils import timezone

from apps.tenants.access import Actor, Permission
from apps.tenants.models import ApiKey
from apps.tenants.services.audit import audit
from apps.tenants.services.rows import save


@transaction.atomic
def issue_key(
    *,
    actor: Actor,
    name: str,
    permissions: Iterable[Permission],
    every_grid: bool,
    expires_at: datetime | None = None,
) -> tuple[ApiKey, str]:
    """The key and its secret, which cannot be read again."""
    secret = f"gg_{secrets.token_urlsafe(32)}"
    key = save(
        ApiKey(utility=actor.utility, prefix=secret[:9], digest=_digest(secret)),
        name=name,
        permissions=sorted(permissions),
        every_grid=every_grid,
        expires_at=expires_at,
    )
    audit(actor, "api_key.issued", key, permissions=key.permissions)
    return key, secret


def find_key(secret: str) -> ApiKey | None:
    """The key with this secret, unless it has expired or been revoked."""
    try:
        key = ApiKey.objects.select_related("utility").get(digest=_digest(secret))
    except ApiKey.DoesNotExist:
        return None
    return None if key.revoked_at or (key.expires_at and key.expires_at <= timezone.now()) else key


def _digest(secret: str) -> str:
    # 256 random bits cannot be guessed, so a slow hash would only slow each request.
    return hashlib.sha256(secret.encode()).hexdigest()
