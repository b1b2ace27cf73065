"""Which variables each channel is regressed on.

The baseline is a block Vecchia approximation of one joint Gaussian: each group of channels is conditioned on
the flows at the feeder's head, on its nearest earlier neighbours, and on their loads. Its cost is therefore
linear in the meters. A small grid is one group, which is exact.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from gridgene.warning.signature.channels import Channels
from gridgene.warning.signature.proximity import Site, find_sites, locate, principal_modes

MAX_EXACT_CHANNELS = 160
GROUP_METERS = 40
NEIGHBOUR_METERS = 30
_MAX_HEAD_CHANNELS = 48
_NEAREST_SITES = 24


@dataclass(frozen=True, eq=False)
class Group:
    """Channels that are judged together, and the channels that they are conditioned on."""

    own: np.ndarray
    given: np.ndarray


def find_groups(channels: Channels, changes: np.ndarray) -> list[Group]:
    """Groups in the order of conditioning. `changes` is (rows, channels), from one instant to the next."""
    everything = np.ones(len(channels), bool)
    if len(channels) <= MAX_EXACT_CHANNELS:
        return [Group(np.arange(len(channels)), np.empty(0, np.intp))]
    head_meters = _head_meters(channels)
    head = channels.among(head_meters, everything)
    sites = [site for site in find_sites(channels) if site.meters[0] not in head_meters]
    placed = [site for site in sites if len(site.voltages)]
    groups = [Group(head, np.empty(0, np.intp))] if len(head) else []
    if placed:
        points = locate(placed, changes)
        distances, nearest = KDTree(points).query(points, np.arange(min(_NEAREST_SITES, len(placed))) + 1)
        is_earlier = np.zeros(len(placed), bool)
        for members in _bisect(np.arange(len(placed)), points, placed):
            by_distance = nearest[members].ravel()[np.argsort(distances[members].ravel(), kind="stable")]
            candidates = [*by_distance[is_earlier[by_distance]], *_nearest_to(members, points, is_earlier)]
            neighbours = [meter for site in dict.fromkeys(candidates) for meter in placed[site].meters]
            own = [meter for site in members for meter in placed[site].meters]
            given = channels.among(neighbours[:NEIGHBOUR_METERS], everything)
            groups.append(Group(channels.among(own, everything), np.r_[head, given]))
            is_earlier[members] = True
    unplaced = channels.among(
        [m for site in sites if not len(site.voltages) for m in site.meters], channels.is_judged
    )
    return groups + [
        Group(unplaced[start : start + GROUP_METERS], head) for start in range(0, len(unplaced), GROUP_METERS)
    ]


def _head_meters(channels: Channels) -> list[int]:
    """The meters of the largest flows, which tell every group how the feeder is loaded."""
    sizes = np.bincount(channels.meter_index, abs(channels.means) * channels.is_flow, len(channels.meters))
    order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    counts = np.cumsum([len(channels.by_meter[meter]) for meter in order])
    return order[counts <= _MAX_HEAD_CHANNELS].tolist()


def _bisect(members: np.ndarray, points: np.ndarray, sites: list[Site]) -> Iterator[np.ndarray]:
    """Cut across the longest axis, near the middle and at the widest gap, until each part is small."""
    if len(members) == 1 or sum(len(sites[site].voltages) for site in members) <= GROUP_METERS:
        yield members
        return
    along = principal_modes(points[members] - points[members].mean(axis=0), 1)[:, 0]
    order = np.argsort(along, kind="stable")
    margin = len(members) // 4
    cut = 1 + margin + np.diff(along[order])[margin : len(members) - 1 - margin].argmax()
    yield from _bisect(members[order[:cut]], points, sites)
    yield from _bisect(members[order[cut:]], points, sites)


def _nearest_to(members: np.ndarray, points: np.ndarray, is_allowed: np.ndarray) -> np.ndarray:
    """Allowed sites, by their distance from the middle of the members."""
    allowed = np.flatnonzero(is_allowed)
    distances = ((points[allowed] - points[members].mean(axis=0)) ** 2).sum(axis=1)
    return allowed[np.argsort(distances, kind="stable")[:_NEAREST_SITES]]
