"""CIM's lines, switches and series compensators, as OpenDSS."""

import math

import numpy as np

from gridgene.formats.cim.graph import Item
from gridgene.formats.cim.writer import NEUTRAL, Writer
from gridgene.network.model import Kind

_SWITCHES = ("Switch", "LoadBreakSwitch", "Disconnector", "Sectionaliser", "Jumper", "ProtectedSwitch", "Cut")
# A protective device only marks its place here, so its current is one that no load reaches.
_DEVICES = {
    "Breaker": ("relay", ""),
    "DisconnectingCircuitBreaker": ("relay", ""),
    "Recloser": ("recloser", "phasetrip=1e8"),
    "Fuse": ("fuse", "ratedcurrent=1e8"),
}
CLASSES = ("ACLineSegment", "SeriesCompensator", *_SWITCHES, *_DEVICES)
_WIRES = {
    "OverheadWireInfo": "wire",
    "ConcentricNeutralCableInfo": "cncable",
    "TapeShieldCableInfo": "tscable",
}
_WIRE_CLASSES = {"wire": "wiredata", "cncable": "cndata", "tscable": "tsdata"}
_MIN_OHM = 1e-6  # OpenDSS cannot invert a line of no impedance.
_MAX_CONDUCTORS = 12


def write_lines(writer: Writer) -> None:
    geometries = _Geometries(writer)
    for line in writer.equipment("ACLineSegment"):
        _write_line(writer, line, geometries)
    for switch in writer.equipment(*_SWITCHES, *_DEVICES):
        _write_switch(writer, switch)
    for series in writer.equipment("SeriesCompensator"):
        impedance = f"r={series.number('r', default=0)} x={series.number('x') or _MIN_OHM}"
        writer.new(
            "reactor", series, f"{_ends(writer, series, writer.phases(series))} {impedance}", Kind.LINE
        )


def _ends(writer: Writer, item: Item, phases: list[str], far_phases: list[str] | None = None) -> str:
    if not 0 < len(phases) <= 3:
        raise item.error(f"it has {len(phases)} phases")
    first = writer.bus(writer.terminal(item, 0), phases)
    return (
        f"phases={len(phases)} bus1={first} bus2={writer.bus(writer.terminal(item, 1), far_phases or phases)}"
    )


def _write_line(writer: Writer, line: Item, geometries: "_Geometries") -> None:
    parts = line.related("ACLineSegmentPhase")
    conductors = writer.phases(line, parts)
    phases = [phase for phase in conductors if phase != NEUTRAL]
    length_km = line.number("length", default=0) * writer.metres / 1000
    per_length = line.one("PerLengthPhaseImpedance", "PerLengthSequenceImpedance")
    spacing = line.datasheet("WireSpacingInfo")
    if spacing and not per_length and not line.number("r", "x", default=0):
        geometry = geometries.of(line, spacing, parts, conductors)
        impedance = f"geometry={geometry} length={max(length_km, 1e-6)} units=km"
    else:
        metres = line.number("length") * writer.metres if per_length else 1
        series, susceptance = _matrices(per_length or line, conductors)
        scale = metres / writer.metres if per_length else 1
        series = series * scale + np.eye(len(phases)) * _MIN_OHM * (abs(series * scale).max() < _MIN_OHM)
        nanofarads = susceptance * scale / (2 * math.pi * writer.frequency_hz) * 1e9
        matrices = {"rmatrix": series.real, "xmatrix": series.imag, "cmatrix": nanofarads}
        impedance = " ".join(
            f"{name}={_lower(values / (length_km or 1))}" for name, values in matrices.items()
        )
        impedance += f" length={length_km} units=km" if length_km else " length=1"
    name = writer.new("line", line, f"{_ends(writer, line, phases)} {impedance}", Kind.LINE)
    if not writer.is_in_service(line):
        writer.write(line, f"open line.{name} 1")


def _lower(matrix: np.ndarray) -> str:
    rows = (" ".join(f"{value:.10g}" for value in row[: index + 1]) for index, row in enumerate(matrix))
    return f"[{' | '.join(rows)}]"


def _matrices(item: Item, conductors: list[str]) -> tuple[np.ndarray, np.ndarray]:
    """The series impedance and shunt susceptance among the phases, in the item's own units."""
    count = sum(conductor != NEUTRAL for conductor in conductors)
    if item.kind == "PerLengthPhaseImpedance":
        return _phase_matrices(item, conductors, count)
    positive = complex(item.number("r"), item.number("x"))
    zero = complex(item.number("r0", default=positive.real), item.number("x0", default=positive.imag))
    charging = item.number("bch", default=0)
    zero_charging = item.number("b0ch", default=charging)
    mutual = np.full((count, count), 1 / 3 if count > 1 else 0)  # One conductor has no sequences.
    identity = np.eye(count)
    series = positive * identity + (zero - positive) * mutual
    return series, charging * identity + (zero_charging - charging) * mutual


