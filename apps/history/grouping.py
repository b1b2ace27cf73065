"""Readings grouped by what their meters report, so that SCADA's many columns do not pad the smart meters."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from gridgene.readings import Measurand, Readings, meters_of, value_type

MAX_PADDING = 3  # columns that a meter never fills


def regroup(parts: Sequence[Readings]) -> list[Readings]:
    """The same readings, with all of a meter's in one part and in their order. No part is empty."""
    parts = [part for part in parts if len(part)]
    measurands = tuple(dict.fromkeys(one for part in parts for one in part.measurands))
    if len(measurands) <= 1 + MAX_PADDING:
        return [Readings.join(parts)] if parts else []
    names = meters_of(parts)
    parts = [
        Readings(part.times, part.columns_in(names), part.values, names, part.measurands) for part in parts
    ]
    reported = np.zeros((len(names), len(measurands)), bool)
    for part in parts:
        for measurand, column in zip(part.measurands, part.values.T, strict=True):
            reported[part.meter_index[~np.isnan(column)], measurands.index(measurand)] = True
    groups = []
    waiting = reported.any(axis=1)
    widths = reported.sum(axis=1)
    while waiting.any():
        widest = reported[np.argmax(widths * waiting)]
        members = waiting & (reported <= widest).all(axis=1) & (widths >= widest.sum() - MAX_PADDING)
        groups.append(_gather(parts, members, tuple(compress(measurands, widest))))
        waiting &= ~members
    return groups


def _gather(parts: Sequence[Readings], members: np.ndarray, measurands: tuple[Measurand, ...]) -> Readings:
    """The readings of the meters that `members` marks. The parts all list the same meters."""
    pieces = [part.of_meters(members) for part in parts]
    return Readings(
        np.concatenate([piece.times for piece in pieces]),
        np.concatenate([piece.meter_index for piece in pieces]),
        np.concatenate([piece.values_of(measurands) for piece in pieces], dtype=value_type(measurands)),
        pieces[0].meters,
        measurands,
    )
