"""Readies a process that will run for weeks."""

import gc

from django.urls import reverse

# Each query makes thousands of objects. By default every 700 set off a search for cycles.
OBJECTS_BETWEEN_COLLECTIONS = 20_000


def rehearse_a_warning() -> None:
    """A warning's evidence needs a loop that nothing before it does, and compiling that takes seconds."""
    from gridgene.warning.alignment import Aligner

    Aligner(["GMB"]).scores("GMB")


def warm_up() -> None:
    reverse("operations:healthz")  # Imports every view, so that no request or first warning waits for that.
    gc.freeze()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
