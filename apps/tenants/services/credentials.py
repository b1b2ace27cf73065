"""Passwords, second factors and single sign-on: their changes in the audit log, and the way back in."""

from typing import Any

from allauth.account import signals as account
from allauth.mfa import signals as mfa
from allauth.mfa.models import Authenticator
from allauth.socialaccount import signals as social
from allauth.socialaccount.models import SocialAccount, SocialLogin
from django.db import transaction
from django.dispatch import receiver

from apps.core.access import Actor
from apps.core.errors import Conflict
from apps.tenants.models import Membership, User
from apps.tenants.services.audit import audit, audit_account


def has_two_factor(user: User) -> bool:
    return bool(Authenticator.objects.filter(user=user).exists())


@transaction.atomic
def reset_two_factor(member: Membership, *, actor: Actor, reason: str = "") -> None:
    """An account that opens another utility too is not this utility's to weaken."""
    if member.user.memberships.exclude(pk=member.pk).exists():
        raise Conflict(
            "This account is not yours alone to reset. Whoever runs the installation can, "
            "with `gridgene reset_two_factor`."
        )
    _remove_second_factors(member.user)
    audit(actor, "account.two_factor_reset", member.user.email, reason=reason)


@transaction.atomic
def reset_two_factor_by_command(user: User) -> None:
    _remove_second_factors(user)
    audit_account(user, "account.two_factor_reset", by="the command line")


def _remove_second_factors(user: User) -> None:
    if not has_two_factor(user):
        raise Conflict(f"{user.email} does not use two-factor authentication.")
    Authenticator.objects.filter(user=user).delete()


@receiver([account.password_set, account.password_changed])
def _password_changed(user: User, **details: Any) -> None:
    audit_account(user, "account.password_changed")


@receiver(account.password_reset)
def _password_reset(user: User, **details: Any) -> None:
    """The address's owner takes the account over from whoever held it, by whatever way."""
    SocialAccount.objects.filter(user=user).delete()
    audit_account(user, "account.password_reset")


@receiver(mfa.authenticator_added)
def _second_factor_added(user: User, authenticator: Authenticator, **details: Any) -> None:
    audit_account(user, "account.two_factor_added", method=authenticator.type)


@receiver(mfa.authenticator_removed)
def _second_factor_removed(user: User, authenticator: Authenticator, **details: Any) -> None:
    audit_account(user, "account.two_factor_removed", method=authenticator.type)


@receiver(mfa.authenticator_reset)
def _recovery_codes_replaced(user: User, **details: Any) -> None:
    audit_account(user, "account.recovery_codes_replaced")


@receiver(social.social_account_added)
def _sign_on_connected(sociallogin: SocialLogin, **details: Any) -> None:
    """An account has one identity at the provider, so an earlier one stops working."""
    SocialAccount.objects.filter(user=sociallogin.user).exclude(pk=sociallogin.account.pk).delete()
    audit_account(sociallogin.user, "account.single_sign_on_connected")


@receiver(social.social_account_removed)
def _sign_on_removed(socialaccount: SocialAccount, **details: Any) -> None:
    audit_account(socialaccount.user, "account.single_sign_on_removed")
