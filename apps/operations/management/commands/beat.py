"""`gridgene beat`: the scheduler, which sets off the sweeper."""

from typing import Any

from celery import current_app
from django.core.management import BaseCommand


class Command(BaseCommand):
    help = "Run the scheduler. One is enough, and a second does no harm."
    requires_system_checks = ()

    def handle(self, *args: Any, **options: Any) -> None:
        current_app.start(["--quiet", "beat"])
