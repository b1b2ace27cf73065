"""OpenDSS models load as people save them, and are data and nothing more."""

import io
import random
import zipfile
from contextlib import suppress

import numpy as np
import pytest

from gridgene import archive
from gridgene.errors import InputError
from gridgene.formats import opendss
from gridgene.formats.opendss import load_opendss, read_opendss, vocabulary
from gridgene.formats.opendss.files import Folder, Upload
from gridgene.formats.opendss.script import read_script
from gridgene.formats.source import Source
from gridgene.network.model import Device, Network

CIRCUIT = "New Circuit.small bus1=Sub basekv=10 r1=0.1 x1=1 r0=0.1 x0=1\n"
CODES = "New Linecode.main nphases=3 r1=0.2 x1=0.4 r0=0.6 x0=1.2 c1=0 c0=0 units=km\n"
BODY = """
New Line.Trunk bus1=Sub bus2=Fork linecode=main length=2500 units=m
New Line.Spur phases=1 bus1=Fork.2 bus2=Farm.2 rmatrix=[1] xmatrix=[0.5] cmatrix=[0] length=1 units=mi
New Line.Tie bus1=Fork bus2=Other switch=yes enabled=no
New Transformer.Trunk phases=3 buses=[Fork Shop] kvs=[10 0.4] kvas=[500 500] xhl=4 %rs=[0.5 0.5]
New Load.Farm phases=1 bus1=Farm.2 kv=5.77 kw=50 pf=0.95 daily=none
New Load.Shop bus1=Shop kv=0.4 kw=200 kvar=50
New PVSystem.Roof bus1=Shop kv=0.4 kva=100 pmpp=90
New Recloser.R1 monitoredobj=Line.Trunk
New Fuse.F2 Line.Spur 1
"""
MODEL = CIRCUIT + CODES + BODY


def upload(files):
    return [Source(name, text if isinstance(text, bytes) else text.encode()) for name, text in files.items()]


def script_of(files, master=None):
    found = Upload(upload(files))
    return read_script(found, found.master(master))


def texts(files):
    return [statement.text for statement in script_of(files).statements]


@pytest.fixture(scope="module")
def network():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as bundle:
        bundle.writestr(
            "grid/feeder/Master.dss", CIRCUIT + "Redirect ..\\CODES.dss\n" + BODY + "Show voltages"
        )
        bundle.writestr("grid/feeder/Run.dss", "Compile Master.dss\nOpen Line.Trunk 1\nPlot circuit")
        bundle.writestr("grid/feeder/BusXY.csv", "bus;x;y\nSUB;0;0\nfork;2,5;1\n")
        bundle.writestr("grid/codes.DSS", CODES)
        for other in ("coordinates.xlsx", "shape.txt"):
            bundle.writestr(f"grid/feeder/{other}", bytes(range(256)))
    return read_opendss([Source("grid.zip", packed.getvalue())])


def test_buses_keep_their_spelling_and_get_bases_and_coordinates(network):
    buses = {bus.name: bus for bus in network.buses}
    assert network.buses[0].name == "Sub"
    assert {name: round(bus.base_kv, 3) for name, bus in buses.items()} == {
        "Sub": 10, "Fork": 10, "Farm": 10, "Other": 10, "Shop": 0.4,
    }  # fmt: skip
    assert (buses["Fork"].x, buses["Fork"].y, buses["Farm"].x) == (2.5, 1, None)
    assert (buses["Shop"].generator, buses["Shop"].has_load, buses["Fork"].has_load) == ("Roof", True, False)


