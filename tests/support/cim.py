"""A small feeder in CIM, and the same one written by hand in OpenDSS."""

from xml.sax.saxutils import escape


def item(kind, identifier, name=None, **properties):
    """A value that starts with # is a reference, and one that holds `Kind.` is an enumeration's."""
    lines = [f"<cim:IdentifiedObject.name>{escape(name or identifier)}</cim:IdentifiedObject.name>"]
    for key, value in properties.items():
        if str(value).startswith("#"):
            lines.append(f'<cim:{kind}.{key} rdf:resource="#_{value[1:]}"/>')
        elif "Kind." in str(value):
            lines.append(f'<cim:{kind}.{key} rdf:resource="http://iec.ch/TC57/CIM100#{value}"/>')
        else:
            lines.append(f"<cim:{kind}.{key}>{value}</cim:{kind}.{key}>")
    return "\n".join([f'<cim:{kind} rdf:ID="_{identifier}">', *lines, f"</cim:{kind}>"])


def terminals(equipment, *nodes):
    owner = {"ConductingEquipment": f"#{equipment}"}
    return [
        item("Terminal", f"{equipment}.{number}", **owner, ConnectivityNode=f"#{node}", sequenceNumber=number)
        for number, node in enumerate(nodes, 1)
    ]


def document(items):
    namespaces = (
        'xmlns:cim="http://iec.ch/TC57/CIM100#" xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"'
    )
    return "\n".join(
        ['<?xml version="1.0" encoding="utf-8"?>', f"<rdf:RDF {namespaces}>", *items, "</rdf:RDF>"]
    )


def _winding(number, phases, volts, terminal, clock=0):
    code = f"PhaseKind.{phases}"
    return [
        item(
            "TransformerTankEnd",
            f"end{number}",
            TransformerTank="#tank-1",
            Terminal=f"#pole.{terminal}",
            endNumber=number,
            phases=code,
        ),
        item(
            "TransformerEndInfo",
            f"info{number}",
            TransformerTankInfo="#info",
            endNumber=number,
            ratedU=volts,
            ratedS=50_000,
            phaseAngleClock=clock,
        ),
    ]


def _short_circuit(first, second, volts, per_unit):
    ends = {"EnergisedEnd": f"#info{first}", "GroundedEnds": f"#info{second}"}
    ohm = abs(per_unit) * volts**2 / 50_000
    return item(
        "ShortCircuitTest", f"test{first}{second}", **ends, leakageImpedance=ohm, loss=50 * per_unit.real
    )


