"""Starts the process in which OpenDSS runs."""

import atexit
import gc
import sys

if __name__ == "__main__":
    atexit.register(gc.freeze)  # Spares a last search for cycles through all that was imported.
    # Where it can, `opendssdirect` imports pandas for reports of its own, and that doubles the time to start.
    sys.modules["pandas"] = None  # type: ignore[assignment]
    from gridgene.formats.opendss.child import main

    sys.exit(main(*map(int, sys.argv[1:])))
