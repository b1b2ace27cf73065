"""The `gridgene` command, with a clock that is ahead by the seconds in the file `$CLOCK_STEP_FILE`."""

import os
from datetime import timedelta
from pathlib import Path

from django.utils import timezone

from gridgene_site.cli import main

if __name__ == "__main__":
    true_time = timezone.now
    step = Path(os.environ["CLOCK_STEP_FILE"])
    timezone.now = lambda: true_time() + timedelta(seconds=float(step.read_text() or 0))
    main()
