"""Finds meters that are listed under the wrong transformer or phase.

A customer's load pulls down the voltage of everyone on the same transformer, and of hardly anyone else. And
the transformers of one phase share that phase's voltage swings.
"""

from collections import Counter
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from gridgene.readings import Meter, Quantity
from gridgene.warning.matcher import Correction
from gridgene.warning.signature.channels import Channels
from gridgene.warning.signature.proximity import find_sites, locate, principal_modes, voltage_changes

_SHARED_MODES = 10
_MIN_PULL = 0.15  # pu a MW: that of a 100 kVA transformer
_MIN_SIGNIFICANCE = 7.0  # standard errors
_MAX_LISTED_SHARE = 0.35  # of the pull that another transformer has
_CHUNK = 512  # voltages at a time
_PHASE_VOTERS = 4
_PHASE_MARGIN = 1.5  # times as far from its listed phase as from the voters


def correct_records(channels: Channels, changes: np.ndarray) -> tuple[Channels, tuple[Correction, ...]]:
    """The channels with their meters' records corrected, and the corrections.

    Args:
        channels: With the meters as they are listed.
        changes: (rows, channels) from one instant to the next.
    """
    listed = channels.meters
    if not (channels.is_voltage & channels.is_customer).any():
        return channels, ()
    channels = replace(channels, meters=_with_true_transformers(channels, changes))
    channels = replace(channels, meters=_with_true_phases(channels, changes))
    pairs = zip(listed, channels.meters, strict=True)
    return channels, tuple(_correction(old, new) for old, new in pairs if old != new)


def _correction(listed: Meter, found: Meter) -> Correction:
    reason = (
        f"Its voltage and load go with those of transformer {found.transformer}'s customers, "
        f"and not with {listed.transformer}'s."
        if found.transformer != listed.transformer
        else f"Its transformer's voltage moves with those on phase {found.phase}, not {listed.phase}."
    )
    return Correction(listed.name, listed.transformer, found.transformer, listed.phase, found.phase, reason)


def _with_true_transformers(channels: Channels, changes: np.ndarray) -> tuple[Meter, ...]:
    meters = list(channels.meters)
    ties, has_voltage = _find_ties(channels, changes)
    members = {name: set(indices) for name, indices in channels.by_transformer.items()}

    def pull(meter: int, transformer: str) -> float | None:
        """The mean over that transformer's other customers; None if there are none to compare with."""
        others = [one for one in members[transformer] - {meter} if has_voltage[one] or has_voltage[meter]]
        return sum(ties[meter].get(other, 0.0) for other in others) / len(others) if others else None

    def best_move(meter: int) -> tuple[float, str] | None:
        own = pull(meter, meters[meter].transformer)
        strongest, name = max(
            (pull(meter, meters[one].transformer) or 0, meters[one].transformer) for one in ties[meter]
        )
        is_wrong = own is not None and strongest >= _MIN_PULL and own < _MAX_LISTED_SHARE * strongest
        return (strongest, name) if is_wrong else None

    moves = {meter: move for meter in ties if (move := best_move(meter))}
    for meter in sorted(moves, key=lambda one: -moves[one][0]):
        if move := best_move(meter):  # An earlier move may have settled it.
            members[meters[meter].transformer].remove(meter)
            meters[meter] = replace(
                meters[meter], transformer=move[1], phase=meters[min(members[move[1]])].phase
            )
            members[move[1]].add(meter)
    return tuple(meters)


def _find_ties(channels: Channels, changes: np.ndarray) -> tuple[dict[int, dict[int, float]], np.ndarray]:
    """For pairs of customers, how far either's load significantly pulls the other's voltage, in pu a MW."""
    voltages = np.flatnonzero(channels.is_voltage & channels.is_customer)
    loads = np.flatnonzero(channels.of(Quantity.P_MW) & channels.is_customer)
    has_voltage = np.isin(np.arange(len(channels.meters)), channels.meter_index[voltages])
    swings = voltage_changes(changes[:, voltages])
    steps = np.nan_to_num(changes[:, loads])
    modes = principal_modes(swings, min(_SHARED_MODES, len(voltages) // 12) or 1)
    for series in (swings, steps):
        series -= modes @ (modes.T @ series)
    energies = np.vecdot(steps.T, steps.T) + 1e-30
    load_of = {meter: column for column, meter in enumerate(channels.meter_index[loads])}
    for column, meter in enumerate(channels.meter_index[voltages]):
        if (own := load_of.get(meter)) is not None:
            swings[:, column] -= steps[:, own] * (steps[:, own] @ swings[:, column] / energies[own])
    swings[np.isnan(changes[:, voltages])] = 0
    found: dict[int, dict[int, float]] = {}
    for start in range(0, len(voltages), _CHUNK):
        part = swings[:, start : start + _CHUNK]
        slopes = part.T @ steps / energies
        errors = part.std(axis=0)[:, None] / np.sqrt(energies)
        for row, column in np.argwhere((slopes > _MIN_SIGNIFICANCE * errors) & (slopes > _MIN_PULL / 3)):
            pair = channels.meter_index[[voltages[start + row], loads[column]]].tolist()
            for one, other in (pair, pair[::-1]):
                ties = found.setdefault(one, {})
                ties[other] = max(ties.get(other, 0.0), float(slopes[row, column]))
    return found, has_voltage


def _with_true_phases(channels: Channels, changes: np.ndarray) -> tuple[Meter, ...]:
    """A transformer takes the phase of its nearest neighbours, if they agree and its own is far away."""
    meters = list(channels.meters)
    sites = [site for site in find_sites(channels) if site.transformer and len(site.voltages)]
    phases = np.array(
        [Counter(meters[one].phase for one in site.meters).most_common(1)[0][0] for site in sites]
    )
    single = np.flatnonzero(np.char.str_len(phases) == 1)
    if len(single) > 3 * _PHASE_VOTERS:
        points = locate([sites[index] for index in single], changes)
        distances, nearest = KDTree(points).query(points, np.arange(2, 2 + 3 * _PHASE_VOTERS))
        for index, apart, theirs in zip(single, distances, phases[single][nearest], strict=True):
            own_distance = apart[theirs == phases[index]].min(initial=np.inf)
            agreed = (theirs[:_PHASE_VOTERS] == theirs[0]).all()
            if agreed and own_distance > _PHASE_MARGIN * apart[_PHASE_VOTERS - 1]:
                phases[index] = theirs[0]
    for site, phase in zip(sites, phases.tolist(), strict=True):
        for one in site.meters:
            if len(meters[one].phase) == 1 and len(phase) == 1:
                meters[one] = replace(meters[one], phase=phase)
    return tuple(meters)
