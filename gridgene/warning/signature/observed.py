"""Observed genes: the signature of a logged fault, and the consensus of a component's like faults."""

from dataclasses import dataclass
from datetime import datetime
from statistics import median

import numpy as np
from scipy.special import chdtri

from gridgene.readings import to_datetime
from gridgene.samples import Samples
from gridgene.warning.signature.baseline import SIGNATURE_SCALE, USUAL_HORIZON, Baseline, unit
from gridgene.warning.signature.physics import stretches

PRECURSOR_CHANCE = 0.002  # of noise alone passing either test for a precursor, at one scale
MOST_FAMILIES = 4
_FAMILY_COSINE = 0.2  # Faint faults are mostly noise, so even those of one family are far from parallel.
_KEPT_SQUARES = 6.0  # A channel of a consensus is noise unless it stands this many variances from 0.


def lead_up(baseline: Baseline, samples: Samples, time: datetime) -> np.ndarray:
    """(rows, channels) the residuals of the run that ended at `time`; none if it ended well before."""
    end, horizon = samples.count_before(time), baseline.horizon
    recent = samples[max(0, end - max(horizon, USUAL_HORIZON)) : end]
    nothing = np.empty((0, len(baseline.channels)))
    if not len(recent):
        return nothing
    rows, network = list(stretches(recent, baseline.physics))[-1]
    recent = recent[rows]
    screened = baseline.screen.advance(recent, baseline.screen.start())
    usable = np.flatnonzero(screened.usable)
    # The log's time may be a little late, or the last readings lost.
    if (
        not len(usable)
        or time - to_datetime(recent.times[usable[-1]]) > horizon / 4 * samples.sampling.interval
    ):
        return nothing
    run = usable[usable >= np.flatnonzero(screened.broken[: usable[-1] + 1]).max(initial=0)]
    fresh = screened.fresh[run] | (run == run[0])
    normal = baseline.normal
    return normal.advance(screened.values[run], fresh, baseline.metered(network), normal.start()).whitened


def final_views(baseline: Baseline, residuals: np.ndarray) -> np.ndarray:
    """(scales, channels) at the last row."""
    return baseline.decays[:, None] ** np.arange(len(residuals))[::-1] @ residuals * baseline.norms[:, None]


def has_precursor(baseline: Baseline, views: np.ndarray) -> bool:
    """Whether one channel stands out of its healthy noise, or the dependents do together."""
    squares = (views / baseline.channel_spreads) ** 2
    dependents = squares[:, baseline.channels.drivers :]
    alone = squares.max() > chdtri(1, PRECURSOR_CHANCE / squares.shape[1])
    return bool(alone or dependents.sum(axis=1).max() > chdtri(dependents.shape[1], PRECURSOR_CHANCE))


def signature_of(baseline: Baseline, views: np.ndarray) -> np.ndarray:
    """(channels,) how far the fault had moved each reading, in its own units."""
    return baseline.signatures(views[SIGNATURE_SCALE]).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Family:
    members: np.ndarray  # places among the views given, the most typical first
    view: np.ndarray  # the consensus, as large as the median member


def find_families(baseline: Baseline, views: np.ndarray, faults: np.ndarray) -> list[Family]:
    """Group the `views` of one component's genes, each the mean of so many `faults`, by their direction."""
    directions = unit(views)
    left = np.arange(len(views))
    families: list[Family] = []
    while len(left) and len(families) < MOST_FAMILIES:
        typical = (directions[left] @ directions[left].T).clip(0) @ faults[left]
        cosines = directions[left] @ directions[left[typical.argmax()]]
        order = np.argsort(-cosines, kind="stable")
        count = max(1, int((cosines >= _FAMILY_COSINE).sum()))
        members, left = left[order[:count]], left[order[count:]]
        families.append(Family(members, _consensus(baseline, views[members], faults[members])))
    return families


def _consensus(baseline: Baseline, views: np.ndarray, faults: np.ndarray) -> np.ndarray:
    """The mean, with large faults weighing more, and channels that only carry noise shrunk away."""
    weights = faults * (views @ unit(faults @ views)).clip(1e-9)
    mean = weights @ views / np.sqrt((weights**2 / faults).sum())  # Its noise has unit variance.
    # A harmless event during one fault is no part of the family, and shows as scatter among its members.
    scatter = faults @ (views - np.outer(views @ unit(mean), unit(mean))) ** 2 / max(len(views) - 1, 1)
    noise = np.maximum(baseline.channel_spreads[SIGNATURE_SCALE] ** 2, scatter)
    squares = (mean**2 / noise).clip(1e-30)
    kept = (1 - _KEPT_SQUARES / squares).clip(0)  # The non-negative garrote.
    voltages = baseline.channels.is_voltage
    if voltages.any():  # A defect moves many voltages a little, so they are also judged together.
        kept[voltages] = kept[voltages].clip(1 - 1 / squares[voltages].mean())
    direction = unit(mean * kept if kept.any() else mean)
    return direction * max(median((views @ direction).tolist()), 1e-9)
