"""`gridgene create_utility`: a utility and its first admin."""

from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser
from django.db import transaction

from apps.tenants.access import Permission, Role
from apps.tenants.services.keys import issue_key
from apps.tenants.services.people import add_member, create_utility
from gridgene.errors import InputError


class Command(BaseCommand):
    help = "Create a utility and its first admin, and print the generated password."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--admin", required=True, metavar="EMAIL")
        parser.add_argument("--api-key", action="store_true", help="Also issue a key with every permission.")

    @transaction.atomic
    def handle(self, *args: Any, name: str, admin: str, api_key: bool, **options: Any) -> None:
        try:
            membership, password = add_member(utility=create_utility(name=name), email=admin, role=Role.ADMIN)
        except InputError as error:
            raise CommandError(error) from error
        self.stdout.write(f"Sign in ({name}): {membership.user.email} {password or '(password unchanged)'}")
        if api_key:
            _, secret = issue_key(
                actor=membership.actor, name="First key", permissions=Permission, every_grid=True
            )
            self.stdout.write(f"API key ({name}): {secret}")
