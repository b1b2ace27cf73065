"""The transformers, capacitors, reactors and regulators of the circuit that OpenDSS holds."""

import math
from dataclasses import dataclass

import numpy as np
from opendssdirect import dss

from gridgene.errors import InputError
from gridgene.formats.opendss.elements import (
    Nodes,
    active_admittance,
    active_buses,
    each,
    is_delta,
    number,
    numbers,
)
from gridgene.formats.opendss.script import Script
from gridgene.network.circuit import (
    EARTH,
    Capacitor,
    Equipment,
    NodePair,
    Regulator,
    RegulatorControl,
    Transformer,
    Winding,
)

_SOLID_OHM = 1e-6  # what OpenDSS makes of a solid earth


@dataclass(frozen=True)
class Apparatus:
    equipment: Equipment
    transformers: tuple[Transformer, ...]
    capacitors: tuple[Capacitor, ...]
    regulators: tuple[Regulator, ...]


def read_apparatus(nodes: Nodes, script: Script) -> Apparatus:
    """With taps and steps where the power flow left them."""
    controls = {control.Transformer().lower(): control.Name() for control in dss.RegControls}
    switched = {control.Capacitor().lower() for control in dss.CapControls}
    entries = _Entries()
    transformers: list[Transformer] = []
    regulators: list[Regulator] = []
    capacitors = []
    for name in each("transformer"):
        ends = nodes.of_active()
        admittance = active_admittance()
        windings = _windings(ends)
        spelt = script.spelling(f"transformer.{name}")
        first = entries.count
        kva = dss.Transformers.kVA()
        if name in controls:
            dss.RegControls.Name(controls[name])
            entries.add(ends, admittance, len(regulators), dss.RegControls.TapWinding() - 1)
            regulators.append(_regulator(spelt, len(transformers), windings, nodes))
        else:
            entries.add(ends, admittance)
        transformers.append(Transformer(spelt, windings, kva, (first, entries.count)))
    for name in each("capacitor"):
        ends = nodes.of_active()
        entries.add(ends, active_admittance())
        if len(set(active_buses())) == 1:
            capacitors.append(_capacitor(script.spelling(f"capacitor.{name}"), ends, name in switched))
    for _ in each("reactor"):
        entries.add(nodes.of_active(), active_admittance())
    for name in each("load"):
        _earth_star_point(name, entries, nodes, script)
    return Apparatus(entries.equipment(), tuple(transformers), tuple(capacitors), tuple(regulators))


class _Entries:
    """Gathers the columns of `Equipment`."""

    def __init__(self) -> None:
        self._columns = [[np.zeros(0, kind)] for kind in (int, int, complex, int, int)]
        self.count = 0

    def add(self, ends: np.ndarray, admittance: np.ndarray, regulator: int = -1, tapped: int = -1) -> None:
        """`tapped` is the terminal whose turns the regulator changes."""
        nodes = ends.ravel()
        on_tap = np.repeat(np.arange(len(ends)) == tapped, ends.shape[1]).astype(int)
        i, j = np.nonzero((nodes[:, None] != EARTH) & (nodes != EARTH) & (admittance != 0))
        values = nodes[i], nodes[j], admittance[i, j], np.full(len(i), regulator), on_tap[i] + on_tap[j]
        for column, value in zip(self._columns, values, strict=True):
            column.append(value)
        self.count += len(i)

    def equipment(self) -> Equipment:
        return Equipment(*map(np.concatenate, self._columns))


def _earth_star_point(name: str, entries: _Entries, nodes: Nodes, script: Script) -> None:
    """Of the active load. With an impedance there, OpenDSS's own iteration drifts and settles nowhere."""
    if number("rneut") < 0 or is_delta():
        return
    star_point = nodes.of_active()[:, -1:]
    if star_point.item() == EARTH:
        return
    if number("rneut") or number("xneut"):
        file, row = script.place_of(f"load.{name}")
        cause = (
            f"the load {script.spelling(f'load.{name}')!r} has rneut or xneut, which OpenDSS does not solve"
            " reliably; earth its neutral through a Reactor instead"
        )
        raise InputError(cause, file=file, row=row)
    entries.add(star_point, np.array([[1 / _SOLID_OHM]]))


def _windings(ends: np.ndarray) -> tuple[Winding, ...]:
    """Those of the active transformer, which is left at its first winding."""
    transformer = dss.Transformers
    phases = dss.CktElement.NumPhases()
    windings = []
    for index, terminal in enumerate(ends.tolist()):
        transformer.Wdg(index + 1)
        in_delta = transformer.IsDelta() and phases > 1
        coils = _delta(terminal[:phases]) if in_delta else [(n, terminal[-1]) for n in terminal[:phases]]
        volts = transformer.kV() * 1000 / (1 if in_delta or phases == 1 else math.sqrt(3))
        windings.append(Winding(tuple(coils), volts, transformer.Tap()))
    transformer.Wdg(1)
    return tuple(windings)


def _delta(nodes: list[int]) -> list[NodePair]:
    return list(zip(nodes, nodes[1:] + nodes[:1], strict=True))


def _capacitor(name: str, ends: np.ndarray, is_controlled: bool) -> Capacitor:
    bank = dss.Capacitors
    phases = dss.CktElement.NumPhases()
    terminals = ends.tolist()
    if bank.IsDelta():
        units = _delta(terminals[0])[:phases]
    else:
        units = list(zip(terminals[0], terminals[1], strict=True))
    volts = bank.kV() * 1000 / (1 if bank.IsDelta() or phases == 1 else math.sqrt(3))
    steps_kvar = np.array(numbers("kvar"))
    is_closed = not any(dss.CktElement.IsOpen(end + 1, 0) for end in range(len(terminals)))
    in_service = is_closed * float(steps_kvar @ bank.States() / (steps_kvar.sum() or 1))
    return Capacitor(name, tuple(units), steps_kvar.sum() / phases, volts, in_service, is_controlled)


def _regulator(name: str, transformer: int, windings: tuple[Winding, ...], nodes: Nodes) -> Regulator:
    """That of the active control and transformer."""
    control = dss.RegControls
    regulated = control.Winding() - 1
    tapped = control.TapWinding() - 1
    output = windings[regulated]
    phase = dss.Properties.Value("ptphase")
    coil = min(int(phase), len(output.coils)) - 1 if phase.isdigit() else 0
    sensed = output.coils[coil]
    pt_ratio = control.PTRatio()
    compensation = control.ForwardR(), control.ForwardX()
    if remote := control.MonitoredBus():
        bus, *conductors = remote.lower().split(".")
        sensed = nodes.numbers.get((bus, int(conductors[0]) if conductors else coil + 1), sensed[0]), EARTH
        pt_ratio = number("remoteptratio")
        compensation = 0.0, 0.0
    settings = RegulatorControl(
        control.ForwardVreg(),
        control.ForwardBand(),
        pt_ratio,
        control.CTPrimary(),
        *compensation,
        sensed,
        coil,
        control.Delay(),
    )
    changer = dss.Transformers
    changer.Wdg(tapped + 1)
    return Regulator(
        name,
        transformer,
        input=windings[0 if regulated else 1],
        output=output,
        tap=changer.Tap(),
        step=(changer.MaxTap() - changer.MinTap()) / changer.NumTaps(),
        min_tap=changer.MinTap(),
        max_tap=changer.MaxTap(),
        control=settings,
        taps_output=tapped == regulated,
    )
