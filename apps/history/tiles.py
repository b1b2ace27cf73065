"""Time cut into halves again and again, and the extremes of the readings in a piece of it."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from gridgene.readings import EPOCH, MICROSECOND, TIME, Readings

CELL_BITS = 7
CELLS = 1 << CELL_BITS  # in a tile
HIGHEST_LEVEL = 52  # 140 years


class Tile(NamedTuple):
    """The `place`th stretch of 2 ** `level` microseconds since the Unix epoch."""

    level: int
    place: int

    @property
    def start(self) -> datetime:
        return EPOCH + (self.place << self.level) * MICROSECOND

    @property
    def end(self) -> datetime:
        return Tile(self.level, self.place + 1).start

    @property
    def cell(self) -> timedelta:
        return (1 << self.level - CELL_BITS) * MICROSECOND

    def holds(self, other: "Tile") -> bool:
        return other.level <= self.level and other.place >> self.level - other.level == self.place

    @property
    def halves(self) -> tuple["Tile", "Tile"]:
        return Tile(self.level - 1, 2 * self.place), Tile(self.level - 1, 2 * self.place + 1)


def stamp(time: datetime) -> int:
    return (time - EPOCH) // MICROSECOND


def level_for(resolution: timedelta) -> int:
    """The highest whose cells are no longer than `resolution`."""
    return min(HIGHEST_LEVEL, max(1, resolution // MICROSECOND).bit_length() - 1 + CELL_BITS)


def extremes(readings: Readings, tile: Tile) -> Readings:
    """Two readings for each meter in each cell, its lowest values and its highest, at the cell's first time.

    Where the two are the same, there is one. The extremes of two halves' extremes are those of the whole.
    """
    stamps = readings.times.view(np.int64)
    width = len(readings.meters)
    cells = (stamps >> tile.level - CELL_BITS) - tile.place * CELLS
    firsts = np.full(CELLS, np.iinfo(np.int64).max)
    np.minimum.at(firsts, cells, stamps)
    slots = cells * width + readings.meter_index
    sides = np.full((2, len(readings.measurands), CELLS * width), np.nan, readings.values.dtype)
    for quantity, column in enumerate(readings.values.T):
        np.fmin.at(sides[0, quantity], slots, column)
        np.fmax.at(sides[1, quantity], slots, column)
    filled = np.flatnonzero(np.bincount(slots))
    sides = sides[:, :, filled]
    is_kept = np.ones((len(filled), 2), bool)
    is_kept[:, 1] = (sides[0] < sides[1]).any(axis=0)
    cells, meters = np.divmod(np.repeat(filled, is_kept.sum(axis=1)), width)
    values = sides.transpose(2, 0, 1)[is_kept]
    return Readings(
        firsts[cells].view(TIME), meters.astype(np.int32), values, readings.meters, readings.measurands
    )


def touched(tiles: Sequence[Tile], spans: Iterable[tuple[datetime, datetime]]) -> set[Tile]:
    """Those that any of the spans reaches into. A span includes its last time."""
    stamps = [(stamp(first), stamp(last)) for first, last in spans]
    firsts, lasts = np.sort(np.array(stamps, np.int64).reshape(-1, 2), axis=0).T
    levels, places = np.array(tiles, np.int64).reshape(-1, 2).T
    counts = np.searchsorted(firsts, places + 1 << levels) - np.searchsorted(lasts, places << levels)
    return {tiles[at] for at in np.flatnonzero(counts).tolist()}


def outermost(tiles: Iterable[Tile]) -> list[Tile]:
    """Those that lie in no other, in order of time."""
    found: list[Tile] = []
    for tile in sorted(tiles, key=lambda one: (one.place << one.level, -one.level)):
        if not (found and found[-1].holds(tile)):
            found.append(tile)
    return found


def crowded(spans: Sequence[tuple[datetime, datetime, int]], least: int) -> list[Tile]:
    """The tiles with about `least` readings or more, that end by the last. Halves come before their whole.

    Each span's count of readings is taken to be spread evenly over it.
    """
    if not spans:
        return []
    firsts, ends, counts = np.array(
        [(stamp(first), stamp(last) + 1, count) for first, last, count in spans]
    ).T
    edges = np.unique([firsts, ends])
    rates = np.zeros(len(edges))
    np.add.at(rates, np.searchsorted(edges, firsts), counts / (ends - firsts))
    np.add.at(rates, np.searchsorted(edges, ends), -counts / (ends - firsts))
    totals = np.append(0, np.cumsum(np.cumsum(rates)[:-1].clip(0) * np.diff(edges)))
    found = []
    places = np.arange(edges[0] >> HIGHEST_LEVEL, (edges[-1] >> HIGHEST_LEVEL) + 1)
    for level in range(HIGHEST_LEVEL, CELL_BITS - 1, -1):
        before, after = np.interp([places << level, places + 1 << level], edges, totals)
        places = places[after - before >= least]
        found += [Tile(level, place) for place in places[places + 1 << level <= edges[-1]].tolist()]
        places = np.append(2 * places, 2 * places + 1)
    return sorted(found, key=lambda tile: (tile.place + 1 << tile.level, tile.level))
