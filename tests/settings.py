"""The real settings, in a home of their own. `DATABASE_URL` and `REDIS_URL` choose the servers, as ever."""

import atexit
import os
import secrets
import shutil
import tempfile

_home = tempfile.mkdtemp(prefix="gridgene-tests-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
os.environ |= {
    "GRIDGENE_HOME": _home,
    "DJANGO_ALLOW_ASYNC_UNSAFE": "true",  # Playwright keeps an event loop running in the tests' thread.
    "GRIDGENE_HTTPS": "false",
    "SECRET_KEY": secrets.token_urlsafe(48),
    "ALLOWED_HOSTS": "localhost,127.0.0.1",
}

from gridgene_site.settings import *  # noqa: E402, F403
from gridgene_site.settings import CACHES, DATABASES, PRODUCTION  # noqa: E402

# SQLite's is the home's own file, not memory, so that other threads and processes can share it.
_database = DATABASES["default"]
_database["TEST"] = {"NAME": f"test_gridgene_{secrets.token_hex(4)}" if PRODUCTION else _database["NAME"]}
# Tests in this process run their own jobs. Those of whole installations use the real broker and cache.
CELERY_BROKER_URL = "memory://"
CELERY_BROKER_TRANSPORT_OPTIONS = {}
BROKER_FOLDER = None
CACHES = {name: {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"} for name in CACHES}
