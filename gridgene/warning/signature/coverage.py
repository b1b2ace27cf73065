"""Detectability: which components a set of meters can see, and tell apart, judged from the network alone.

It needs no history, so it assumes even loads and ordinary meters. A backtest gives the grid's own figures.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from scipy import linalg

from gridgene.faults import Defect
from gridgene.network.components import grid_components
from gridgene.network.measurement import ASSUMED_REACTIVE_SHARE, MeasurementModel
from gridgene.network.model import Component, Network
from gridgene.network.sensitivity import Sensitivity
from gridgene.readings import QUANTITIES, Channel, Meter, Quantity
from gridgene.warning.signature.channels import Channels
from gridgene.warning.signature.hypotheses import Hypothesis
from gridgene.warning.signature.neighbourhoods import Group
from gridgene.warning.signature.observed import unit
from gridgene.warning.signature.physics import Physics
from gridgene.warning.signature.regulators import find_sides
from gridgene.warning.signature.residuals import Layout
from gridgene.warning.signature.setup import Configuration

_VOLTAGE_NOISE_PU = 0.001
_POWER_NOISE_SHARE = 0.01
_AVERAGED_SAMPLES = 16
# What cannot be predicted over those samples: of each load, of all together, of the supply, and of each tap.
_LOAD_SWING_SHARE = 0.15
_COMMON_SWING_SHARE = 0.05
_SOURCE_SWING_PU = 0.005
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
    """An entry for each component. `reported` gives meters' `QUANTITIES`; one that it omits reports all."""
    found = {one: Detectability(one, Visibility.UNSEEN, 0.0) for one in grid_components(network, meters)}
    channels = _assume_channels(network, tuple(meters), reported or {})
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


def _assume_channels(
    network: Network, meters: tuple[Meter, ...], reported: Mapping[str, Collection[str]]
) -> Channels:
    """A line meter reports each phase. The model's load is shared evenly among the loads."""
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
    load_mw = Sensitivity(MeasurementModel(network, (), (), np.zeros(0, bool)), np.zeros(0), 1, None).load_mw
    loaded = max(
        sum(bus.has_load for bus in network.buses[1:]), len(set(meter_index[is_injection].tolist())), 1
    )
    powers = np.where(is_injection, -load_mw / loaded, load_mw) * np.where(
        quantities == Quantity.Q_MVAR, ASSUMED_REACTIVE_SHARE, 1
    )
    means = np.where(quantities == Quantity.V_PU, 1, powers)
    signs = np.ones(len(listed), np.float32)
    return Channels(
        meters, listed, np.arange(len(listed)), meter_index, is_injection, signs, means, abs(means) / 2
    )


def _whitened(physics: Physics, defects: list[Hypothesis]) -> np.ndarray:
    """(defects, judged channels) each at a serious size, against the noise of a few samples' mean.

    The noise is each meter's own, plus what unmetered loads, the source and the taps do to many at once.
    """
    channels = physics.channels
    sensitivity = physics.sensitivity
    noise = (
        np.where(channels.is_voltage, _VOLTAGE_NOISE_PU, _POWER_NOISE_SHARE * abs(channels.means))
        / _AVERAGED_SAMPLES**0.5
    )
    noise[channels.is_injection] = _LOAD_SWING_SHARE * abs(channels.means[channels.is_injection])
    ports, power_va = sensitivity.unmetered
    cases = [[(first, second)] for first, second in ports.tolist()]
    loads = np.vstack(
        [sensitivity.to_power(cases, power).outputs for power in (power_va.real + 0j, 1j * power_va.imag)]
    )
    taps = sensitivity.to_taps().outputs
    shared = np.vstack(
        [_LOAD_SWING_SHARE * loads, _COMMON_SWING_SHARE * loads.sum(axis=0), _SOURCE_SWING_PU * taps]
    )
    shared = np.vstack([shared[:, : len(channels)], _SOURCE_SWING_PU * channels.is_voltage]) / noise
    views = np.zeros((len(defects), len(channels)), np.float32)
    for row, defect in zip(views, defects, strict=True):
        size = defect.sizes.serious if np.isfinite(defect.sizes.serious) else defect.sizes.typical
        driver = (
            abs(channels.deviations[defect.driver] * defect.driver_scale) if defect.trait.is_centred else 1
        )
        row[defect.channels] = size * driver * defect.shape / noise[defect.channels]
    _, strengths, modes = linalg.svd(shared.astype(np.float32), full_matrices=False)
    return views - (views @ modes.T * (1 - 1 / np.sqrt(1 + strengths**2))) @ modes
