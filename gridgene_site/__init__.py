"""The web application: settings, URLs, the Celery app and the `gridgene` command."""

import os

# Before NumPy loads. Its threads gain little on matrices of this size, and their spinning delays matching.
os.environ.setdefault("OMP_NUM_THREADS", "1")
