"""`gridgene beat`: the scheduler."""

import signal
from contextlib import suppress
from typing import Any

from django.core.management import BaseCommand

from apps.jobs import scheduler


class Command(BaseCommand):
    help = "Run the scheduler. One is enough, and a second does no harm."
    requires_system_checks = ()

    def handle(self, *args: Any, **options: Any) -> None:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            scheduler.run()
