"""CIM's transformers, tanks and tap changers, as OpenDSS."""

import math
from dataclasses import dataclass
from itertools import combinations

from gridgene.formats.cim.graph import Item
from gridgene.formats.cim.writer import NEUTRAL, THREE_PHASES, Writer, phases_in
from gridgene.network.model import Kind

_MIN_REACTANCE_PU = 1e-6
_PT_VOLTS = 120.0
_REVERSED = 6  # the clock number of the second half of a centre-tapped winding
_LEADING = (5, 11)  # clock numbers at which the low side leads, as in Dyn11

Pairs = dict[tuple[int, int], complex]
"""The short-circuit impedance between each two windings, per unit on the first winding's rating."""


@dataclass(frozen=True)
class _Winding:
    end: Item
    rating: Item  # the end itself, or its tank's catalogue entry
    terminal: Item
    conductors: list[str]
    volts: float

    @property
    def is_three_phase(self) -> bool:
        return set(THREE_PHASES) <= set(self.conductors)

    @property
    def is_delta(self) -> bool:
        if self.is_three_phase:
            return self.rating.values.get("connectionKind") == "D"
        return NEUTRAL not in self.conductors

    @property
    def coil_volts(self) -> float:
        return self.volts / (math.sqrt(3) if self.is_three_phase and not self.is_delta else 1)


def write_transformers(writer: Writer) -> None:
    """Each tank is a transformer of its own, as is a transformer that has ends and no tanks."""
    for transformer in filter(writer.is_in_service, writer.equipment("PowerTransformer")):
        tanks = transformer.related("TransformerTank")
        for tank in tanks:
            windings = _tank_windings(writer, tank)
            _write(writer, tank, windings, *_tested(writer, windings))
        if not tanks:
            ends = _counted(transformer, transformer.related("PowerTransformerEnd"))
            windings = [_winding(writer, end, end) for end in ends]
            _write(writer, transformer, windings, *_meshed(writer, windings))


def _counted(owner: Item, ends: list[Item]) -> list[Item]:
    if len(ends) not in (2, 3):
        raise owner.error(f"it has {len(ends)} windings; a transformer has 2 or 3")
    return ends


def _tank_windings(writer: Writer, tank: Item) -> list[_Winding]:
    ends = _counted(tank, tank.related("TransformerTankEnd"))
    info = tank.datasheet("TransformerTankInfo")
    if not info and (whole := tank.datasheet("PowerTransformerInfo")):
        info = whole.one("TransformerTankInfo")
    ratings = info.related("TransformerEndInfo") if info else []
    if len(ratings) != len(ends):
        raise tank.error("it needs a TransformerTankInfo with each winding; export the catalogue too")
    return [_winding(writer, end, rating) for end, rating in zip(ends, ratings, strict=True)]


def _winding(writer: Writer, end: Item, rating: Item) -> _Winding:
    if not (terminal := end.one("Terminal")):
        raise end.error("it has no terminal")
    conductors = phases_in(end.values.get("orderedPhases") or end.values.get("phases", "")) or [*THREE_PHASES]
    if len(conductors) == 1:
        conductors.append(NEUTRAL)
    if rating.number("phaseAngleClock", default=0) == _REVERSED and conductors[1:] == [NEUTRAL]:
        conductors.reverse()
    winding = _Winding(end, rating, terminal, conductors, rating.positive("ratedU") * writer.volts)
    if not winding.is_three_phase:
        del conductors[2:]
        writer.base_volts(terminal, conductors)
    return winding


def _rated_va(writer: Writer, windings: list[_Winding]) -> float:
    """Planning tools may state none. Impedances are in ohms, so any base serves."""
    return windings[0].rating.number("ratedS", default=0) * writer.watts or 1e6


