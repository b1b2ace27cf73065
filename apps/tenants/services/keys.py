"""API keys: issued once, stored as digests."""

import hashlib
import secrets
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from django.db import transaction
from django.utils import timezone

from apps.core.access import UTILITY_WIDE, Actor, Permission
from apps.core.rows import save
from apps.tenants.models import ApiKey
from apps.tenants.services.audit import audit
from gridgene.errors import InputError


@transaction.atomic
def issue_key(
    *,
    actor: Actor,
    name: str,
    permissions: Iterable[Permission],
    every_grid: bool,
    grids: Sequence[Any] = (),
    expires_at: datetime | None = None,
) -> tuple[ApiKey, str]:
    """The key and its secret, which cannot be read again."""
    granted = sorted(set(permissions))
    if UTILITY_WIDE.intersection(granted) and not every_grid:
        raise InputError(
            "A key that administers or audits reaches every grid, so it must be given them all.",
            field="every_grid",
        )
    if not actor.permissions.issuperset(granted):
        raise InputError("A key cannot issue one that may do more than itself.", field="permissions")
    if every_grid and grids:
        raise InputError("Choose either every grid or some.", field="grids")
    if expires_at and expires_at <= timezone.now():
        raise InputError("Must be in the future.", field="expires_at")
    for expired in actor.utility.api_keys.filter(name=name, expires_at__lte=timezone.now()):
        revoke_key(expired, actor=actor, reason="It had expired, and a new key has its name")
    secret = f"gg_{secrets.token_urlsafe(32)}"
    key = ApiKey(utility=actor.utility, prefix=secret[:9], digest=_digest(secret), issued_by=actor.person)
    save(key, name=name, permissions=granted, every_grid=every_grid, expires_at=expires_at)
    key.grids.set(grids)
    audit(
        actor,
        "api_key.issued",
        key,
        permissions=granted,
        grids="all" if every_grid else list(map(str, grids)),
    )
    return key, secret


@transaction.atomic
def revoke_key(key: ApiKey, *, actor: Actor, reason: str = "") -> None:
    if ApiKey.objects.filter(pk=key.pk, revoked_at=None).update(revoked_at=timezone.now()):
        audit(actor, "api_key.revoked", key, reason=reason)


def find_key(secret: str) -> ApiKey | None:
    """The key with this secret, unless it has expired or been revoked."""
    keys = ApiKey.objects.select_related("utility").filter(digest=_digest(secret))
    return next((key for key in keys if key.state == "active"), None)


def _digest(secret: str) -> str:
    # 256 random bits cannot be guessed, so a slow hash would only slow each request.
    return hashlib.sha256(secret.encode()).hexdigest()
