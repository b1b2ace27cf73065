"""Utilities and their members."""

import secrets
from collections.abc import Iterable, Sequence
from typing import Any

from django.db import transaction
from django.dispatch import Signal

from apps.core.access import UTILITY_WIDE, Actor, Role
from apps.core.errors import Conflict
from apps.core.rows import save
from apps.tenants.models import ApiKey, Membership, Team, User, Utility
from apps.tenants.services.audit import audit
from apps.tenants.services.keys import revoke_key

# Sent with `member`, `actor` and `reason` when what someone set up as an admin must stop serving them.
trust_withdrawn = Signal()


@transaction.atomic
def create_utility(*, name: str, admin: User) -> Membership:
    membership = save(Membership(), utility=save(Utility(), name=name), user=admin, role=Role.ADMIN)
    audit(membership.actor, "utility.created", name)
    return membership


@transaction.atomic
def update_utility(*, actor: Actor, **values: Any) -> Utility:
    audit(actor, "utility.changed", actor.utility, changes=values)
    return save(Utility.objects.get(pk=actor.utility.pk), **values)


def create_account(*, email: str, password: str, name: str = "") -> User:
    user = User()
    user.set_password(password)
    return save(user, email=email.lower(), name=name)


def account_for(email: str) -> tuple[User, str | None]:
    """The address's account and, if it had none, the password generated for it."""
    if user := User.objects.filter(email=email.lower()).first():
        return user, None
    password = secrets.token_urlsafe(12)
    return create_account(email=email, password=password), password


@transaction.atomic
def update_member(
    member: Membership, *, actor: Actor, role: str = "", teams: Sequence[Team] | None = None, reason: str = ""
) -> None:
    if role and role != Role.ADMIN:
        _step_down(member)
        if member.role == Role.ADMIN:
            # They have seen these keys, with which they could go on as before.
            keys = [key for key in member.issued_keys if UTILITY_WIDE.intersection(key.permissions)]
            _withdraw_trust(member, keys, actor, f"{member.user.email} is no longer an admin")
    save(member, role=role or member.role)
    if teams is not None:
        member.teams.set(teams)
    audit(
        actor,
        "member.changed",
        member.user.email,
        reason=reason,
        role=member.role,
        teams=_names(member.teams.all()),
    )


@transaction.atomic
def remove_member(member: Membership, *, actor: Actor, keep_keys: bool = False, reason: str = "") -> None:
    """Unless `keep_keys`, the keys that they issued are revoked and their webhooks are paused."""
    _step_down(member)
    if not keep_keys:
        _withdraw_trust(member, member.issued_keys, actor, f"{member.user.email} was removed")
    audit(actor, "member.removed", member.user.email, reason=reason)
    member.delete()


@transaction.atomic
def save_team(
    team: Team | None,
    *,
    actor: Actor,
    members: Sequence[Membership] | None = None,
    grids: Sequence[Any] | None = None,
    **values: Any,
) -> Team:
    """With no `team`, a new one."""
    action = "team.changed" if team else "team.created"
    team = save(team or Team(utility=actor.utility), **values)
    if members is not None:
        team.members.set(members)
    if grids is not None:
        team.grids.set(grids)
    audit(
        actor,
        action,
        team,
        members=_names(team.members.values_list("user__email", flat=True)),
        grids=_names(team.grids.all()),
    )
    return team


@transaction.atomic
def delete_team(team: Team, *, actor: Actor) -> None:
    audit(actor, "team.deleted", team)
    team.delete()


def _step_down(member: Membership) -> None:
    """A utility keeps an admin. One who steps down has seen their invitations' links, so those end."""
    Utility.objects.select_for_update(no_key=True).get(pk=member.utility_id)
    if list(member.utility.memberships.filter(role=Role.ADMIN)) == [member]:
        raise Conflict("A utility needs an admin. Make someone else one first.")
    member.utility.invitations.filter(invited_by=member.user.email).delete()


def _withdraw_trust(member: Membership, keys: Iterable[ApiKey], actor: Actor, reason: str) -> None:
    for key in keys:
        revoke_key(key, actor=actor, reason=reason)
    trust_withdrawn.send(Membership, member=member, actor=actor, reason=reason)


def _names(rows: Iterable[object]) -> list[str]:
    return sorted(map(str, rows))
