"""How django-allauth is fitted to GridGene: nobody signs up who was not invited."""

from allauth.account.adapter import DefaultAccountAdapter
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialLogin
from django.http import HttpRequest

from apps.tenants.models import User, time_zones
from apps.tenants.services.invitations import open_invitations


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

    def is_safe_url(self, url: str) -> bool:
        """django-allauth's own fails on an address that cannot be parsed."""
        try:
            return bool(super().is_safe_url(url))
        except ValueError:
            return False


class SingleSignOnAdapter(DefaultSocialAccountAdapter):
    def is_open_for_signup(self, request: HttpRequest, sociallogin: SocialLogin) -> bool:
        email = sociallogin.user.email.lower()
        is_vouched_for = any(
            one.verified and one.email.lower() == email for one in sociallogin.email_addresses
        )
        return is_vouched_for and open_invitations().filter(email=email).exists()
