"""Readies a process that will run for weeks."""

import gc

from django.urls import reverse

# Each query makes thousands of objects. By default every 700 set off a search for cycles.
OBJECTS_BETWEEN_COLLECTIONS = 20_000


def warm_up() -> None:
    reverse("operations:healthz")  # Imports every view, so that no request or first warning waits for that.
    gc.freeze()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
