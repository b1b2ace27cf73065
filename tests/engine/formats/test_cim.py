"""CIM models give the power flow of the same feeder in OpenDSS, however they are exported."""

import gzip
import io
import json
import re
import zipfile

import numpy as np
import pytest
from click.testing import CliRunner

from gridgene.commands.inspect import command as inspect
from gridgene.errors import InputError
from gridgene.formats.cim import graph
from gridgene.formats.networks import load_network, read_network
from gridgene.formats.source import Source
from gridgene.network.model import Component, Device, Kind
from gridgene.network.snapshot import OwnSolution, snapshot
from tests.support.cim import FEEDER, OPENDSS, document, item, terminals

pytestmark = pytest.mark.usefixtures("opendss_in_process")

WHOLE = document(FEEDER)
PUBLIC = {
    "ieee13x/ieee13x.xml.gz": "cim/ieee13x/opendss.zip",
    "ieee13-assets/IEEE13_Assets.xml.gz": "cim/ieee13-assets/opendss.zip",
    "ieee37/IEEE37.xml.gz": "IEEETestCases/37Bus/ieee37.dss",
    "ieee123/IEEE123.xml.gz": "IEEETestCases/123Bus/IEEE123Master.dss",
}


def read(*contents, name="part{}.xml"):
    encoded = (data if isinstance(data, bytes) else data.encode() for data in contents)
    return read_network([Source(name.format(number), data) for number, data in enumerate(encoded)])


def voltages(network):
    circuit = network.circuit
    nodes = zip(circuit.node_bus, circuit.node_phase.tolist(), OwnSolution(network).voltages_pu, strict=True)
    return {(network.buses[bus].name.lower(), phase): volts for bus, phase, volts in nodes}


def assert_agree(network, reference, *, share, pu):
    assert snapshot(network).source_kw == pytest.approx(snapshot(reference).source_kw, rel=share)
    assert snapshot(network).source_kvar == pytest.approx(snapshot(reference).source_kvar, rel=share)
    ours, theirs = voltages(network), voltages(reference)
    assert ours == pytest.approx({node: theirs[node] for node in ours}, abs=pu)


