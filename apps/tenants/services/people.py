"""Utilities and their members."""

import secrets

from django.db import transaction

from apps.tenants.access import Role
from apps.tenants.models import Membership, User, Utility
from apps.tenants.services.rows import save


def create_utility(*, name: str) -> Utility:
    return save(Utility(), name=name)


@transaction.atomic
def add_member(*, utility: Utility, email: str, role: Role) -> tuple[Membership, str | None]:
    """The membership and, for a person who had no account, the password generated for them."""
    password = None
    user = User.objects.filter(email=email.lower()).first()
    if user is None:
        password = secrets.token_urlsafe(12)
        user = User()
        user.set_password(password)
        save(user, email=email.lower())
    return save(Membership(), utility=utility, user=user, role=role), password
