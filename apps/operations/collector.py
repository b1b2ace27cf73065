"""Python's garbage collector, set for a process that runs for weeks."""

import gc


def settle() -> None:
    """Call it once the code is loaded. Each query makes thousands of objects, and by default every few
    hundred set off a search for cycles, which now and then walks all that was ever imported."""
    gc.freeze()
    gc.set_threshold(20_000)
