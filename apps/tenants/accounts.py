"""How django-allauth is fitted to GridGene: nobody signs up who was not invited."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from allauth.account.models import EmailAddress
from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialLogin
from django.contrib.sites.shortcuts import get_current_site
from django.http import HttpRequest
from django.shortcuts import render
from django.urls import Resolver404, resolve

from apps.core import mail
from apps.tenants.models import Invitation, User, time_zones
from apps.tenants.services.invitations import find_invitation, open_invitations


class AccountAdapter(DefaultAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def login(self, request: HttpRequest, user: User) -> None:
        """A first sign-in sets the time zone to the browser's, which `forms.js` leaves in a cookie."""
        zone = request.COOKIES.get("zone")
        if user.last_login is None and zone in dict(time_zones()):
            user.time_zone = zone
            user.save(update_fields=["time_zone"])
        super().login(request, user)

    def send_mail(self, template_prefix: str, email: str, context: dict[str, Any]) -> None:
        """A failure is only logged. Were it shown, it would tell a stranger which addresses have accounts."""
        site = {"request": self.request, "email": email, "current_site": get_current_site(self.request)}
        mail.send(self.render_mail(template_prefix, email, site | context))

    def is_safe_url(self, url: str) -> bool:
        """django-allauth's own fails on an address that cannot be parsed."""
        try:
            return bool(super().is_safe_url(url))
        except ValueError:
            return False


class SingleSignOnAdapter(DefaultSocialAccountAdapter):
    """An address counts only if the provider has verified it. Entra ID never says so, and Okta may not.

    Their users show once which account is theirs: by its invitation's link, or by connecting while signed in.
    After that they are known by the provider's own id for them.
    """

    def is_open_for_signup(self, request: HttpRequest, sociallogin: SocialLogin) -> bool:
        invitation = _invitation_followed(sociallogin)
        if invitation and not User.objects.filter(email=invitation.email).exists():
            sociallogin.user.email = invitation.email
            sociallogin.email_addresses = [EmailAddress(email=invitation.email, primary=True)]
            return True
        verified = {one.email.lower() for one in sociallogin.email_addresses if one.verified}
        email = sociallogin.user.email.lower()
        if email not in verified:
            raise ImmediateHttpResponse(render(request, "account/unverified_sign_on.html"))
        return open_invitations().filter(email=email).exists()


def _invitation_followed(sociallogin: SocialLogin) -> Invitation | None:
    """The one on whose page this sign-on began."""
    try:
        page = resolve(sociallogin.state.get("next") or "/")
    except Resolver404:
        return None
    return find_invitation(page.kwargs["token"]) if page.view_name == "tenants:accept" else None