FEEDER = [
    item("BaseVoltage", "mv", nominalVoltage=12_470),
    *(item("ConnectivityNode", bus) for bus in ("a", "r", "f", "p", "house")),
    item("ConnectivityNode", "b", "Mill Lane"),
    item("EnergySource", "source", BaseVoltage="#mv", voltageMagnitude=12_719.4, r=0.1, x=1, r0=0.2, x0=2),
    item("Recloser", "recloser-1", "R 1", normalOpen="false"),
    item("LoadBreakSwitch", "tie", "Tie", normalOpen="true"),
    item("PerLengthSequenceImpedance", "code", r=3e-4, x=6e-4, r0=7e-4, x0=18e-4),
    item("ACLineSegment", "line-1", "Main St. 1", length=3000, PerLengthImpedance="#code", Location="#route"),
    item("Location", "route"),
    item("PositionPoint", "far", Location="#route", sequenceNumber=2, xPosition=-1.5, yPosition=52.25),
    item("PositionPoint", "near", Location="#route", sequenceNumber=1, xPosition=-1.4, yPosition=52.2),
    item("Fuse", "fuse-1", "F1"),
    item("SwitchPhase", "fuse-b", Switch="#fuse-1", phaseSide1="PhaseKind.B", phaseSide2="PhaseKind.B"),
    item("ACLineSegment", "spur", length=900, WireSpacingInfo="#spacing"),
    item(
        "ACLineSegmentPhase",
        "spur-b",
        ACLineSegment="#spur",
        phase="PhaseKind.B",
        sequenceNumber=1,
        WireInfo="#wire",
    ),
    item(
        "ACLineSegmentPhase",
        "spur-n",
        ACLineSegment="#spur",
        phase="PhaseKind.N",
        sequenceNumber=2,
        WireInfo="#wire",
    ),
    item("OverheadWireInfo", "wire", radius=0.005, gmr=0.0014, rAC50=7e-4),
    item("WireSpacingInfo", "spacing"),
    item("WirePosition", "top", WireSpacingInfo="#spacing", sequenceNumber=1, xCoord=0.2, yCoord=9),
    item("WirePosition", "below", WireSpacingInfo="#spacing", sequenceNumber=2, xCoord=0, yCoord=7),
    item("BaseFrequency", "hertz", frequency=60),
    item("PowerTransformer", "pole"),
    item("TransformerTank", "tank-1", "Pole 7", PowerTransformer="#pole", TransformerTankInfo="#info"),
    item("TransformerTankInfo", "info"),
    *_winding(1, "BN", 7200, terminal=1),
    *_winding(2, "s1N", 120, terminal=2),
    *_winding(3, "s2N", 120, terminal=2, clock=6),
    _short_circuit(1, 2, 7200, 0.018 + 0.02j),
    _short_circuit(1, 3, 7200, 0.018 + 0.02j),
    _short_circuit(2, 3, 120, 0.024 + 0.014j),
    item("BaseVoltage", "lv", nominalVoltage=240),
    item("EnergyConsumer", "home", BaseVoltage="#lv"),
    item("EnergyConsumerPhase", "home-1", EnergyConsumer="#home", phase="PhaseKind.s1", p=20_000, q=5000),
    item("EnergyConsumerPhase", "home-2", EnergyConsumer="#home", phase="PhaseKind.s2", p=9000, q=1000),
    item("EnergyConsumer", "mill", p=2e6, q=9e5, phaseConnection="ConnectionKind.D", LoadResponse="#law"),
    item("LoadResponseCharacteristic", "law", pConstantCurrent=100, qConstantCurrent=100),
    item("LinearShuntCompensator", "bank", bPerSection=300e3 / 12_470**2, maximumSections=2, sections=1),
    item("PowerElectronicsConnection", "solar", p=-4e5, q=0),
    *terminals("source", "a"),
    *terminals("recloser-1", "a", "r"),
    *terminals("tie", "a", "b"),
    *terminals("line-1", "r", "b"),
    *terminals("fuse-1", "b", "f"),
    *terminals("spur", "f", "p"),
    *terminals("pole", "p", "house"),
    *terminals("home", "house"),
    *(terminal for equipment in ("mill", "bank", "solar") for terminal in terminals(equipment, "b")),
]

OPENDSS = """New Circuit.c bus1=a basekv=12.47 pu=1.02 r1=0.1 x1=1 r0=0.2 x0=2
Set EarthModel=Carson
New Line.r bus1=a bus2=r switch=y r1=1e-3 r0=1e-3 x1=0 x0=0
New Line.main bus1=r bus2="Mill Lane" r1=0.3 x1=0.6 r0=0.7 x0=1.8 c1=0 c0=0 length=3
New Line.f phases=1 bus1="Mill Lane.2" bus2=f.2 switch=y r1=1e-3 r0=1e-3 x1=0 x0=0
New WireData.w rac=0.7 runits=km gmrac=1.4 gmrunits=mm radius=5 radunits=mm
New LineGeometry.g nconds=2 nphases=1 cond=1 wire=w x=0.2 h=9 units=m cond=2 wire=w x=0 h=7 units=m reduce=y
New Line.spur bus1=f.2 bus2=p.2 geometry=g length=900 units=m
New Transformer.t phases=1 windings=3 buses=[p.2 house.1.0 house.0.2] kvs=[7.2 .12 .12] kvas=[50 50 50]
~ %rs=[0.6 1.2 1.2] xhl=2 xht=2 xlt=1.4
New Load.one phases=1 bus1=house.1 kv=0.12 kw=20 kvar=5 vminpu=0.9
New Load.two phases=1 bus1=house.2 kv=0.12 kw=9 kvar=1 vminpu=0.9
New Load.mill bus1="Mill Lane" conn=delta kv=12.47 kw=2000 kvar=900 model=5
New Capacitor.bank bus1="Mill Lane" kv=12.47 kvar=300
New Generator.solar bus1="Mill Lane" kv=12.47 kw=400 pf=1
Set VoltageBases=[12.47 0.208]
CalcVoltageBases
"""
