"""A model means what OpenDSS makes of it, and whatever is left out is named."""

import csv
import json
import random
import resource
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from opendssdirect import dss

from gridgene.commands.inspect import command as inspect
from gridgene.errors import InputError
from gridgene.formats import opendss
from gridgene.formats.opendss import child, load_opendss, read_opendss
from gridgene.formats.source import Source
from gridgene.network.snapshot import OwnSolution, snapshot
from gridgene.network.topology import Tree

pytestmark = pytest.mark.usefixtures("opendss_in_process")

CASES = Path(__file__).parent / "cases" / "opendss-meaning"
EXPECTED = list(csv.DictReader((CASES / "expected.csv").read_text().splitlines()))
FEEDER = """clear
new circuit.c basekv=12.47 bus1=s mvasc3=200 mvasc1=180
new linecode.lc nphases=3 r1=.3 x1=.6 r0=.7 x0=1.8 c1=9 c0=4 units=km
new line.l1 bus1=s bus2=a linecode=lc length=2 units=km
new transformer.reg buses=[a r] kvs=[12.47 12.47] kvas=[9000 9000] xhl=0.1
new line.l2 bus1=r bus2=b linecode=lc length=2 units=km
new line.l3 bus1=s bus2=c linecode=lc length=1 units=km
new line.tie bus1=c bus2=b linecode=lc length=4 units=km
new transformer.t buses=[c d] conns=[delta wye] kvs=[12.47 0.48] kvas=[900 900] xhl=4
new load.a bus1=a kv=12.47 kw=900 pf=.9
new load.b bus1=b kv=12.47 kw=1200 pf=.9 conn=delta
new load.c bus1=b.2 phases=1 kv=7.2 kw=300 pf=.95
new load.d bus1=d kv=0.48 kw=400 pf=.85
"""
BASES = "set voltagebases=[12.47 0.48]\ncalcv\n"
# One statement of each group may be drawn. {x} is a number from 0.5 to 1.5, and {load} one of the loads.
CHOICES = [
    ["open line.tie 1", "open line.tie 2", "disable line.tie", "line.tie.enabled=no"],
    ["new swtcontrol.s line.tie 1 normal=open", "new swtcontrol.s line.tie 1\n~ action=open delay=0"],
    ["new relay.r monitoredobj=line.l3 state=open", "new recloser.r line.l2 phasetrip=900\n~ action=trip"],
    ["new fuse.f line.l3 ratedcurrent=400", "open transformer.t 2"],
    ["disable load.{load}", "select load.{load}\n~ kvar=50"],
    [f"edit load.{{load}} model={model}" for model in range(2, 8)],
    ["load.{load}.model=8 zipv=[.3 .3 .4 .2 .5 .3 .5]", "batchedit load..* vminpu=0.99 vlowpu=0.9"],
    ["set loadmult={x}", "set %growth={x} year=12", "set loadmodel=admittance", "set loadmu={x} loadmo=p"],
    ["load.{load}.status=fixed", "load.{load}.status=exempt", "edit load.{load} kwh=400000 cfactor={x}"],
    ["new growthshape.g npts=2 year=[1 9] mult=[1.02 1.05]\nload.{load}.growth=g\nset year=11"],
    ["new loadshape.s 3 1 mult=[200 700 500] qmult=[10 90 300] useactual=y\nedit load.{load} yearly=s"],
    [
        "new regcontrol.r transformer=reg winding=2 vreg=123 ptratio=60 r={x}",
        "edit transformer.reg wdg=2 tap=1.02",
    ],
    ["new capacitor.k b kv=12.47 kvar=600\nnew capcontrol.k line.l2 1 k voltage on=110 off=115"],
    ["new generator.g bus1=b kv=12.47 kw=700 pf=.9 vmaxpu=0.95\nset genmult={x}"],
    ["new storage.e bus1=d kv=0.48 kva=200 kwrated=200 state=charging", "vsource.source.pu=1.04"],
    [
        "new pvsystem.p bus1=b kv=12.47 kva=2000 pmpp=900 irradiance={x}\n"
        "new xycurve.v npts=4 xarray=[.5 .95 1.05 1.5] yarray=[1 1 -1 -1]\n"
        "new invcontrol.i mode=voltvar vvc_curve1=v"
    ],
    [
        "new energymeter.m line.l3 1 peakcurrent=[30 30 30]\nload.d.xfkva=900\n"
        + BASES
        + "solve\nallocateloads",
        "new fuse.g line.l3 ratedcurrent=2",  # It blows, which would leave a meter nothing to allocate.
    ],
    ["set controlmode=off"],
]