def test_branches_have_positive_sequence_values_lengths_states_and_protection(network):
    branches = {branch.name: branch for branch in network.branches}
    trunk, transformer = branches["Trunk"], branches["transformer.trunk"]
    assert (trunk.r_pu, trunk.x_pu, trunk.length_km) == pytest.approx((0.5, 1, 2.5))  # The base is 1 Ω.
    assert (transformer.r_pu, transformer.x_pu) == pytest.approx((2, 8))
    assert branches["Spur"].length_km == pytest.approx(1.609344)
    assert (trunk.closed, branches["Tie"].closed, branches["Tie"].is_switch) == (True, False, True)
    assert network.devices == (Device("recloser", "R1", "Trunk"), Device("fuse", "F2", "Spur"))
    assert (trunk.breaker, branches["Spur"].breaker) == ("R1", "")


def test_a_network_is_stored_with_its_circuit(network):
    again = archive.unpack(archive.pack(network), Network)
    assert again == network
    assert np.array_equal(again.circuit.lines.impedance, network.circuit.lines.impedance)


def test_switching_and_the_short_circuit_level_give_a_new_network(network):
    assert all(branch.closed for branch in network.switched({"TIE": True}).branches)
    with pytest.raises(InputError, match="no switch or line named 'Sw9'"):
        network.switched({"Sw9": True})
    impedance = network.with_short_circuit(50).circuit.sources.impedance[0]
    assert abs(impedance[0, 0] - impedance[0, 1]) == pytest.approx(10**2 / 50)


@pytest.mark.parametrize(
    "saved",
    [
        MODEL.replace("\n", "\r\n").encode("utf-8-sig"),
        MODEL.encode("utf-16"),
        ("! Résumé of the Süd feeder\n" + MODEL).encode("cp1252"),
        MODEL.replace("=", " = ").replace(" bus2", ",\tbus2").replace("New Line", "n Line"),
        "/* New Line.Old\nDOScmd dir\n*/\n" + MODEL.replace("\n", " // note\n") + "Export voltages out.csv",
        "var @long=2500\n" + MODEL.replace("2500", "@long").replace("linecode=", "linec="),
        MODEL.replace("bus1=Sub bus2=Fork linecode=main", "Sub Fork main"),
        MODEL + "New Loadshape.year mult=(file=year.csv)\n~ action=dblsave\nSet datapath=C:\\out",
    ],
    ids=["windows", "utf-16", "accents", "spacing", "comments", "variables", "positional", "shapes"],
)
def test_a_script_reads_the_same_however_it_is_written(saved):
    assert texts({"a.dss": saved}) == texts({"a.dss": MODEL})


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("DOScmd echo", "'DOScmd' is not allowed"),
        ("cd ..", "'cd' is not allowed"),
        ("AlignFile a.dss", "not allowed"),
        ("New Generator.g bus1=Fork UserModel=mine", "may not load a library"),
        ("New Generator.g bus1=Fork shaftm=mine", "may not load a library"),
        ("New Generator.g D=1 mine", "may not load a library"),
        ("New Storage.s\n~dynadll=mine", "may not load a library"),
        ("PVSystem.Roof.usermodel=mine", "may not load a library"),
        ("BatchEdit PVSystem..* usermodel=mine", "may not load a library"),
        ("Edit Transformer.Trunk kvs=(file=other.txt)", "may not come from a file"),
        ("var @v=(file=other.txt)\nSet voltagebases=@v", "may not come from a file"),
        ("Edit Line.Trunk bus1=@lastfile", "has no value"),
        ('New (Generator.g" usermodel=mine)', "may not come from a file"),
        ("New VCCS.v", "class 'vccs' are not supported"),
        ("Edit Line.Trunk colour=red", "no property 'colour'"),
        ("Redirect a.dss", "includes itself"),
        ("Redirect ../a.dss", r"'\.\./a\.dss' is missing"),
        ("Redirect Loads.dss", r"'Loads\.dss' is missing"),
    ],
)
def test_what_is_not_data_is_refused_with_its_place(line, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        script_of({"a.dss": MODEL + line})
    assert (refusal.value.file, refusal.value.row) == ("a.dss", (MODEL + line).count("\n") + 1)


def test_includes_on_disk_stay_near_the_master(tmp_path):
    feeder = tmp_path / "models" / "feeder"
    feeder.mkdir(parents=True)
    for name in ("far.dss", "models/notes.txt", "models/codes.dss"):
        (tmp_path / name).write_text(CODES)
    (feeder / "link.dss").symlink_to(tmp_path / "far.dss")

    def read(name):
        return read_script(Folder(feeder), Source("a.dss", f"{CIRCUIT}Redirect {name}".encode()))

    assert read("../CODES.DSS").statements[-1].text.startswith("new linecode.main")
    for name in ("../../far.dss", "../notes.txt", "link.dss", tmp_path / "far.dss"):
        with pytest.raises(InputError, match="is missing"):
            read(name)


def test_includes_that_multiply_are_refused():
    files = {f"{depth}.dss": f"Redirect {depth + 1}.dss\n" * 10 for depth in range(9)}
    with pytest.raises(InputError, match="5,000 includes"):
        script_of(files | {"9.dss": "", "a.dss": CIRCUIT + "Redirect 0.dss"})


def test_the_master_is_asked_for_where_several_files_could_be_it():
    files = {"summer.dss": MODEL, "winter.dss": MODEL}
    with pytest.raises(InputError, match=r"which is the master: summer\.dss, winter\.dss"):
        script_of(files)
    assert script_of(files, "WINTER.dss").master == "winter.dss"
    with pytest.raises(InputError, match="no file defines a circuit"):
        script_of({"codes.dss": CODES})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            MODEL.replace("basekv=10", "basekv=10 frequency=50"),
            "wrong base frequency: the source is at 50 Hz",
        ),
        (MODEL + "Edit Load.Shop kw=20000 vminpu=0 vlowpu=0", "does not solve"),
        (CIRCUIT + BODY, r'a\.dss, row 3: .*"main" not found'),
    ],
    ids=["frequency", "unsolved", "line code"],
)
def test_what_opendss_finds_wrong_is_named(text, message):
    with pytest.raises(InputError, match=message):
        read_opendss(upload({"a.dss": text}))


