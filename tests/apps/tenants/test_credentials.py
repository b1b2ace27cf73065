"""Passwords, second factors and keys that have been lost, changed or outlived."""

import smtplib
import time
from base64 import b32decode
from datetime import timedelta

import pytest
from allauth.mfa.models import Authenticator
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.core.mail.backends.locmem import EmailBackend
from django.core.management import call_command
from django.utils import timezone

from apps.tenants.models import AuditEntry, Membership
from apps.tenants.services.keys import issue_key

PASSWORD = "a long enough phrase"


def actions(utility):
    entries = AuditEntry.objects.filter(utility=utility, action__startswith="account.")
    return list(entries.order_by("created_at").values_list("actor", "action"))


@pytest.fixture
def second_factor(operator):
    return Authenticator.objects.create(user=operator.user, type="totp", data={})


@pytest.mark.django_db(transaction=True)
def test_changes_of_a_password_and_a_second_factor_are_audited(operator, client):
    operator.user.set_password(PASSWORD)
    operator.user.save()
    client.post("/accounts/login/", {"login": operator.user.email, "password": PASSWORD})
    client.post("/accounts/reauthenticate/", {"password": PASSWORD})
    secret = client.get("/accounts/2fa/totp/activate/").context["form"].secret
    phone = TOTP(b32decode(secret), 6, SHA1(), 30)
    client.post("/accounts/2fa/totp/activate/", {"code": phone.generate(time.time()).decode()})
    client.post("/accounts/2fa/totp/deactivate/")
    new = dict.fromkeys(["password1", "password2"], PASSWORD + "!")
    client.post("/accounts/password/change/", {"oldpassword": PASSWORD, **new})
    assert set(actions(operator.actor.utility)) == {
        ("operator@example.com", f"account.{action}")
        for action in ("password_changed", "two_factor_added", "two_factor_removed")
    }


def test_a_refusing_mail_server_does_not_show_who_has_an_account(operator, client, monkeypatch):
    refused = []

    def refuse(backend, messages):
        refused.extend(message.to for message in messages)
        raise smtplib.SMTPSenderRefused(550, b"No", "gridgene@localhost")

    monkeypatch.setattr(EmailBackend, "send_messages", refuse)
    for email in operator.user.email, "nobody@example.com":
        assert (
            client.post("/accounts/password/reset/", {"email": email}).url == "/accounts/password/reset/done/"
        )
    assert refused == [[operator.user.email]]


def test_an_admin_turns_off_a_lost_second_factor(admin, operator, second_factor):
    admin.client.post(f"/admin/members/{operator.membership.pk}/two-factor/", {"reason": "Lost phone"})
    assert not Authenticator.objects.exists()
    assert actions(admin.actor.utility) == [("admin@example.com", "account.two_factor_reset")]


def test_an_account_of_two_utilities_is_reset_only_by_command(admin, operator, outsider, second_factor):
    Membership.objects.create(utility=outsider.actor.utility, user=operator.user, role="viewer")
    assert admin.api.post(f"/api/v1/members/{operator.membership.pk}/reset-two-factor/").status_code == 409
    assert Authenticator.objects.exists()
    call_command("reset_two_factor", "Operator@example.com")
    assert not Authenticator.objects.exists()
    assert actions(outsider.actor.utility) == [("the command line", "account.two_factor_reset")]


def test_an_expired_key_can_be_revoked_and_gives_up_its_name(admin):
    values = {"actor": admin.actor, "name": "SCADA", "permissions": ["view"], "every_grid": True}
    old, _ = issue_key(**values)
    old.expires_at = timezone.now() - timedelta(days=1)
    old.save()
    assert f"/admin/keys/{old.pk}/revoke/" in admin.client.get("/admin/keys/").text
    new, _ = issue_key(**values)
    old.refresh_from_db()
    assert (old.state, new.state) == ("revoked", "active")


def test_a_key_that_administers_keeps_the_register_and_reads_the_log(admin):
    key, _ = issue_key(actor=admin.actor, name="Admin", permissions=["administer"], every_grid=True)
    assert key.actor.permissions == {"administer", "assets", "audit"}
