"""Which components a set of meters can see, and tell apart, judged from the network alone.

It needs no history, so it assumes even loads and ordinary meters. A backtest gives the grid's own figures.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from scipy import linalg

from gridgene.network.model import BASE_MVA, Component, Network
from gridgene.readings import QUANTITIES, Meter
from gridgene.warning.signature.baseline import unit
from gridgene.warning.signature.channels import lay_out
from gridgene.warning.signature.modelled import model_defects
from gridgene.warning.signature.physics import MeteredNetwork, balanced

_VOLTAGE_NOISE_PU, _POWER_NOISE_SHARE, _AVERAGED_SAMPLES = 0.001, 0.01, 16
# What cannot be predicted over those samples: of each bus's P and Q, of all together, and of the supply.
_LOAD_SWING_SHARE, _COMMON_SWING_SHARE, _SOURCE_SWING_PU = 0.15, 0.05, 0.005
_GENERATOR_SWING_SHARE = 0.05  # of the whole load
_SEEN_SPREADS = 4.5  # about where a budget of one false warning a week puts the threshold
_DISTINCT_SPREADS = 2.0
_LISTED_LOOKALIKES = 8


class Visibility(StrEnum):
    NAMED = "named"  # a warning can name it
    SEEN = "seen"  # a warning comes, but may name a lookalike
    UNSEEN = "unseen"


@dataclass(frozen=True)
class Sight:
    component: Component
    visibility: Visibility
    spreads: float  # how far its faintest modelled defect stands out of normal behaviour
    lookalikes: tuple[Component, ...] = ()  # the likest first


def find_coverage(
    network: Network, meters: Sequence[Meter], reported: Mapping[str, Collection[str]] | None = None
) -> tuple[Sight, ...]:
    """A sight for each component. `reported` gives meters' `QUANTITIES`; one that it omits reports all."""
    reports = np.array(
        [[name in (reported or {}).get(meter.name, QUANTITIES) for name in QUANTITIES] for meter in meters],
        bool,
    ).reshape(len(meters), len(QUANTITIES))
    sights = {component: Sight(component, Visibility.UNSEEN, 0.0) for component in network.components}
    if not reports.any():
        return tuple(sights.values())
    buses = np.array([meter.bus for meter in meters])
    names = tuple(meter.name for meter in meters)
    channels = lay_out(names, buses, buses == network.buses[0].name, reports, reports)
    metered = MeteredNetwork(balanced(network), channels, shunts_metered=False)
    loaded = np.array([False, *(bus.has_load for bus in network.buses[1:])])
    usual = metered.even_loads(loaded if loaded.any() else np.arange(len(loaded)) > 0)
    genes = [defect.gene for defect in model_defects(metered, usual, 1.0)]
    if not genes:
        return tuple(sights.values())
    root = np.linalg.cholesky(_normal_covariance(metered, usual))
    responses = linalg.solve_triangular(root, np.array([gene.signature for gene in genes]).T, lower=True).T
    sizes, cosines = np.linalg.norm(responses, axis=1), (unit(responses) @ unit(responses).T).clip(0, 1)
    for place in np.argsort(-sizes, kind="stable"):  # Each component ends with its faintest defect.
        component, size = genes[place].component, round(float(sizes[place]), 1)
        distances = size * np.sqrt(1 - cosines[place] ** 2)
        close = [
            genes[other].component for other in np.argsort(distances)[: (distances < _DISTINCT_SPREADS).sum()]
        ]
        lookalikes = tuple(other for other in dict.fromkeys(close) if other != component)[:_LISTED_LOOKALIKES]
        if size < _SEEN_SPREADS:
            sights[component] = Sight(component, Visibility.UNSEEN, size)
        else:
            sights[component] = Sight(
                component, Visibility.SEEN if lookalikes else Visibility.NAMED, size, lookalikes
            )
    return tuple(sights.values())


def _normal_covariance(metered: MeteredNetwork, usual: np.ndarray) -> np.ndarray:
    """(channels, channels) of the readings' mean over a few samples, in health."""
    channels, load = metered.channels, abs(usual.sum())
    generating = np.array([False, *(bool(bus.generator) for bus in metered.network.buses[1:])])
    swings = np.vstack(
        [
            np.diag(_LOAD_SWING_SHARE * usual.real - _GENERATOR_SWING_SHARE * load * generating),
            np.diag(_LOAD_SWING_SHARE * usual.imag * 1j),
            _COMMON_SWING_SHARE * usual,
        ]
    )
    moves = metered.changes(usual, 1.0, swings, np.ones(len(swings)), None)
    moves = np.vstack([np.nan_to_num(moves), _SOURCE_SWING_PU * channels.is_voltage])
    powers = np.where(metered.buses == 0, load, load / len(usual)) * BASE_MVA
    noise = np.where(channels.is_voltage, _VOLTAGE_NOISE_PU, _POWER_NOISE_SHARE * powers)
    return moves.T @ moves + np.diag(noise**2 / _AVERAGED_SAMPLES)