def zipped(**files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as bundle:
        for name, data in files.items():
            bundle.writestr(name, data)
    return packed.getvalue()


def test_a_feeder_solves_as_the_same_one_written_by_hand_in_opendss():
    assert_agree(read(WHOLE), read(OPENDSS, name="a.dss"), share=1e-4, pu=1e-4)


def test_names_devices_states_coordinates_and_mrids_are_kept():
    network = read(WHOLE)
    assert network.devices == (Device("recloser", "R 1", "R 1"), Device("fuse", "F1", "F1"))
    assert network.open_branches == ["Tie"]
    bus = network.buses[network.bus_index["Mill Lane"]]
    assert (bus.x, bus.y, bus.base_kv) == (-1.5, 52.25, pytest.approx(12.47))
    assert {branch.name: branch.length_km for branch in network.branches}["Main St. 1"] == 3
    mrids = dict(network.mrids)
    assert mrids[Component(Kind.LINE, "Main St. 1")] == "line-1"
    assert mrids[Component(Kind.BREAKER, "R 1")] == "recloser-1"
    assert mrids[Component(Kind.TRANSFORMER, "Pole 7")] == "tank-1"
    assert network.notes == ()


@pytest.mark.parametrize(
    ("contents", "name"),
    [
        ([document(FEEDER[::2]), document(FEEDER[1::2])], "part{}.xml"),
        ([gzip.compress(WHOLE.encode())], "a.xml.gz"),
        ([zipped(model=WHOLE, readme="Exported on Monday")], "a.zip"),
        ([WHOLE.replace("utf-8", "utf-16").encode("utf-16")], "a.XML"),
        ([("\n" + WHOLE).replace("\n", "\r\n").encode("utf-8-sig")], "a.rdf"),
        ([WHOLE.replace('rdf:ID="_', 'rdf:about="urn:uuid:').replace('"#_', '"urn:uuid:')], "a.xml"),
        (
            [
                WHOLE.replace("CIM100#", "2013/CIM-schema-cim16#")
                .replace("cim:", "c:")
                .replace(":cim=", ":c=")
            ],
            "a.xml",
        ),
        ([WHOLE.replace("ConnectivityNode", "TopologicalNode")], "a.xml"),
    ],
    ids=["two files", "gzip", "zip", "utf-16", "windows", "urn", "cim16", "bus-branch"],
)
def test_a_model_reads_the_same_however_it_is_exported(contents, name):
    assert_agree(read(*contents, name=name), read(WHOLE), share=1e-4, pu=1e-4)


def test_a_state_file_overrules_the_normal_state():
    state = '<cim:Switch rdf:about="#_tie"><cim:Switch.open>false</cim:Switch.open></cim:Switch>'
    for files in ([WHOLE, document([state])], [document([state]), WHOLE]):
        assert read(*files).open_branches == []


def test_a_model_in_kv_and_mw_with_impedances_on_its_equipment_is_read():
    model = [
        item("BaseVoltage", "hv", nominalVoltage=110),
        item("BaseVoltage", "mv", nominalVoltage=20),
        *(item("TopologicalNode", bus, BaseVoltage="#hv" if bus == "a" else "#mv") for bus in "abc"),
        item("ExternalNetworkInjection", "grid", maxInitialSymShCCurrent=10_000, maxR1ToX1Ratio=0),
        item("PowerTransformer", "t"),
        item(
            "PowerTransformerEnd", "t1", PowerTransformer="#t", Terminal="#t.1", endNumber=1, ratedU=110, x=30
        ),
        item("PowerTransformerEnd", "t2", PowerTransformer="#t", Terminal="#t.2", endNumber=2, ratedU=20),
        item("ACLineSegment", "l", r=2, x=1, length=8),
        item("ConformLoad", "town", p=3, q=1),
        *terminals("grid", "a"),
        *terminals("t", "a", "b"),
        *terminals("l", "b", "c"),
        *terminals("town", "c"),
    ]
    network = read(document(model))
    # V⁴ + (2(PR + QX) − E²)V² + |S|²|Z|² = 0, in kV, MW and ohms on the 20 kV side.
    reactance = 1 + (30 + 110 / 3**0.5 / 10) * (20 / 110) ** 2
    kv = np.roots([1, 2 * (3 * 2 + reactance) - 400, 10 * (4 + reactance**2)]).max() ** 0.5
    assert snapshot(network).lowest_pu == pytest.approx(kv / 20, abs=1e-4)
    assert (network.circuit.frequency_hz, network.branches[0].length_km) == (50, 8)


@pytest.mark.parametrize("target", [123, 1.025, 12_781.75, 7379.6], ids=["relay", "pu", "phases", "earth"])
def test_a_tap_changer_regulates_to_its_target_in_any_unit(target):
    ends = {"PowerTransformer": "#ltc", "ratedU": 12_470, "ratedS": 5e6, "x": 0.1}
    steps = {"lowStep": 1, "neutralStep": 17, "highStep": 33, "step": 17, "stepVoltageIncrement": 0.625}
    regulated = [
        item("ConnectivityNode", "out"),
        item("PowerTransformer", "ltc"),
        *terminals("ltc", "b", "out"),
        *(item("PowerTransformerEnd", f"ltc{n}", Terminal=f"#ltc.{n}", endNumber=n, **ends) for n in (1, 2)),
        item("RatioTapChanger", "taps", TransformerEnd="#ltc2", TapChangerControl="#relay", **steps),
        item(
            "TapChangerControl", "relay", Terminal="#ltc.2", targetValue=target, targetDeadband=target / 123
        ),
    ]
    network = read(document([*FEEDER, *regulated]))
    assert voltages(network)["out", 0] == pytest.approx(1.025, abs=0.5 / 120)
    assert network.circuit.regulators[0].position >= 3
    assert dict(network.mrids)[Component(Kind.REGULATOR, "ltc")] == "ltc"


def test_a_name_is_only_ever_a_name():
    name = 'x" usermodel=(file=a.dll)\nclear'
    network = read(WHOLE.replace(">Main St. 1<", f">{name}<").replace(">Tie<", ">F1<"))
    assert {name, "F1", "F1 (fuse-1)"} <= {branch.name for branch in network.branches}


def test_equipment_that_is_not_read_is_named():
    network = read(document([*FEEDER, item("StaticVarCompensator", "svc"), *terminals("svc", "b")]))
    assert network.notes == ("equipment of the class StaticVarCompensator is not read, and is left out",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (WHOLE[: len(WHOLE) // 2], r"part0\.xml, row \d+: the XML is damaged or cut short"),
        (WHOLE.replace("<rdf:RDF", '<!DOCTYPE a [<!ENTITY b "c">]><rdf:RDF'), "may not have a DOCTYPE"),
        (WHOLE.replace(">3000<", ">3,000<"), "ACLineSegment 'Main St. 1', length: '3,000' is not a number"),
        (document(one for one in FEEDER if "cim:ConnectivityNode rdf:ID" not in one), "give every file"),
        (document(one for one in FEEDER if "<cim:TransformerEndInfo " not in one), "export the catalogue"),
        (re.sub("EnergySource", "EnergyConsumer", WHOLE), "needs an EnergySource"),
        (document([]), "no connected equipment"),
    ],
    ids=["cut short", "entities", "number", "nodes", "catalogue", "source", "empty"],
)
def test_what_is_wrong_is_named(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_gzip_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(graph, "MODEL_BYTES", 1_000_000)
    with pytest.raises(InputError, match="the limit is 1 MB"):
        read(gzip.compress((WHOLE + " " * 2_000_000).encode()))


def test_inspect_knows_a_cim_file(tmp_path):
    (tmp_path / "a.xml").write_text(WHOLE)
    facts = json.loads(CliRunner().invoke(inspect, [str(tmp_path / "a.xml"), "--json"]).output)
    assert (facts["kind"], facts["source"], facts["open_branches"]) == ("network", "a", ["Tie"])


@pytest.mark.parametrize("model", PUBLIC)
def test_a_public_feeder_agrees_with_its_opendss_model(corpus, model):
    network = load_network(corpus / "feeders/cim" / model)
    assert_agree(network, load_network(corpus / "feeders" / PUBLIC[model]), share=0.001, pu=0.0025)
