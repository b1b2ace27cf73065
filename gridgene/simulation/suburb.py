"""A small unbalanced feeder, made up for tests and the demo.

A 4.16 kV trunk has a recloser, then a bank of single-phase regulators, then a second recloser. Six
single-phase laterals feed 24 service transformers. One capacitor bank is switched, and one is fixed.
"""

from functools import cache

from gridgene.simulation.customers import MeteredFeeder, metered_feeder

_TRUNK_SECTIONS = 8
_REGULATED_BUS = 4
# The bus of the trunk, the phase, and the side on which it is drawn.
_LATERALS = ((1, 1, 1), (2, 2, -1), (3, 3, 1), (6, 3, -1), (7, 1, 1), (8, 2, -1))
_LATERAL_KW = (27, 22, 36, 30)  # at each pole in turn

_HEAD = """! A made-up suburban feeder. Written by GridGene.
Clear
New Circuit.suburb bus1=n0 basekv=4.16 pu=1.03 r1=0.02 x1=0.2 r0=0.02 x0=0.2
New Linecode.trunk nphases=3 units=km rmatrix=[0.29|0.1 0.29|0.1 0.1 0.29]
~ xmatrix=[0.67|0.31 0.65|0.24 0.26 0.66] cmatrix=[9|-3 10|-1 -2 9]
New Linecode.lateral nphases=1 units=km rmatrix=[0.83] xmatrix=[0.84] cmatrix=[7]"""
_TAIL = """New Relay.CB1 MonitoredObj=Line.L1
New Recloser.R1 MonitoredObj=Line.L3 PhaseTrip=400
New Recloser.R2 MonitoredObj=Line.L6 PhaseTrip=400
New Capacitor.C1 bus1=n2 kv=4.16 kvar=90
New Capacitor.C2 bus1=n7 kv=4.16 kvar=150
New CapControl.C2 capacitor=C2 element=Line.L1 type=kvar onsetting=100 offsetting=-100
Set VoltageBases=[4.16]
CalcVoltageBases"""


def primary_script() -> str:
    """The primary as an OpenDSS script, with a spot load at each pole of the laterals."""
    lines = [_HEAD]
    coordinates = {f"n{bus}": (700 * bus, 0) for bus in range(_TRUNK_SECTIONS + 1)}
    coordinates[f"n{_REGULATED_BUS}r"] = (700 * _REGULATED_BUS + 200, 0)
    for bus in range(1, _TRUNK_SECTIONS + 1):
        start = f"n{bus - 1}r" if bus - 1 == _REGULATED_BUS else f"n{bus - 1}"
        lines.append(f"New Line.L{bus} bus1={start} bus2=n{bus} linecode=trunk length=0.7 units=km")
    for phase, letter in enumerate("ABC", 1):
        ends = f"n{_REGULATED_BUS}.{phase} n{_REGULATED_BUS}r.{phase}"
        lines += [
            f"New Transformer.Reg{letter} phases=1 buses=[{ends}] kvs=[2.402 2.402] kvas=[1000 1000] xhl=0.01"
            " %loadloss=0.001",
            f"New RegControl.Reg{letter} transformer=Reg{letter} winding=2 vreg=122.5 band=2 ptratio=20"
            " ctprim=100 r=1.5 x=2",
        ]
    for root, phase, side in _LATERALS:
        start = f"n{root}"
        for pole, kw in enumerate(_LATERAL_KW, 1):
            end = f"n{root}{pole}"
            lines += [
                f"New Line.L{root}{pole} phases=1 bus1={start}.{phase} bus2={end}.{phase} linecode=lateral"
                " length=0.3 units=km",
                f"New Load.{end} phases=1 bus1={end}.{phase} kv=2.402 kw={kw} pf=0.93",
            ]
            coordinates[end] = (700 * root, 300 * pole * side)
            start = end
    drawing = [f"SetBusXY bus={name} x={x} y={y}" for name, (x, y) in coordinates.items()]
    return "\n".join([*lines, _TAIL, *drawing, ""])


@cache
def feeder() -> MeteredFeeder:
    """With its transformers `t1` to `t24`, and their 72 customers `m1` to `m72`."""
    return metered_feeder(primary_script())
