"""A utility in full use."""

import pytest

from harness.world import furnish


@pytest.fixture
def world(warning, admin, run_jobs):
    """A row of every model that a route can name. Both its grids are granted to `team`."""
    return furnish(warning, admin.actor, run_jobs)
