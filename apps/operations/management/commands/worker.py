"""`gridgene worker QUEUE`: a Celery worker with the pool that suits its queue."""

import os
from typing import Any

from celery import current_app
from django.core.management import BaseCommand, CommandParser

from apps.jobs.kinds import Queue
from apps.jobs.presence import report_presence
from apps.operations.supervisor import end_with_supervisor
from apps.operations.warm_up import warm_up

POOLS = {
    Queue.LIVE: "threads --concurrency 3",  # They share one cache of matchers.
    Queue.QUICK: "threads --concurrency 16",
    Queue.HEAVY: "solo",
}
HEAVY_NICENESS = 19


class Command(BaseCommand):
    help = "Run jobs from one queue. Add workers to add throughput."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("queue", type=Queue, choices=list(Queue))
        parser.add_argument("--beat", action="store_true", help="Run the scheduler too.")

    def handle(self, *args: Any, queue: Queue, beat: bool, **options: Any) -> None:
        end_with_supervisor()
        report_presence(queue)
        if queue == Queue.HEAVY:
            os.nice(HEAVY_NICENESS)
        command = f"--quiet worker --queues {queue} --pool {POOLS[queue]} --without-heartbeat" + (
            " --beat" if beat else ""
        )
        warm_up()
        current_app.worker_main(command.split())
