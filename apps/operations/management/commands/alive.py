"""`gridgene alive ROLE`: the health check of a container that serves no pages."""

import socket
from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from apps.jobs.presence import present_roles
from apps.operations.health import ROLES


class Command(BaseCommand):
    help = "Succeed if this host's worker of a queue, or its scheduler, was heard from lately."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("role", choices=list(map(str, ROLES)))

    def handle(self, *args: Any, role: str, **options: Any) -> None:
        if role not in present_roles(socket.gethostname()):
            raise CommandError(f"Nothing has been heard from '{role}' lately.")
