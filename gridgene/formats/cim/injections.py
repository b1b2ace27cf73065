"""CIM's sources, loads, generators and capacitors, as OpenDSS."""

import math

from gridgene.errors import InputError
from gridgene.formats.cim.graph import Item
from gridgene.formats.cim.writer import NEUTRAL, Writer, array, is_split
from gridgene.network.model import Kind

_SOURCES = ("EnergySource", "ExternalNetworkInjection")
_CONSUMERS = ("EnergyConsumer", "ConformLoad", "NonConformLoad", "StationSupply")
_LOADS = (*_CONSUMERS, "EquivalentInjection", "AsynchronousMachine")
_GENERATORS = ("PowerElectronicsConnection", "SynchronousMachine")
CLASSES = (*_SOURCES, *_LOADS, *_GENERATORS, "LinearShuntCompensator")
_NEXT_PHASE = {"A": "B", "B": "C", "C": "A", "s1": "s2", "s2": "s1"}
_LOAD_MODELS = {(0, 0): 1, (2, 2): 2, (1, 1): 5}  # OpenDSS's, by the exponents of P and Q
_BAND = "vminpu=0.9 vmaxpu=1.1"  # CIM sets no limits to a load's law. Beyond these it is an impedance.
_MIN_SOURCE_OHM = 1e-4
_MAX_SECTIONS = 100


def write_sources(writer: Writer) -> list[Item]:
    """Returns them. Where some hold a voltage, an `EnergySource` that states none is only an injection."""
    sources = list(filter(writer.is_in_service, writer.equipment(*_SOURCES)))
    sources = [
        one for one in sources if one.kind != "EnergySource" or "voltageMagnitude" in one.values
    ] or sources
    terminals = [writer.terminal(source) for source in sources]
    if not sources:
        heads = ((feeder, feeder.one("Terminal")) for feeder in writer.graph.items("Feeder"))
        fed = {feeder: terminal for feeder, terminal in heads if terminal}
        if not fed:
            cause = "the model needs an EnergySource, an ExternalNetworkInjection or a feeder's head terminal"
            raise InputError(cause, file=writer.graph.name)
        sources = list(fed)
        terminals = list(fed.values())
    for index, (source, terminal) in enumerate(zip(sources, terminals, strict=True)):
        settings = f"bus1={writer.bus(terminal)} {_source(writer, source, writer.base_volts(terminal))}"
        writer.write(source, f"new {f'vsource.source{index}' if index else 'circuit.cim'} {settings}")
    return sources


def _source(writer: Writer, source: Item, base_volts: float) -> str:
    control = source.one("RegulatingControl")
    held = control.number("targetValue", default=0) if control else 0
    volts = source.number("voltageMagnitude", default=held) * writer.volts or base_volts
    if volts < 0.75 * base_volts:  # to earth
        volts *= math.sqrt(3)
    positive = complex(source.number("r", default=0), source.number("x", default=0))
    zero = complex(source.number("r0", default=0), source.number("x0", default=0))
    if amperes := source.number("maxInitialSymShCCurrent", default=0):
        direction = complex(source.number("maxR1ToX1Ratio", default=0.1), 1)
        positive = base_volts / math.sqrt(3) / amperes * direction / abs(direction)
        zero = positive * source.number("maxZ0ToZ1Ratio", default=1)
    if not positive:
        writer.script.note("the source has no impedance; set its short-circuit level", source.place)
        positive = 1j * _MIN_SOURCE_OHM
    zero = zero or positive
    return (
        f"basekv={base_volts / 1000} pu={volts / base_volts}"
        f" angle={math.degrees(source.number('voltageAngle', default=0))}"
        f" r1={positive.real} x1={positive.imag} r0={zero.real} x0={zero.imag}"
    )


def write_injections(writer: Writer, sources: list[Item]) -> None:
    for load in filter(writer.is_in_service, writer.equipment(*_LOADS, "EnergySource")):
        if load not in sources:
            _write_load(writer, load)
    for generator in filter(writer.is_in_service, writer.equipment(*_GENERATORS)):
        _write_generator(writer, generator)
    for bank in writer.equipment("LinearShuntCompensator"):
        _write_capacitor(writer, bank)


def _parts(item: Item, kind: str) -> list[Item]:
    return [part for part in item.related(kind) if part.values.get("phase") != NEUTRAL]


def _is_delta(item: Item) -> bool:
    return item.values.get("phaseConnection") == "D"


def _connection(writer: Writer, item: Item, phases: list[str]) -> str:
    """In a delta, phase A stands for the branch from A to B."""
    terminal = writer.terminal(item)
    kv = writer.base_volts(terminal, phases) / 1000
    if not _is_delta(item):
        kv /= math.sqrt(3) if len(phases) == 1 else 1
        return f"phases={len(phases)} bus1={writer.bus(terminal, phases)} conn=wye kv={kv}"
    if len(phases) == 3:
        return f"phases=3 bus1={writer.bus(terminal, phases)} conn=delta kv={kv}"
    ends = phases if len(phases) == 2 else [phases[0], _NEXT_PHASE[phases[0]]]
    kv *= 2 / math.sqrt(3) if is_split(phases) else 1
    return f"phases=1 bus1={writer.bus(terminal, ends)} conn=delta kv={kv}"


