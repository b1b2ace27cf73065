"""Against a small OpenID Connect provider on the loopback address."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from apps.tenants.models import User
from apps.tenants.services.invitations import invite


@pytest.fixture
def sign_on(settings, client, utility):
    claims = {}

    class Provider(BaseHTTPRequestHandler):
        def do_GET(self):
            endpoints = {
                f"{name}_endpoint": f"{url}/{name}" for name in ("authorization", "token", "userinfo")
            }
            answers = {"/token": {"access_token": "token"}, "/userinfo": claims}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answers.get(self.path, endpoints | {"issuer": url})).encode())

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.do_GET()

    server = HTTPServer(("127.0.0.1", 0), Provider)
    url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.02]).start()
    app = {
        "provider_id": "sso",
        "name": "Directory",
        "client_id": "a",
        "secret": "b",
        "settings": {"server_url": url},
    }
    settings.SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [app]}}

    def sign_on_as(email, verified=True, subject=None, **query):
        """With `verified=None` the claim is left out, as Entra ID does."""
        claims.clear()
        claims.update(sub=subject or email, email=email)
        claims.update({} if verified is None else {"email_verified": verified})
        begun = client.post("/accounts/oidc/sso/login/", query_params=query)
        state = parse_qs(urlsplit(begun.url).query)["state"][0]
        client.get("/accounts/oidc/sso/login/callback/", {"code": "code", "state": state})
        return User.objects.filter(pk=client.session.get("_auth_user_id")).first()

    yield sign_on_as
    server.shutdown()
    server.server_close()


def test_a_member_signs_on_with_a_verified_address_only(sign_on, operator, client):
    assert "Continue with Directory" in client.get("/accounts/login/").text
    assert sign_on(operator.user.email, verified=False) is None
    assert sign_on(operator.user.email) == operator.user


def test_only_an_invited_address_gets_an_account(sign_on, admin, client):
    assert sign_on("new@example.com") is None
    link = admin.api.post("/api/v1/invitations/", {"email": "new@example.com"}).json()["link"]
    user = sign_on("new@example.com")
    client.post(link)
    assert user.memberships.get().utility == admin.actor.utility


def test_an_unverified_address_joins_through_its_invitations_link(sign_on, admin, client):
    link = urlsplit(invite(actor=admin.actor, email="new@example.com").link).path
    assert sign_on("new@example.com", verified=None) is None
    user = sign_on("n.ew@directory.example.com", verified=None, subject="7", next=link)
    client.post(link)
    assert (user.email, user.memberships.get().utility) == ("new@example.com", admin.actor.utility)
    client.logout()
    assert sign_on("n.ew@directory.example.com", verified=None, subject="7") == user


def test_an_unverified_address_opens_an_account_only_once_its_owner_has_connected_it(
    sign_on, operator, outsider, client
):
    email = operator.user.email
    link = urlsplit(invite(actor=outsider.actor, email=email).link).path
    assert sign_on(email, verified=None) is None
    assert sign_on(email, verified=None, next=link) is None
    client.force_login(operator.user)
    assert "Connect Directory" in client.get("/profile/").text
    sign_on(email, verified=None, process="connect")
    client.logout()
    assert sign_on(email, verified=None, subject="someone else") is None
    assert sign_on(email, verified=None) == operator.user
