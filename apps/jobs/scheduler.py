"""The scheduler: it sweeps every second, and starts the recurring jobs.

It counts rounds instead of reading the clock, so a step of the clock cannot stop it.
"""

import logging
import time
from contextlib import suppress
from itertools import count

from django.db import Error, close_old_connections

from apps.jobs import broker, presence, roster, sweeper

logger = logging.getLogger(__name__)


def run() -> None:
    for second in count():
        try:
            close_old_connections()
            _run_round(second)
        except Error as error:
            logger.warning("The scheduler cannot use the database: %s", error)
        except Exception:
            logger.exception("A round of the scheduler failed")
        time.sleep(1)


def _run_round(second: int) -> None:
    with suppress(broker.Unavailable):  # Readiness names the broker itself.
        sweeper.sweep()
    if second % presence.EVERY_SECONDS == 0:
        sweeper.start_periodic_jobs()
        presence.mark_present(presence.SCHEDULER)
        with suppress(broker.Unavailable):
            roster.forget_departed()