def _meshed(writer: Writer, windings: list[_Winding]) -> tuple[Pairs, complex]:
    """From mesh impedances, or else each end's own. Also the core's admittance, per unit."""
    base_ohm = [winding.volts**2 / _rated_va(writer, windings) for winding in windings]
    ends = [winding.end for winding in windings]
    pairs = {}
    for first, second in combinations(range(len(ends)), 2):
        meshes = ends[first].related("TransformerMeshImpedance")
        if mesh := next((mesh for mesh in meshes if ends[second] in mesh.neighbours), None):
            side = second if mesh.references.get("FromTransformerEnd") is ends[second] else first
            pairs[first, second] = complex(mesh.number("r", default=0), mesh.number("x")) / base_ohm[side]
            continue
        stars = [ends[side].one("TransformerStarImpedance") or ends[side] for side in (first, second)]
        if not any("x" in star.values for star in stars):
            raise ends[first].error("it has neither a reactance nor a TransformerMeshImpedance", "x")
        own = (complex(star.number("r", default=0), star.number("x", default=0)) for star in stars)
        pairs[first, second] = sum(z / base_ohm[side] for z, side in zip(own, (first, second), strict=True))
    cores = (end.one("TransformerCoreAdmittance") or end for end in ends)
    admittances = (complex(core.number("g", default=0), abs(core.number("b", default=0))) for core in cores)
    return pairs, sum(admittance * ohm for admittance, ohm in zip(admittances, base_ohm, strict=True))


def _tested(writer: Writer, windings: list[_Winding]) -> tuple[Pairs, complex]:
    """From a tank's short-circuit and no-load tests, whose losses are in kW."""
    rated_va = _rated_va(writer, windings)
    ratings = [winding.rating for winding in windings]
    base_ohm = [winding.volts**2 / rated_va for winding in windings]
    pairs = {}
    for first, second in combinations(range(len(ratings)), 2):
        tests = ratings[first].related("ShortCircuitTest")
        if not (test := next((test for test in tests if ratings[second] in test.neighbours), None)):
            raise ratings[first].error(f"it has no ShortCircuitTest against winding {second + 1}")
        side = second if test.references.get("EnergisedEnd") is ratings[second] else first
        impedance = test.number("leakageImpedance") / base_ohm[side]
        test_va = test.number("basePower", default=0) * writer.watts or rated_va
        resistance = test.number("loss", default=0) * 1000 * rated_va / test_va**2
        resistance = resistance or sum(
            ratings[n].number("r", default=0) / base_ohm[n] for n in (first, second)
        )
        pairs[first, second] = complex(resistance, math.sqrt(max(impedance**2 - resistance**2, 0)))
    if not (test := next((found for rating in ratings if (found := rating.one("NoLoadTest"))), None)):
        return pairs, 0j
    loss = test.number("loss", default=0) * 1000 / rated_va
    exciting = test.number("excitingCurrent", default=0) / 100
    return pairs, complex(loss, math.sqrt(max(exciting**2 - loss**2, 0)))


def _write(writer: Writer, item: Item, windings: list[_Winding], pairs: Pairs, core: complex) -> None:
    if len({winding.is_three_phase for winding in windings}) > 1:
        raise item.error("its windings have different numbers of phases")
    kva = _rated_va(writer, windings) / 1000
    total = sum(impedance.real for impedance in pairs.values()) / 2
    settings = [f"phases={3 if windings[0].is_three_phase else 1} windings={len(windings)}"]
    for index, winding in enumerate(windings):
        # In the star equivalent, a winding has half of all the pairs' resistance, less the pair without it.
        resistance = total - sum(z.real for pair, z in pairs.items() if index not in pair)
        settings.append(
            f"wdg={index + 1} {_connection(writer, winding)} kv={winding.volts / 1000} kva={kva}"
            f" %r={100 * resistance} {_taps(winding)}"
        )
    names = {(0, 1): "xhl", (0, 2): "xht", (1, 2): "xlt"}
    settings += [f"{names[pair]}={100 * (z.imag or _MIN_REACTANCE_PU)}" for pair, z in pairs.items()]
    settings.append(f"%noloadloss={100 * core.real} %imag={100 * core.imag}")
    if any(winding.rating.number("phaseAngleClock", default=0) in _LEADING for winding in windings):
        settings.append("leadlag=lead")
    name = writer.new("transformer", item, " ".join(settings), Kind.TRANSFORMER)
    for winding in windings:
        if changer := winding.end.one("RatioTapChanger"):
            _write_control(writer, name, changer, winding, windings)


