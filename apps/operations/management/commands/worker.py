"""`gridgene worker QUEUE`: a Celery worker with the pool that suits its queue."""

import os
import sys
import threading
from contextlib import nullcontext, suppress
from typing import Any

from celery import current_app
from django.core.management import BaseCommand, CommandParser

from apps.jobs import roster, scheduler
from apps.jobs.kinds import Queue
from apps.jobs.presence import report_presence
from apps.operations.supervisor import end_with_supervisor
from apps.operations.warm_up import rehearse_a_warning, warm_up

POOLS = {
    Queue.LIVE: "threads --concurrency 3",  # They share one cache of matchers.
    Queue.QUICK: "threads --concurrency 16",
    Queue.HEAVY: "solo",
}
# On a shared machine, a burst of deliveries or a compaction gives way to storing and matching readings.
NICENESS = {Queue.LIVE: 0, Queue.QUICK: 5, Queue.HEAVY: 19}


def _give_way(queue: Queue) -> None:
    os.nice(NICENESS[queue])
    if queue == Queue.HEAVY and sys.platform == "linux":
        # Linux counts a core that runs nice work as busy, and queues the web and live work on the others.
        with suppress(OSError):  # Some sandboxes refuse it.
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


class Command(BaseCommand):
    help = "Run jobs from one queue. Add workers to add throughput."
    requires_system_checks = ()

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("queue", type=Queue, choices=list(Queue))
        parser.add_argument("--beat", action="store_true", help="Run the scheduler too.")

    def handle(self, *args: Any, queue: Queue, beat: bool, **options: Any) -> None:
        end_with_supervisor()
        report_presence(queue)
        _give_way(queue)
        if queue == Queue.LIVE:
            rehearse_a_warning()
        warm_up()
        if beat:
            threading.Thread(target=scheduler.run, daemon=True).start()
        with roster.enrolled() if queue == Queue.LIVE else nullcontext() as inbox:
            queues = f"{queue},{inbox}" if inbox else queue
            command = f"--quiet worker --queues {queues} --pool {POOLS[queue]} --without-heartbeat"
            current_app.worker_main(command.split())
