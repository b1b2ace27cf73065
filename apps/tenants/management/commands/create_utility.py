"""`gridgene create_utility`: a utility and its first admin."""

from typing import Any

from django.core.management import BaseCommand, CommandParser
from django.db import transaction

from apps.core.access import Permission
from apps.tenants.services.keys import issue_key
from apps.tenants.services.people import account_for, create_utility


class Command(BaseCommand):
    help = "Create a utility and its first admin, and print the generated password."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--admin", required=True, metavar="EMAIL")
        parser.add_argument("--api-key", action="store_true", help="Also issue a key with every permission.")

    @transaction.atomic
    def handle(self, *args: Any, name: str, admin: str, api_key: bool, **options: Any) -> None:
        user, password = account_for(admin)
        membership = create_utility(name=name, admin=user)
        self.stdout.write(f"Sign in ({name}): {membership.user.email} {password or '(password unchanged)'}")
        if api_key:
            _, secret = issue_key(
                actor=membership.actor, name="First key", permissions=Permission, every_grid=True
            )
            self.stdout.write(f"API key ({name}): {secret}")
