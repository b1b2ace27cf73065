import pytest

from apps.jobs.kinds import KINDS, Queue, job


@pytest.fixture
def declare():
    """Makes a handler that of the heavy kind `trial`."""
    yield lambda handler, **options: job("trial", "Trial", Queue.HEAVY, **options)(handler)
    KINDS.pop("trial")
