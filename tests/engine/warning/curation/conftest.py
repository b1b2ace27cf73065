from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from gridgene.genes import Gene, Origin
from gridgene.network.model import Component, Kind


@pytest.fixture
def gene():
    """Makes the observed gene of another fault on a line."""
    days = count()

    def make(key, line, letters, signature=None):
        time = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(days=next(days))
        return Gene(key, Component(Kind.LINE, line), Origin.OBSERVED, letters, signature, (time,))

    return make
