"""A new installation's first utility. Only whoever started the server is given the link that creates it."""

from django.db import transaction
from django.urls import reverse
from django.utils.crypto import constant_time_compare, salted_hmac

from apps.tenants.models import User, Utility
from apps.tenants.services.people import create_account, create_utility


def setup_link() -> str | None:
    return None if Utility.objects.exists() else reverse("tenants:setup", args=[_token()])


def opens_setup(token: str) -> bool:
    return constant_time_compare(token, _token()) and not Utility.objects.exists()


@transaction.atomic
def set_up(*, utility: str, email: str, name: str, password: str) -> User:
    admin = create_account(email=email, password=password, name=name)
    create_utility(name=utility, admin=admin)
    return admin


def _token() -> str:
    return salted_hmac("gridgene.setup", "", algorithm="sha256").hexdigest()[:32]