def read(text, **files):
    others = [Source(name.replace("_", "."), data) for name, data in files.items()]
    return read_opendss([Source("a.dss", text.encode()), *others])


@pytest.mark.parametrize(
    "case", [case for case in EXPECTED if case["may_refuse_naming"] != "rneut"], ids=lambda case: case["file"]
)
def test_inspect_gives_the_power_flow_and_the_open_branches_that_opendss_gave(case):
    facts = json.loads(CliRunner().invoke(inspect, [str(CASES / case["file"]), "--json"]).output)
    assert facts["power_flow"]["source_kw"] == pytest.approx(float(case["source_kw"]), rel=0.001)
    assert facts["power_flow"]["lowest_pu"] == pytest.approx(float(case["lowest_pu"]), abs=0.0003)
    assert facts["open_branches"] == case["open_branches"].split()


@pytest.mark.parametrize("seed", range(40))
def test_a_generated_script_solves_as_opendss_solves_the_script_itself(seed):
    draw = random.Random(seed)
    statements = [
        draw.choice(group).format(x=round(draw.uniform(0.5, 1.5), 2), load=draw.choice("abcd"))
        for group in draw.sample(CHOICES, 6)
    ]
    text = FEEDER + "\n".join([*statements, BASES, "set maxcontroliter=200 maxiterations=200", "solve"])
    dss.Text.Commands(text)
    dss.Solution.BuildYMatrix(2, False)  # Or AllocateLoads can leave the powers out of balance.
    dss.Solution.Solve()
    source_kw = -dss.Circuit.TotalPower()[0]
    theirs = dict(zip(dss.Circuit.AllNodeNames(), dss.Circuit.AllBusVMag(), strict=True))
    network = read(text)
    assert snapshot(network).source_kw == pytest.approx(source_kw, rel=0.002)
    circuit = network.circuit
    voltages = OwnSolution(network).voltages_pu
    for bus, phase, ours in zip(circuit.node_bus, circuit.node_phase, voltages, strict=True):
        bus = network.buses[bus]
        assert ours == pytest.approx(
            theirs[f"{bus.name}.{phase + 1}"] / bus.base_kv * 3**0.5 / 1000, abs=0.001
        )


def test_a_neutral_resistance_is_refused_by_name():
    with pytest.raises(InputError, match="row 11: the load 'z' has rneut"):
        load_opendss(CASES / "neutral-resistance.dss")


def test_a_curve_may_be_given_as_points():
    text = (CASES / "volt-var.dss").read_text()
    points = text.replace("xarray=[.5 .95 1.05 1.5] yarray=[1 1 -1 -1]", "points=(.5,1 .95,1 1.05,-1 1.5,-1)")
    assert points != text
    assert snapshot(read(points)).source_kw == pytest.approx(2546.3, rel=0.001)


def test_an_open_transformer_is_open_in_the_tables_too():
    network = read(FEEDER + "open transformer.t 1\n" + BASES)
    assert network.open_branches == ["t"]
    assert "d" not in Tree(network).order


