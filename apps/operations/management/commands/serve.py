"""`gridgene serve`: a whole installation from one command."""

import time
from typing import Any

from django.core.management import BaseCommand, CommandParser, call_command

from apps.operations.processes import running


class Command(BaseCommand):
    help = "Migrate the database, then run the web server, workers and scheduler together."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)

    def handle(self, *args: Any, host: str, port: int, **options: Any) -> None:
        call_command("migrate", verbosity=0)
        with running(host, port) as supervisor:
            self.stdout.write(f"GridGene is at http://{host}:{port}/")
            self.stdout.flush()
            while True:
                time.sleep(1)
                supervisor.revive()
