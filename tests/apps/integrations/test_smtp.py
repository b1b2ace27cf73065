"""Against a mail server on loopback that demands TLS and a password."""

import socket
from email import message_from_bytes

import environ
import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from apps.integrations.models import Notification, Topic
from apps.integrations.services.audience import subscribe

pytestmark = pytest.mark.django_db(transaction=True)


class Mailbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append(message_from_bytes(envelope.content))
        return "250 OK"


def check_password(server, session, envelope, mechanism, given):
    return AuthResult(success=(given.login, given.password) == (b"gridgene", b"p@ss"), handled=False)


@pytest.fixture
def send_with(server_tls, settings, operator, warn, run_jobs):
    """Raises a warning under an `EMAIL_URL` with this password, and gives what the server has taken."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    mailbox = Mailbox()
    demands = {"require_starttls": True, "auth_required": True, "authenticator": check_password}
    server = Controller(mailbox, "127.0.0.1", port, tls_context=server_tls, ready_timeout=60, **demands)
    server.start()

    def send_with(password):
        url = f"smtp+tls://gridgene:{password}@localhost:{port}"
        for name, value in environ.Env.email_url_config(url).items():
            setattr(settings, name, value)
        subscribe(operator.membership, actor=operator.actor, topics=[Topic.WARNINGS])
        warn()
        run_jobs()
        return mailbox

    yield send_with
    server.stop()


def test_mail_goes_over_tls_with_a_password(send_with, trust):
    trust()
    (message,) = send_with("p%40ss")
    assert (message["To"], message["Subject"]) == ("operator@example.com", "[Feeder 33] Warning: line L9")
    assert Notification.objects.get().state == "sent"


def test_a_wrong_password_is_shown_to_admins(send_with, trust, admin):
    trust()
    assert send_with("wrong") == []
    assert Notification.objects.get().state == "pending"
    assert "SMTPAuthenticationError" in admin.client.get("/admin/").text


def test_a_server_that_is_not_trusted_gets_nothing(send_with):
    assert send_with("p%40ss") == []
    assert "SSLCertVerificationError" in Notification.objects.get().error
