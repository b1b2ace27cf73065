"""Whether e-mail leaves this installation, and sending that says when it did not."""

import logging

from django.conf import settings
from django.core.mail import EmailMessage

NO_SERVER = "This installation has no mail server."
_LOCAL_BACKENDS = ("filebased", "console", "dummy")

logger = logging.getLogger(__name__)


def is_set_up() -> bool:
    """Without `EMAIL_URL`, e-mails are only written to a folder."""
    return not any(f".{name}." in settings.EMAIL_BACKEND for name in _LOCAL_BACKENDS)


def send(message: EmailMessage) -> str:
    """Why no mail server has taken the message, or "" if one has."""
    try:
        message.send()
    except (OSError, ValueError) as error:  # SMTP's errors, and an address that it cannot carry
        logger.warning("An e-mail could not be sent: %s", error)
        return f"The mail server did not take it ({type(error).__name__})."
    return "" if is_set_up() else NO_SERVER
