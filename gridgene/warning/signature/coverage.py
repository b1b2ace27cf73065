"""Detectability: which components a set of meters can see, and tell apart, judged from the network alone.

It needs no history, so it assumes even loads and ordinary meters. A backtest gives the grid's own figures.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import compress

import numpy as np
from scipy import linalg

from gridgene.faults import Defect
from gridgene.network.components import grid_components
from gridgene.network.measurement import ASSUMED_REACTIVE_SHARE, MeasurementModel
from gridgene.network.model import Component, Kind, Network
from gridgene.network.sensitivity import Sensitivity
from gridgene.readings import QUANTITIES, Channel, Meter, Quantity
from gridgene.warning.signature.channels import Channels
from gridgene.warning.signature.hypotheses import Hypothesis
from gridgene.warning.signature.neighbourhoods import Group
from gridgene.warning.signature.observed import unit
from gridgene.warning.signature.physics import PRIMARY_VOLTS, Physics
from gridgene.warning.signature.regulators import find_sides
from gridgene.warning.signature.residuals import Layout
from gridgene.warning.signature.setup import Configuration

_VOLTAGE_NOISE_PU = 0.001
_POWER_NOISE_SHARE = 0.01
_MIN_FLOW_SHARE = 0.05  # of the grid's load: a meter on an idle line still has noise
_AVERAGED_SAMPLES = 16
# What cannot be predicted over those samples: of each load, of all together, of the supply, and of each tap.
_LOAD_SWING_SHARE = 0.15
_COMMON_SWING_SHARE = 0.05
_SOURCE_SWING_PU = 0.005
_GENERATOR_SWING_SHARE = 0.02  # of the grid's load: a generator is usually far larger than one load
_SEEN = 4.5  # standard deviations: about where a budget of one false warning a week puts the threshold
_DISTINCT = 2.0
_LISTED_LOOKALIKES = 8
_CHUNK = 512  # hypotheses whose likenesses are held at once


class Visibility(StrEnum):
    NAMED = "named"  # a warning can name it
    SEEN = "seen"  # a warning comes, but may name a lookalike
    UNSEEN = "unseen"


@dataclass(frozen=True)
class Detectability:
    component: Component
    visibility: Visibility
    spreads: float  # the standard deviations by which its faintest defect stands out, at a serious size
    lookalikes: tuple[Component, ...] = ()  # the likest first


def find_coverage(
    network: Network, meters: Sequence[Meter], reported: Mapping[str, Collection[str]] | None = None
) -> tuple[Detectability, ...]:
    """An entry for each component that a warning could name, if there were meters enough.

    Args:
        network: With its switches as they stand.
        meters: A customer's needs no bus.
        reported: The `QUANTITIES` of each meter. One that it omits reports all.
    """
    bare = MeasurementModel(network, (), (), np.zeros(0, bool))
    found = {one: Detectability(one, Visibility.UNSEEN, 0.0) for one in _nameable(bare, meters)}
    channels = _assume_channels(bare, tuple(one for one in meters if not _is_dead(bare, one)), reported or {})
    if not len(channels):
        return tuple(found.values())
    physics = Physics(network, channels)
    layout = Layout.fit(
        channels, channels.means[None], [Group(np.arange(len(channels)), np.arange(0))], physics
    )
    defects = [one for one in Configuration(layout, physics, trusts_lines=True).hypotheses if one.component]
    views = _whitened(physics, defects)
    sizes = np.linalg.norm(views, axis=1)
    directions = unit(views)
    watched = {physics.model.circuit.regulators[index].name for index in find_sides(layout, physics)}
    order = np.argsort(-sizes, kind="stable")  # Each component ends with its faintest defect.
    for chunk in np.array_split(order, 1 + len(order) // _CHUNK):
        for index, cosines in zip(chunk, directions[chunk] @ directions.T, strict=True):
            component = defects[index].component
            assert component
            size = round(float(sizes[index]), 1)
            distances = size * np.sqrt(1 - cosines.clip(0, 1) ** 2)
            close = np.flatnonzero(distances < _DISTINCT)
            others = dict.fromkeys(defects[one].component for one in close[np.argsort(distances[close])])
            lookalikes = tuple(one for one in others if one and one != component)[:_LISTED_LOOKALIKES]
            if defects[index].cause is Defect.STUCK_REGULATOR:
                found[component] = Detectability(
                    component, Visibility.NAMED if component.name in watched else Visibility.UNSEEN, size
                )
            elif size < _SEEN:
                found[component] = Detectability(component, Visibility.UNSEEN, size)
            else:
                found[component] = Detectability(
                    component, Visibility.SEEN if lookalikes else Visibility.NAMED, size, lookalikes
                )
    return tuple(found.values())


def _nameable(model: MeasurementModel, meters: Sequence[Meter]) -> list[Component]:
    """On a three-phase feeder, a leak at a bus counts as its line's, and a secondary wire as a service."""
    network = model.network
    components = list(grid_components(network, meters))
    if not network.three_phase:
        return components
    lines = model.circuit.lines
    is_primary = model.solver.base_voltage[lines.nodes[:, 1].max(axis=1)] >= PRIMARY_VOLTS
    secondary = set(compress(lines.names, ~is_primary)) if is_primary.any() else set()
    metered = {meter.bus for meter in meters if not (meter.line or meter.transformer)}
    return [
        one
        for one in components
        if not (one.kind is Kind.BUS and one.name not in metered)
        and not (one.kind is Kind.LINE and one.name in secondary)
    ]