def _power_kva(writer: Writer, item: Item, default: complex = 0) -> complex:
    active = item.number("p", "pfixed", "activePower", default=math.nan)
    if math.isnan(active):
        return default
    return complex(active, item.number("q", "qfixed", "reactivePower", default=0)) * writer.watts / 1000


def _write_load(writer: Writer, load: Item) -> None:
    """OpenDSS's loads are balanced, so each phase that CIM lists is one, under the same name."""
    parts = _parts(load, "EnergyConsumerPhase")
    total = _power_kva(writer, load)
    if not {"p", "pfixed", "activePower"} & {name for item in (load, *parts) for name in item.values}:
        text = "loads that state no power draw none; the steady-state (SSH) file may be missing"
        writer.script.note(text, load.place)
    shares = [([writer.phase(part)], _power_kva(writer, part, total / len(parts))) for part in parts]
    name = writer.identifier("load", load)
    for index, (phases, kva) in enumerate(shares or [(writer.phases(load), total)]):
        own = f"load.{name}" + (f"#{index}" if index else "")
        writer.script.spellings[own] = writer.script.spelling(f"load.{name}")
        power = f"kw={kva.real} kvar={kva.imag}"
        writer.write(load, f"new {own} {_connection(writer, load, phases)} {power} {_law(load)} {_BAND}")


def _law(load: Item) -> str:
    """A mix of constant impedance, current and power becomes the exponent with the same slope."""
    if not (response := load.one("LoadResponseCharacteristic")):
        return "model=1"
    exponents = []
    for power in "pq":
        shares = [
            response.number(f"{power}Constant{law}", default=0) for law in ("Impedance", "Current", "Power")
        ]
        mixed = (2 * shares[0] + shares[1]) / (sum(shares) or 1)
        stated = response.number(f"{power}VoltageExponent", default=0)
        exponents.append(stated if response.flag("exponentModel") else mixed)
    models = (model for law, model in _LOAD_MODELS.items() if list(law) == exponents)
    return f"model={next(models, 4)} cvrwatts={exponents[0]} cvrvars={exponents[1]}"


def _write_generator(writer: Writer, generator: Item) -> None:
    """Exports differ in the sign of an output, so all produce power, save a battery that is charging."""
    parts = _parts(generator, "PowerElectronicsConnectionPhase")
    kva = _power_kva(writer, generator, sum(_power_kva(writer, part) for part in parts))
    kva *= math.copysign(1, kva.real)
    battery = generator.one("BatteryUnit")
    law = "model=1"
    if battery and battery.values.get("batteryState") == "charging":
        kva = -kva
    elif generator.kind == "PowerElectronicsConnection":
        law = f"model=7 vminpu={1 / max(generator.number('maxIFault', default=1.2), 1.05)}"
    connection = _connection(writer, generator, writer.phases(generator, parts))
    writer.new("generator", generator, f"{connection} kw={kva.real} kvar={kva.imag} {law}", Kind.GENERATOR)


def _write_capacitor(writer: Writer, bank: Item) -> None:
    parts = _parts(bank, "LinearShuntCompensatorPhase")
    phases = writer.phases(bank, parts)
    susceptances = [
        part.number("bPerSection", default=bank.number("bPerSection", default=0)) for part in parts
    ]
    if len(set(susceptances)) > 1:
        writer.script.note("the phases of a capacitor bank are taken to be of equal size", bank.place)
    susceptance = sum(susceptances) / len(parts) if parts else bank.number("bPerSection")
    volts = writer.base_volts(writer.terminal(bank), phases)
    step_kvar = susceptance * volts**2 / 1000 * (1 if _is_delta(bank) else len(phases) / 3)
    control = bank.one("RegulatingControl")
    control = control if control and control.flag("enabled", default=True) else None
    # The state of a bank under control is that of some past hour, so it starts from its normal one.
    names = ("normalSections", "sections") if control else ("sections", "normalSections")
    closed = round(bank.number(*names, default=1)) * writer.is_in_service(bank)
    connection = _connection(writer, bank, phases)
    if step_kvar < 0 < closed:
        writer.new("reactor", bank, f"{connection} kvar={-step_kvar * closed}")
    if step_kvar <= 0:
        return
    steps = min(max(round(bank.number("maximumSections", default=1)), closed, 1), _MAX_SECTIONS)
    sizes = (
        f"numsteps={steps} kvar={array([step_kvar] * steps)} states={array(n < closed for n in range(steps))}"
    )
    name = writer.new("capacitor", bank, f"{connection} {sizes}", Kind.CAPACITOR)
    if control and writer.is_in_service(bank):
        on, off = _switching_volts(writer, control, volts)
        settings = f"type=voltage ptratio=1 onsetting={on} offsetting={off}"
        writer.new("capcontrol", bank, f"capacitor={name} element=capacitor.{name} {settings}")


def _switching_volts(writer: Writer, control: Item, base_volts: float) -> tuple[float, float]:
    """To earth, at the bank itself. Any other control is written as one that never acts."""
    target = control.number("targetValue", default=0) * writer.volts
    half_band = control.number("targetDeadband", default=0) * writer.volts / 2
    for scale in (1, 1 / math.sqrt(3)):
        is_voltage = math.isclose(target * scale, base_volts / math.sqrt(3), rel_tol=0.2)
        if control.values.get("mode") == "voltage" and is_voltage and half_band > 0:
            return (target - half_band) * scale, (target + half_band) * scale
    writer.script.note(
        "a capacitor that is not switched by voltage is held in its normal state", control.place
    )
    return 0, 1e9
