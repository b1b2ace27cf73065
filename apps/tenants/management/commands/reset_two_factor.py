"""`gridgene reset_two_factor`: the way back for someone who has lost their phone and their recovery codes."""

from typing import Any

from django.core.management import BaseCommand, CommandParser

from apps.tenants.models import User
from apps.tenants.services.credentials import reset_two_factor_by_command
from gridgene.errors import InputError


class Command(BaseCommand):
    help = "Turn off an account's two-factor authentication, so that its password alone signs in."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email")

    def handle(self, *args: Any, email: str, **options: Any) -> None:
        user = User.objects.filter(email=email.lower()).first()
        if user is None:
            raise InputError(f"no account has the address {email}")
        reset_two_factor_by_command(user)
        self.stdout.write(f"{user.email} can sign in with their password, and set up an authenticator again.")
