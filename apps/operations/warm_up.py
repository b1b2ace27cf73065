"""Readies a process that will run for weeks."""

import gc
import sys

from django.urls import reverse

OLDEST_GENERATION = 2
COLLECTIONS_BETWEEN_OLDER_ONES = (1, 2)  # for the second generation and the third; by default 10 each


def rehearse_a_warning() -> None:
    """A warning's evidence needs a loop that nothing before it does, and compiling that takes seconds."""
    from gridgene.warning.alignment import Aligner

    Aligner(["GMB"]).scores("GMB")


def warm_up() -> None:
    reverse("operations:healthz")  # Imports every view, so that no request or first warning waits for that.
    gc.freeze()


def keep_collections_short() -> None:
    """For a web process, where a request waits for each. Answers leave cycles, so none may pile up."""
    gc.set_threshold(gc.get_threshold()[0], *COLLECTIONS_BETWEEN_OLDER_ONES)
    gc.callbacks.append(ImportFreezer())


class ImportFreezer:
    """For `gc.callbacks`. It keeps what is imported on first use out of later collections.

    Walking SciPy, numba and scikit-learn would hold up a request for a sixth of a second each time.
    """

    def __init__(self) -> None:
        self._module_count = len(sys.modules)

    def __call__(self, phase: str, details: dict[str, int]) -> None:
        is_after_full_collection = phase == "stop" and details["generation"] == OLDEST_GENERATION
        if is_after_full_collection and len(sys.modules) > self._module_count:
            self._module_count = len(sys.modules)
            gc.freeze()
