"""The IEEE 33-bus feeder, with the two wind generators of the diagnosis paper.

Impedances and loads: Baran and Wu, "Network reconfiguration in distribution systems for loss reduction and
load balancing", IEEE Transactions on Power Delivery 4(2), 1989, without its five open ties. The places and
ratings of the generators, the breakers, lengths, source impedance and zero sequence are assumptions.
"""

from dataclasses import replace

from gridgene.formats.source import Source
from gridgene.network.layout import positions
from gridgene.network.model import BASE_MVA, Branch, Bus, Drive, Network, Peak

BASE_KV = 12.66
MODEL_FILE = "ieee33.dss"
SIX_METERS = ("1", "6", "18", "22", "25", "33")  # the source, the main fork and every end
GENERATORS = {"18": "DG1", "33": "DG2"}

_GENERATOR_MW = 0.5
_BREAKERS = {"L2", "L6", "L12", "L18", "L22", "L25"}  # along the trunk and at the head of each lateral
_SOURCE_OHM = 0.1 + 0.8j  # about 200 MVA of short-circuit power
_ZERO_SEQUENCE_RATIO = 3  # usual for overhead lines
_OHM_PER_KM = 0.5  # usual for overhead lines too; the source gives ohms and no lengths
_CURRENT_LIMIT_PU = 1.2  # of an inverter

# From, to, resistance and reactance in ohms, and the kW and kvar of the load at the far end.
_SECTIONS = (
    (1, 2, 0.0922, 0.047, 100, 60),
    (2, 3, 0.493, 0.2511, 90, 40),
    (3, 4, 0.366, 0.1864, 120, 80),
    (4, 5, 0.3811, 0.1941, 60, 30),
    (5, 6, 0.819, 0.707, 60, 20),
    (6, 7, 0.1872, 0.6188, 200, 100),
    (7, 8, 0.7114, 0.2351, 200, 100),
    (8, 9, 1.03, 0.74, 60, 20),
    (9, 10, 1.044, 0.74, 60, 20),
    (10, 11, 0.1966, 0.065, 45, 30),
    (11, 12, 0.3744, 0.1238, 60, 35),
    (12, 13, 1.468, 1.155, 60, 35),
    (13, 14, 0.5416, 0.7129, 120, 80),
    (14, 15, 0.591, 0.526, 60, 10),
    (15, 16, 0.7463, 0.545, 60, 20),
    (16, 17, 1.289, 1.721, 60, 20),
    (17, 18, 0.732, 0.574, 90, 40),
    (2, 19, 0.164, 0.1565, 90, 40),
    (19, 20, 1.5042, 1.3554, 90, 40),
    (20, 21, 0.4095, 0.4784, 90, 40),
    (21, 22, 0.7089, 0.9373, 90, 40),
    (3, 23, 0.4512, 0.3083, 90, 50),
    (23, 24, 0.898, 0.7091, 420, 200),
    (24, 25, 0.896, 0.7011, 420, 200),
    (6, 26, 0.203, 0.1034, 60, 25),
    (26, 27, 0.2842, 0.1447, 60, 25),
    (27, 28, 1.059, 0.9337, 60, 20),
    (28, 29, 0.8042, 0.7006, 120, 70),
    (29, 30, 0.5075, 0.2585, 200, 600),
    (30, 31, 0.9744, 0.963, 150, 70),
    (31, 32, 0.3105, 0.3619, 210, 100),
    (32, 33, 0.341, 0.5302, 60, 40),
)


def case() -> Network:
    """As tables, with its loads."""
    base_ohm = BASE_KV**2 / BASE_MVA
    buses = [Bus("1", BASE_KV, has_load=False)]
    for _, end, _, _, kw, kvar in _SECTIONS:
        peak = Peak(kw / 1000, kvar / 1000)
        if generator := GENERATORS.get(str(end), ""):
            peak = replace(peak, output_mw=_GENERATOR_MW, drive=Drive.WIND)
        buses.append(Bus(str(end), BASE_KV, generator, peak=peak))
    branches = []
    for start, end, resistance, reactance, _, _ in _SECTIONS:
        name = f"L{end - 1}"
        breaker = f"CB{end - 1}" if name in _BREAKERS else ""
        impedance = resistance / base_ohm, reactance / base_ohm
        length_km = _length_km(complex(resistance, reactance))
        branches.append(Branch(name, str(start), str(end), *impedance, breaker=breaker, length_km=length_km))
    return Network(tuple(buses), tuple(branches), source_pu=1.03)


def _length_km(impedance_ohm: complex) -> float:
    return round(abs(impedance_ohm) / _OHM_PER_KM, 2)


def opendss_script() -> str:
    """The same feeder as the OpenDSS master file that diagnosis reads."""
    feeder = case()
    source = " ".join(f"r{n}={_SOURCE_OHM.real} x{n}={_SOURCE_OHM.imag}" for n in (1, 0))
    lines = [
        "! The IEEE 33-bus feeder (Baran and Wu, 1989) with two wind generators. Written by GridGene.",
        "Clear",
        f"New Circuit.ieee33 bus1=1 basekv={BASE_KV} pu={feeder.source_pu} {source}",
    ]
    for branch, (_, _, resistance, reactance, _, _) in zip(feeder.branches, _SECTIONS, strict=True):
        per_km = complex(resistance, reactance) / _length_km(complex(resistance, reactance))
        zero = _ZERO_SEQUENCE_RATIO * per_km
        lines.append(
            f"New Line.{branch.name} bus1={branch.from_bus} bus2={branch.to_bus}"
            f" r1={per_km.real:.9g} x1={per_km.imag:.9g} r0={zero.real:.9g} x0={zero.imag:.9g} c1=0 c0=0"
            f" length={branch.length_km} units=km"
        )
        if branch.breaker:  # A relay without curves marks the place and never trips.
            lines.append(f"New Relay.{branch.breaker} MonitoredObj=Line.{branch.name}")
    lines += [
        f"New Load.B{bus.name} bus1={bus.name} kv={BASE_KV} kw={bus.peak.load_mw * 1000:g}"
        f" kvar={bus.peak.load_mvar * 1000:g} vminpu=0.85"
        for bus in feeder.buses[1:]
    ]
    lines += [
        f"New Generator.{name} bus1={bus} kv={BASE_KV} kw={_GENERATOR_MW * 1000:g} pf=1"
        f" model=7 balanced=yes vminpu={1 / _CURRENT_LIMIT_PU:.4f} vmaxpu=1.5"
        for bus, name in GENERATORS.items()
    ]
    lines += [f"Set VoltageBases=[{BASE_KV}]", "CalcVoltageBases"]
    lines += [f"SetBusXY bus={bus} x={x:g} y={y:g}" for bus, (x, y) in positions(feeder).items()]
    return "\n".join([*lines, "Solve", ""])


def feeder_model() -> Network:
    """The network with its three-phase circuit, read from `opendss_script` as an upload would be."""
    from gridgene.formats.opendss import read_opendss

    return read_opendss([Source.from_bytes(MODEL_FILE, opendss_script().encode())])