def _phase_matrices(code: Item, conductors: list[str], phases: int) -> tuple[np.ndarray, np.ndarray]:
    """Conductors beyond the phases are earthed neutrals, which Kron's reduction removes."""
    entries = code.related("PhaseImpedanceData")
    size = (math.isqrt(8 * len(entries) + 1) - 1) // 2
    size = int(code.number("conductorCount", default=size))
    if not phases <= size <= _MAX_CONDUCTORS or len(entries) < size:
        raise code.error(
            f"its {len(entries)} entries for {size} conductors do not fit a line of {phases} phases"
        )
    series = np.zeros((size, size), complex)
    susceptance = np.zeros((size, size))
    by_column = [(row, column) for column in range(size) for row in range(column, size)]
    for index, entry in enumerate(entries):
        row, column = by_column[index % len(by_column)]
        row = int(entry.number("row", default=row + 1)) - 1
        column = int(entry.number("column", default=column + 1)) - 1
        if not (0 <= row < size and 0 <= column < size):
            raise code.error(f"an entry lies outside its {size} conductors")
        series[row, column] = series[column, row] = complex(entry.number("r"), entry.number("x"))
        susceptance[row, column] = susceptance[column, row] = entry.number("b", default=0)
    listed = conductors if len(conductors) == size else [c for c in conductors if c != NEUTRAL]
    kept = [index for index, conductor in enumerate(listed) if conductor != NEUTRAL]
    neutrals = [index for index in range(size) if index not in kept]
    coupling = series[np.ix_(kept, neutrals)]
    reduced = series[np.ix_(kept, kept)]
    if neutrals:
        reduced = reduced - coupling @ np.linalg.pinv(series[np.ix_(neutrals, neutrals)]) @ coupling.T
    return reduced, susceptance[np.ix_(kept, kept)]


class _Geometries:
    """Writes each wire, and each arrangement of wires, once."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._wires: dict[Item, str] = {}
        self._geometries: dict[str, str] = {}

    def of(self, line: Item, spacing: Item, parts: list[Item], conductors: list[str]) -> str:
        """The name of the line's geometry. Without per-phase parts, any further position holds a neutral."""
        positions = spacing.related("WirePosition")
        shared = line.datasheet(*_WIRES)
        wires = [part.datasheet(*_WIRES) or shared for part in parts] or [shared] * len(positions)
        if not len(conductors) <= len(positions) <= _MAX_CONDUCTORS:
            raise line.error(
                f"its {len(conductors)} conductors do not fit the {len(positions)} of its spacing"
            )
        conductors = conductors + [NEUTRAL] * (len(wires) - len(conductors))
        phases = sum(conductor != NEUTRAL for conductor in conductors)
        order = sorted(range(len(wires)), key=lambda index: conductors[index] == NEUTRAL)
        settings = f"nconds={len(wires)} nphases={phases}"
        for number, index in enumerate(order, 1):
            if (wire := wires[index]) is None:
                raise line.error("it has a spacing, but a conductor has no WireInfo")
            x, height = (positions[index].number(axis) for axis in ("xCoord", "yCoord"))
            settings += f" cond={number} {_WIRES[wire.kind]}={self._wire(wire)} x={x} h={height} units=m"
        if settings not in self._geometries:
            self._geometries[settings] = name = f"g{len(self._geometries)}"
            self._writer.write(line, "set earthmodel=carson")
            self._writer.write(line, f"new linegeometry.{name} {settings} reduce=yes")
            if not self._writer.states_frequency:
                hertz = self._writer.frequency_hz
                self._writer.script.note(f"there is no BaseFrequency, so line constants are for {hertz:g} Hz")
        return self._geometries[settings]

    def _wire(self, wire: Item) -> str:
        if wire not in self._wires:
            form = _WIRES[wire.kind]
            settings = (
                f"runits=m gmrunits=m radunits=m radius={wire.positive('radius')}"
                f" gmrac={wire.positive('gmr')}"
                f" rac={wire.positive('rAC50', 'rAC25', 'rAC75', 'rDC20')}"
            )
            if form != "wire":
                settings += (
                    f" epsr={wire.number('relativePermittivity', default=2.3)}"
                    f" inslayer={wire.positive('insulationThickness')}"
                    f" diains={wire.positive('diameterOverInsulation')}"
                )
            if form == "cncable":
                settings += (
                    f" diacable={wire.positive('diameterOverNeutral', 'diameterOverJacket')}"
                    f" k={wire.positive('neutralStrandCount'):.0f}"
                    f" diastrand={2 * wire.positive('neutralStrandRadius')}"
                    f" gmrstrand={wire.positive('neutralStrandGmr')}"
                    f" rstrand={wire.positive('neutralStrandRDC20')}"
                )
            if form == "tscable":
                tape = wire.positive("tapeThickness")
                settings += (
                    f" diacable={wire.positive('diameterOverJacket')} tapelayer={tape}"
                    f" diashield={wire.positive('diameterOverScreen') + 2 * tape}"
                    f" tapelap={wire.number('tapeLap', default=20)}"
                )
            self._wires[wire] = self._writer.new(_WIRE_CLASSES[form], wire, settings)
        return self._wires[wire]


def _write_switch(writer: Writer, switch: Item) -> None:
    parts = [part for part in switch.related("SwitchPhase") if part.values.get("phaseSide1") != NEUTRAL]
    phases = [writer.phase(part, "phaseSide1") for part in parts] or writer.phases(switch)
    far_phases = [writer.phase(part, "phaseSide2") for part in parts if "phaseSide2" in part.values]
    ideal = "switch=yes r1=0.001 r0=0.001 x1=0 x0=0 c1=0 c0=0"
    name = writer.new("line", switch, f"{_ends(writer, switch, phases, far_phases)} {ideal}", Kind.LINE)
    if switch.kind in _DEVICES:
        kind, setting = _DEVICES[switch.kind]
        component = None if kind == "fuse" else Kind.BREAKER
        writer.new(kind, switch, f"monitoredobj=line.{name} {setting}", component)
    if switch.flag("open", "normalOpen") or not writer.is_in_service(switch):
        writer.write(switch, f"open line.{name} 1")
    for number, part in enumerate(parts, 1):
        if not part.flag("closed", default="open" in switch.values or not part.flag("normalOpen")):
            writer.write(switch, f"open line.{name} 1 {number}")