def _connection(writer: Writer, winding: _Winding) -> str:
    """A star point is solidly earthed unless the end says otherwise."""
    conductors = [c for c in winding.conductors if c != NEUTRAL or not winding.is_three_phase]
    bus = writer.bus(winding.terminal, conductors)
    if winding.is_delta or not winding.is_three_phase:
        return f"bus={bus} conn={'delta' if winding.is_delta else 'wye'}"
    end = winding.end
    kind = winding.rating.values.get("connectionKind", "Y")
    if kind.startswith("Z"):
        writer.script.note("zigzag windings are read as star windings", end.place)
    if not (kind.endswith("n") or end.flag("grounded", default=True)):
        return f"bus={bus}.4 conn=wye rneut=-1"
    resistance, reactance = (end.number(name, default=0) for name in ("rground", "xground"))
    if resistance or reactance:
        return f"bus={bus}.4 conn=wye rneut={resistance} xneut={reactance}"
    return f"bus={bus} conn=wye"


def _taps(winding: _Winding) -> str:
    if not (changer := winding.end.one("RatioTapChanger")):
        return ""
    neutral = changer.number("neutralStep", default=0)
    increment = changer.number("stepVoltageIncrement") / 100
    state = changer.one("SvTapStep")
    step = state.number("position") if state else changer.number("step", "normalStep", default=neutral)
    steps = changer.number("lowStep"), changer.number("highStep")
    lowest, highest = sorted(1 + (one - neutral) * increment for one in steps)
    if lowest == highest:
        return ""
    limits = f"mintap={lowest} maxtap={highest} numtaps={abs(steps[1] - steps[0]):.0f}"
    return f"{limits} tap={1 + (step - neutral) * increment}"


def _write_control(
    writer: Writer, name: str, changer: Item, tapped: _Winding, windings: list[_Winding]
) -> None:
    control = changer.one("TapChangerControl")
    is_on = changer.flag("controlEnabled", "ltcFlag", default=True)
    if not (control and is_on and control.flag("enabled", default=True)):
        return
    sensed = control.one("Terminal")
    node = writer.node(sensed or tapped.terminal)
    regulated = next((winding for winding in windings if writer.node(winding.terminal) is node), None)
    if not regulated or control.values.get("mode", "voltage") != "voltage":
        text = "a tap changer that controls anything but its own transformer's voltage is held at its step"
        writer.script.note(text, control.place)
        return
    info = changer.datasheet("TapChangerInfo") or changer
    pt_ratio = changer.number("ptRatio", default=info.number("ptRatio", default=0))
    pt_ratio = pt_ratio or regulated.coil_volts / _PT_VOLTS
    nominal = regulated.coil_volts / pt_ratio
    target = control.positive("targetValue")
    # Exports give the target in the relay's volts, per unit, or in the primary's, to earth or between phases.
    units = (nominal, 1, regulated.coil_volts / writer.volts, regulated.volts / writer.volts)
    scale = nominal / min(units, key=lambda unit: abs(math.log(target / unit)))
    two_steps = 2 * abs(changer.number("stepVoltageIncrement")) / 100 * nominal
    settings = (
        f"transformer={name} winding={windings.index(regulated) + 1} tapwinding={windings.index(tapped) + 1}"
        f" vreg={target * scale} band={control.number('targetDeadband', default=0) * scale or two_steps}"
        f" ptratio={pt_ratio} delay={changer.number('initialDelay', default=15)}"
    )
    if control.flag("lineDropCompensation"):
        settings += (
            f" ctprim={(changer if 'ctRating' in changer.values else info).positive('ctRating')}"
            f" r={control.number('lineDropR', default=0)} x={control.number('lineDropX', default=0)}"
        )
    if regulated.is_three_phase and (phase := control.values.get("monitoredPhase", "")[:1]) in THREE_PHASES:
        settings += f" ptphase={THREE_PHASES.index(phase) + 1}"
    writer.new("regcontrol", changer, settings)
