import pytest

from gridgene.diagnosis.settings import Settings
from gridgene.diagnosis.training import train
from gridgene.readings import Meter
from gridgene.simulation import ieee33
from gridgene.simulation.disturbances import Feeder


@pytest.fixture(scope="package")
def six_meters():
    return Feeder(ieee33.feeder_model(), ieee33.SIX_METERS)


@pytest.fixture(scope="package")
def relay_alone():
    return Feeder(ieee33.feeder_model(), [Meter("relay", "1", line="L1")])


@pytest.fixture(scope="package")
def relay_model(relay_alone):
    return train(relay_alone.network, relay_alone.meters, Settings(training_events=600, test_events=0))
