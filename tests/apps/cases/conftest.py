import pytest
from django.utils import timezone

from apps.cases.models import Case
from apps.cases.services import life
from apps.grids.services.networks import set_network
from gridgene.simulation import ieee33


@pytest.fixture
def new_case(grid):
    """Makes a warning's case for line L9, with no matcher behind it."""
    set_network(grid, ieee33.case())

    def make():
        line = grid.components.get(name="L9")
        case = Case.objects.create(
            grid=grid, kind="warning", component=line, raised_at=timezone.now(), gene_key="g"
        )
        life.begin(case, "Raised")
        return case

    return make


@pytest.fixture
def case(new_case):
    return new_case()
