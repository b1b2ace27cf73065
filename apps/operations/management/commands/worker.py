"""`gridgene worker QUEUE`: a Celery worker with the pool that suits its queue."""

from typing import Any

from celery import current_app
from django.core.management import BaseCommand, CommandParser

from apps.jobs.kinds import Queue
from apps.jobs.presence import report_presence
from apps.operations.supervisor import end_with_supervisor

QUICK_THREADS = 16


class Command(BaseCommand):
    help = "Run jobs from one queue. Add workers to add throughput."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("queue", type=Queue, choices=list(Queue))
        parser.add_argument("--beat", action="store_true", help="Run the scheduler too.")

    def handle(self, *args: Any, queue: Queue, beat: bool, **options: Any) -> None:
        end_with_supervisor()
        report_presence(queue)
        # Matchers are cached in their process, and training takes every core, so those pools are of one.
        pool = f"threads --concurrency {QUICK_THREADS}" if queue == Queue.QUICK else "solo"
        command = f"--quiet worker --queues {queue} --pool {pool} --without-heartbeat" + (
            " --beat" if beat else ""
        )
        current_app.worker_main(command.split())
