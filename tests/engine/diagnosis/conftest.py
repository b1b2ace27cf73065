import pytest

from gridgene.simulation import ieee33
from gridgene.simulation.disturbances import Feeder


@pytest.fixture(scope="package")
def six_meters():
    return Feeder(ieee33.feeder_model(), ieee33.SIX_METERS)