@pytest.mark.parametrize(
    ("shape", "files"),
    [
        ("mult=(file=kw.csv)", {"kw_csv": b"100\r\n2500\r\n300\r\n"}),
        ("mult=[file=kw.csv, col=2, header=yes]", {"kw_csv": b"hour,kW\n1,100\n2,2500\n3,300\n"}),
        ("csvfile=kw.csv", {"kw_csv": b"100\n2500\n300\n"}),
        ("mult=(sngfile=kw.sng)", {"kw_sng": np.float32([100, 2500, 300]).tobytes()}),
    ],
)
def test_a_shape_of_actual_powers_may_be_in_a_file(shape, files):
    network = read(f"{FEEDER}new loadshape.s npts=3 {shape} useactual=yes\nload.a.yearly=s\n{BASES}", **files)
    assert network.circuit.loads.power[:3].real.sum() == pytest.approx(2500e3, rel=1e-3)


@pytest.mark.parametrize(
    ("statements", "note"),
    [
        ("new loadshape.s mult=[.4 1]\nload.a.daily=s", "row 15: load shapes are not followed in time"),
        ("new loadshape.s mult=(file=gone.csv) useactual=y\nload.a.daily=s", "'gone.csv' are missing"),
        ("set mode=yearly", "mode=yearly is left out"),
        ("new fault.f bus1=b", "faults are left out"),
        ("new fuse.F9 line.l1", "kept closed (OpenDSS would assume 1 A): F9"),
        ("new fuse.F9 line.l3 ratedcurrent=2\nopen line.tie", "as set or under load: F9"),
        ("new energymeter.m element=line.gone", "row 14: OpenDSS leaves this out"),
        ("new line.x bus1=b,bus2=e,Phases=3,Linecode=,Length=9", "row 14: Linecode has no value"),
    ],
)
def test_what_is_left_out_or_assumed_is_named(statements, note):
    assert any(note in text for text in read(f"{FEEDER}{statements}\n{BASES}").notes)


def test_a_plain_model_has_no_notes_unless_the_two_solvers_differ(monkeypatch):
    assert read(FEEDER + BASES).notes == ()
    solve = opendss._solve_in_child
    monkeypatch.setattr(
        opendss,
        "_solve_in_child",
        lambda s: replace(one := solve(s), voltages=one.voltages * 1.01, source_kw=7),
    )
    voltage, power = read(FEEDER + BASES).notes
    assert "differs from OpenDSS's by 0.010 pu" in voltage
    assert "7 kW in OpenDSS" in power


@pytest.mark.parametrize(
    "element",
    [
        "load.Shop bus1=b kv=12.47 phases=12 kw=500",
        "load.Shop bus1=b kv=0 kw=500",
        "pvsystem.Shop bus1=b phases=0",
        "generator.Shop bus1=b kv=0",
        "transformer.Shop buses=[b e] kvs=[12.47 0]",
    ],
)
def test_an_impossible_rating_is_refused_by_name_and_row(element):
    with pytest.raises(InputError, match="Shop") as refusal:
        read(f"{FEEDER}new {element}\n{BASES}solve")
    assert refusal.value.row == 14


def test_a_named_encoding_overrules_the_guess(tmp_path):
    (tmp_path / "a.dss").write_bytes((FEEDER.replace("bus2=c ", "bus2=ł ") + BASES).encode("iso8859_2"))
    assert "ł" in load_opendss(tmp_path / "a.dss", encoding="iso8859_2").bus_index


def test_a_system_that_refuses_a_memory_limit_still_sets_the_others(monkeypatch):
    accepted = []

    def as_on_apple_silicon(limit, _):
        if limit == resource.RLIMIT_AS:
            raise ValueError("current limit exceeds maximum limit")
        accepted.append(limit)

    monkeypatch.setattr(resource, "setrlimit", as_on_apple_silicon)
    child.limit_resources(120, 2**30)
    assert accepted == [resource.RLIMIT_CPU, resource.RLIMIT_FSIZE, resource.RLIMIT_CORE]