def test_a_model_may_run_at_50_hz():
    network = read_opendss(upload({"a.dss": "Set DefaultBaseFrequency=50\n" + MODEL}))
    assert network.circuit.frequency_hz == 50
    assert network.branches[0].x_pu == pytest.approx(1)


def test_a_model_that_needs_too_much_memory_or_time_is_stopped(monkeypatch, tmp_path):
    (tmp_path / "a.dss").write_text(MODEL + "New Linecode.huge nphases=30000")
    with pytest.raises(InputError, match=r"(?i)row 13: .*memory"):
        load_opendss(tmp_path / "a.dss")
    monkeypatch.setattr(opendss, "MAX_SECONDS", 0.01)
    with pytest.raises(InputError, match=r"took over 0\.01 s"):
        load_opendss(tmp_path / "a.dss")


def test_properties_are_listed_as_the_installed_opendss_has_them():
    from opendssdirect import DSSException, dss

    dss.Text.Command("clear")
    dss.Text.Command("new circuit.empty")
    for kind, listed in vocabulary.PROPERTIES.items():
        with suppress(DSSException):  # A control with nothing to control is still made.
            dss.Text.Command(f"new {kind}.x")
        assert [name.lower() for name in dss.Element.AllPropertyNames()] == list(listed)


def test_damaged_scripts_are_refused_or_rewritten_to_allowed_words():
    generator, rewritten = random.Random(0), 0
    for _ in range(300):
        data = bytearray(MODEL.encode())
        for _ in range(generator.randint(1, 4)):
            data[generator.randrange(len(data))] = generator.choice(b"\0\n\"'([{}])=@!/~., \xff9z")
        try:
            statements = texts({"a.dss": bytes(data)})
        except InputError:
            continue
        rewritten += 1
        assert all(
            text.split()[0] in vocabulary.CARRIED_OUT.split() and "\n" not in text for text in statements
        )
    assert 30 < rewritten < 270
