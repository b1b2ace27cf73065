"""`gridgene restore FILE`."""

from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandParser

from apps.operations.backup import restore


class Command(BaseCommand):
    help = "Load a backup into an empty database, of either kind."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        restore(file)
        self.stdout.write(f"Restored {file}")
