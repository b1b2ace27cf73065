import pytest

from gridgene import archive
from gridgene.formats.opendss import read_opendss
from gridgene.formats.source import Source
from gridgene.network.circuit import EARTH
from gridgene.network.components import grid_components
from gridgene.network.model import Branch, Bus, Component, Kind, Location, Network
from gridgene.readings import Meter

SCRIPT = """New Circuit.a bus1=s basekv=12.47
New Line.Main bus1=s bus2=m length=1
New Transformer.RegB phases=1 buses=[m.2 r.2] kvs=[7.2 7.2] kvas=[2000 2000] xhl=0.01
New RegControl.c transformer=RegB winding=2 vreg=124 band=2 ptratio=60 ctprim=100 r=1 x=2
New Line.Tap phases=1 bus1=r.2 bus2=p.2 length=1
New Transformer.T1 phases=1 windings=3 buses=[p.2 x.1.0 x.0.2] kvs=[7.2 0.12 0.12] kvas=[25 25 25]
~ xhl=2 xht=2 xlt=1
New Load.House phases=1 bus1=x.1.2 kv=0.24 kw=5
New Capacitor.C1 bus1=m kv=12.47 numsteps=2 kvar=[200 400] states=[1 0]
New Capacitor.C2 bus1=m.3 phases=1 kv=7.2 kvar=50
New CapControl.k capacitor=C2 element=Line.Main type=voltage ptratio=60 on=110 off=135
"""


@pytest.fixture(scope="module")
def network():
    return archive.unpack(archive.pack(read_opendss([Source("a.dss", SCRIPT.encode())])), Network)


def test_a_feeder_model_names_its_apparatus_with_phases(network):
    found = {str(part): at for part, at in network.locations.items() if part.kind is not Kind.BUS}
    assert found == {
        "line Main": Location(("s", "m"), "ABC"),
        "line Tap": Location(("r", "p"), "B"),
        "regulator RegB": Location(("m", "r"), "B"),
        "transformer T1": Location(("p", "x"), "B"),
        "capacitor C1": Location(("m",), "ABC"),
        "capacitor C2": Location(("m",), "C"),
    }
    assert network.circuit.loads.names == ("House",)


def test_ratings_and_settings_are_the_models(network):
    circuit = network.circuit
    (regulator,) = circuit.regulators
    control = regulator.control
    assert (control.set_volts, control.band_volts, control.pt_ratio) == (124, 2, 60)
    assert (control.ct_amps, control.r_volts, control.x_volts) == (100, 1, 2)
    assert regulator.step == pytest.approx(0.00625)
    assert 123 <= 120 * regulator.tap <= 125
    stepped, controlled = circuit.capacitors
    assert (stepped.kvar, stepped.in_service) == pytest.approx((200, 1 / 3))
    assert controlled.is_controlled and not stepped.is_controlled
    _, first, second = circuit.transformers[1].windings
    assert first.coils[0][1] == second.coils[0][0] == EARTH
    assert (first.rated_volts, circuit.transformers[1].kva) == (120, 25)


def test_a_transformer_is_found_by_any_word_for_it(network):
    assert network.resolve(Component(Kind.LINE, "T1")) == Component(Kind.TRANSFORMER, "T1")
    assert network.buses_of(Component(Kind.TRANSFORMER, "RegB")) == ("m", "r")
    assert network.resolve(Component(Kind.TRANSFORMER, "Main")) is None
    tables = Network((Bus("a", 33), Bus("b", 11)), (Branch("T", "a", "b", 0, 0.1, is_transformer=True),))
    assert tables.resolve(Component(Kind.TRANSFORMER, "T")) == Component(Kind.LINE, "T")


def test_a_meter_table_adds_services_and_the_transformers_that_the_network_lacks(network):
    meters = [
        Meter("head", "s"),
        Meter("m1", "x", "B", transformer="t1"),
        Meter("m2", "p", "B", transformer="T2"),
    ]
    added = {str(p): at for p, at in grid_components(network, meters).items() if p not in network.locations}
    assert added == {
        "service m1": Location(("x",), "B"),
        "service m2": Location(("p",), "B"),
        "transformer T2": Location(("p",), "B"),
    }
    alone = sorted(map(str, grid_components(None, meters)))
    assert alone == ["service m1", "service m2", "transformer T2", "transformer t1"]