def _is_dead(model: MeasurementModel, meter: Meter) -> bool:
    nodes = [max(pair) for pair in model.terminals_of(meter)]
    return bool(nodes) and not model.solver.energised[nodes].any()


def _assume_channels(
    model: MeasurementModel, meters: tuple[Meter, ...], reported: Mapping[str, Collection[str]]
) -> Channels:
    """A line meter reports each phase. The model's load is shared evenly among the loads."""
    network = model.network
    pairs = [
        (index, Channel(meter.name, Quantity(quantity), phase))
        for index, meter in enumerate(meters)
        for quantity in QUANTITIES
        if quantity in reported.get(meter.name, QUANTITIES)
        for phase in ((meter.phase or "ABC") if meter.line and network.three_phase else [""])
    ]
    listed = tuple(channel for _, channel in pairs)
    meter_index = np.array([index for index, _ in pairs], np.intp)
    quantities = np.array([channel.quantity for channel in listed], str)
    at_flow = np.array([bool(meter.line) or meter.bus == network.buses[0].name for meter in meters], bool)
    is_injection = (quantities != Quantity.V_PU) & ~at_flow[meter_index]
    load_mw = Sensitivity(model, np.zeros(0), 1, None).load_mw or 1.0
    loaded = max(
        sum(bus.has_load for bus in network.buses[1:]), len(set(meter_index[is_injection].tolist())), 1
    )
    phases = np.array([3 if channel.phase else 1 for channel in listed])
    powers = np.where(is_injection, -load_mw / loaded, load_mw / phases) * np.where(
        quantities == Quantity.Q_MVAR, ASSUMED_REACTIVE_SHARE, 1
    )
    means = np.where(quantities == Quantity.V_PU, 1, powers)
    signs = np.ones(len(listed), np.float32)
    return Channels(
        meters, listed, np.arange(len(listed)), meter_index, is_injection, signs, means, abs(means) / 2
    )


def _whitened(physics: Physics, defects: list[Hypothesis]) -> np.ndarray:
    """(defects, channels) each at a serious size, against the noise of a few samples' mean."""
    channels = physics.channels
    noise = _own_noise(physics)
    shared = _shared_noise(physics) / noise
    views = np.zeros((len(defects), len(channels)), np.float32)
    for row, defect in zip(views, defects, strict=True):
        size = defect.sizes.serious if np.isfinite(defect.sizes.serious) else defect.sizes.typical
        driver = (
            abs(channels.deviations[defect.driver] * defect.driver_scale) if defect.trait.is_centred else 1
        )
        row[defect.channels] = size * driver * defect.shape / noise[defect.channels]
    _, strengths, modes = linalg.svd(shared.astype(np.float32), full_matrices=False)
    return views - (views @ modes.T * (1 - 1 / np.sqrt(1 + strengths**2))) @ modes


def _own_noise(physics: Physics) -> np.ndarray:
    """(channels,) standard deviations: a measurement's error, or an injection's swing."""
    channels = physics.channels
    load_mw = physics.sensitivity.load_mw or 1.0
    flows = abs(physics.sensitivity.outputs[: len(channels)]).clip(_MIN_FLOW_SHARE * load_mw)
    errors = np.where(channels.is_voltage, _VOLTAGE_NOISE_PU, _POWER_NOISE_SHARE * flows)
    noise = np.where(
        channels.is_injection, _LOAD_SWING_SHARE * abs(channels.means), errors / _AVERAGED_SAMPLES**0.5
    )
    generating = {bus.name for bus in physics.network.buses if bus.generator}
    at_generator = np.array([meter.bus in generating for meter in channels.meters])[channels.meter_index]
    is_generation = at_generator & channels.is_injection & channels.of(Quantity.P_MW)
    return np.hypot(noise, _GENERATOR_SWING_SHARE * load_mw * is_generation)


def _shared_noise(physics: Physics) -> np.ndarray:
    """(causes, channels) what unmetered powers, the taps and the source do to many channels at once."""
    channels = physics.channels
    sensitivity = physics.sensitivity
    ports, power_va = sensitivity.unmetered
    # Where only active power is metered, the attachment's imaginary part is the assumed reactive power.
    assumed_var = physics.model.attachment.imag.T @ (channels.means * channels.of(Quantity.P_MW))
    pairs = np.vstack([ports, ports, physics.model.ports])
    powers = np.r_[power_va.real, 1j * power_va.imag, 1j * assumed_var]
    cases = [[(first, second)] for first, second in pairs[powers != 0].tolist()]
    loads = sensitivity.to_power(cases, powers[powers != 0]).outputs
    taps = sensitivity.to_taps().outputs
    shared = np.vstack(
        [_LOAD_SWING_SHARE * loads, _COMMON_SWING_SHARE * loads.sum(axis=0), _SOURCE_SWING_PU * taps]
    )
    return np.vstack([shared[:, : len(channels)], _SOURCE_SWING_PU * channels.is_voltage])
