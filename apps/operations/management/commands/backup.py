"""`gridgene backup FILE`."""

import tempfile
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandParser

from apps.operations.backup import back_up


class Command(BaseCommand):
    help = "Write the database and the uploads to one zip. The installation may keep running."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, *args: Any, file: Path, **options: Any) -> None:
        # Readable by its owner alone, and in place only when whole, so a failure leaves the last backup be.
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            draft = Path(folder, file.name)
            draft.touch(mode=0o600)
            with draft.open("wb") as output:
                back_up(output)
            draft.replace(file)
        self.stdout.write(f"Backed up to {file}")
