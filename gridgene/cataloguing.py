"""Which channels a grid's readings hold, and how often each meter reports."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import compress, pairwise

import numpy as np

from gridgene.conversion import converted, volts_per_nominal
from gridgene.errors import InputError
from gridgene.readings import (
    EPOCH,
    INTERVAL_ENERGIES,
    MICROSECOND,
    TOTALS,
    Channel,
    IntervalChange,
    Measurand,
    Meter,
    Quantity,
    Readings,
)
from gridgene.samples import Catalogue, Sampling

_METERS_TO_ASK = 5  # Enough to outvote one odd meter.
_ENOUGH_STAMPS = 1000  # of a meter, to tell its interval through jitter and gaps
_JITTER_SHARE = 0.1  # Stamps scattered this close to whole multiples of the step are taken to mean them.
_STEP_TOLERANCE = 0.2  # Steps that differ by a smaller share are the same interval.
STEPS_OF_A_CHANGE = 12  # So many equal steps in a row are another interval, and not gaps.


def find_catalogue(
    parts: Sequence[Readings], meters: Sequence[Meter] = (), interval: timedelta | None = None
) -> Catalogue:
    """The catalogue of every meter that has a reading.

    Args:
        parts: The grid's readings.
        meters: What is known of the meters. One that is not listed stands at the bus of its own name.
        interval: Between the grid's instants. By default it is that of most meters.
    """
    energy_stamps = _energy_stamps(reversed(parts))
    stamps = _stamps_by_meter(parts, energy_stamps)
    listed = {meter.name: meter for meter in meters}
    names = dict.fromkeys([*listed, *(name for part in parts for name in part.meters)])
    order = [name for name in names if name in stamps]
    steps = _steps(stamps)
    if not steps:
        raise InputError("too little history: no meter has readings at two different times")
    usual = int(np.quantile(list(steps.values()), 0.5, method="lower"))
    typical = [stamps[name] for name, step in steps.items() if abs(step - usual) <= usual / 4]
    sampling = _find_sampling(sorted(typical, key=len)[-_METERS_TO_ASK:], interval)
    reported = _reported_channels(parts)
    return Catalogue(
        _with_bases([listed.get(name) or Meter(name, name) for name in order], parts),
        tuple(steps.get(name, usual) * MICROSECOND for name in order),
        tuple(channel for name in order for channel in reported.get(name, ())),
        sampling,
        find_interval_changes(parts, _irregular_meters(parts, energy_stamps, steps)),
    )


def find_intervals(parts: Sequence[Readings]) -> dict[str, timedelta]:
    """How often each meter reports, of those that have readings at two different times."""
    stamps = _stamps_by_meter(parts, _energy_stamps(reversed(parts)))
    return {name: step * MICROSECOND for name, step in _steps(stamps).items()}


def find_interval_changes(
    parts: Sequence[Readings], usual_us: Mapping[str, int]
) -> tuple[IntervalChange, ...]:
    """Of the meters in `usual_us`, those whose energies have at times covered another interval than that."""
    if not usual_us:
        return ()
    others = {name for part in parts for name in part.meters} - usual_us.keys()
    stamps = _first_stamps(parts, INTERVAL_ENERGIES, others, enough=math.inf)
    return tuple(change for name in sorted(stamps) for change in _changes(name, stamps[name], usual_us[name]))


def _irregular_meters(
    parts: Sequence[Readings], latest: dict[str, np.ndarray], usual_us: dict[str, int]
) -> dict[str, int]:
    """The usual intervals of the meters whose first or last energies have another. Most have none."""
    samples = [latest]
    if any(len(stamps) >= _ENOUGH_STAMPS for stamps in latest.values()):  # The earlier parts were not read.
        samples.append(_energy_stamps(parts))
    count = 2 * STEPS_OF_A_CHANGE
    irregular: dict[str, int] = {}
    for found in samples:
        for end in (slice(count), slice(-count, None)):
            steps = _steps({name: stamps[end] for name, stamps in found.items()})
            irregular |= {name: usual_us[name] for name in steps if not _is_same(steps[name], usual_us[name])}
    return irregular


def _is_same(step_us: int, other_us: int) -> bool:
    return abs(step_us - other_us) <= _STEP_TOLERANCE * other_us


def _changes(meter: str, stamps: np.ndarray, usual_us: int) -> Iterator[IntervalChange]:
    """One for each long run of equal steps that differs from the run before it."""
    steps = np.diff(stamps)
    cuts = np.flatnonzero(abs(np.diff(steps)) > _STEP_TOLERANCE * steps[:-1]) + 1
    runs = [run for run in pairwise([0, *cuts.tolist(), len(steps)]) if run[1] - run[0] >= STEPS_OF_A_CHANGE]
    present_us = usual_us
    for number, (start, end) in enumerate(runs):
        step_us = _tidy(float(steps[start:end].mean()))
        if not _is_same(step_us, present_us):
            present_us = usual_us if _is_same(step_us, usual_us) else step_us
            since = EPOCH + int(stamps[start]) * MICROSECOND if number else EPOCH
            yield IntervalChange(meter, since, present_us * MICROSECOND)


def _steps(stamps: dict[str, np.ndarray]) -> dict[str, int]:
    """Most smart meters have the same stamps, so each different series is looked at once."""
    keys = {name: times.tobytes() for name, times in stamps.items() if len(times) > 1}
    steps = {key: _usual_step(np.frombuffer(key, np.int64)) for key in set(keys.values())}
    return {name: steps[key] for name, key in keys.items()}


def _stamps_by_meter(
    parts: Sequence[Readings], energy_stamps: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Each meter's latest distinct times, in microseconds and in rising order.

    They are those of its interval energy, if it has that, since only its interval turns it into power.
    """
    return energy_stamps | _first_stamps(reversed(parts), (), set(energy_stamps))


def _energy_stamps(parts: Iterable[Readings]) -> dict[str, np.ndarray]:
    stamps = _first_stamps(parts, INTERVAL_ENERGIES, set())
    return {name: times for name, times in stamps.items() if len(times) > 1}


def _first_stamps(
    parts: Iterable[Readings],
    quantities: tuple[Quantity, ...],
    done: set[str],
    enough: float = _ENOUGH_STAMPS,
) -> dict[str, np.ndarray]:
    """Each meter's distinct times, from as many parts as give it `enough`. Meters in `done` are left out.

    They are those of the readings that have one of the `quantities`; with none, of all.
    """
    found: dict[str, np.ndarray] = {}
    for part in parts:
        columns = [index for index, one in enumerate(part.measurands) if one.quantity in quantities]
        is_wanted = np.array([name not in done for name in part.meters], bool)
        if (quantities and not columns) or not is_wanted.any():
            continue
        rows = np.flatnonzero(is_wanted[part.meter_index])
        if columns:
            rows = rows[np.logical_or.reduce([~np.isnan(part.values[rows, column]) for column in columns])]
        meter_index = part.meter_index[rows].astype(np.min_scalar_type(len(part.meters)))  # sorts faster
        by_meter = part.times.view(np.int64)[rows[np.argsort(meter_index, kind="stable")]]
        ends = np.cumsum(np.bincount(meter_index, minlength=len(part.meters)))
        for name, stamps in zip(part.meters, np.split(by_meter, ends), strict=False):
            if len(stamps):
                found[name] = _distinct(np.concatenate([stamps, found.get(name, stamps[:0])]))
                if len(found[name]) >= enough:
                    done.add(name)
    return found


def _distinct(stamps: np.ndarray) -> np.ndarray:
    stamps.sort(kind="stable")
    return stamps[np.concatenate([[True], stamps[1:] != stamps[:-1]])]


def _usual_step(*series: np.ndarray) -> int:
    steps = np.concatenate([np.diff(stamps) for stamps in series])
    middle = (len(steps) - 1) // 2
    median = int(np.partition(steps, middle)[middle])
    return _tidy(float(steps[np.abs(steps - median) <= median / 4].mean()))


def _find_sampling(series: Sequence[np.ndarray], interval: timedelta | None) -> Sampling:
    """The usual step between these meters' stamps, unless it is given, and where in it they fall."""
    usual = _usual_step(*series)
    step = interval // MICROSECOND if interval else usual
    phases = np.concatenate(series) % step
    turn = np.angle(np.exp(2j * np.pi * phases / step).mean()) / (2 * np.pi)
    on_the_mark = step != usual or (abs(turn) < _JITTER_SHARE and np.ptp(phases) > 0)
    offset = 0 if on_the_mark else round(turn * step) % step
    return Sampling(step * MICROSECOND, offset * MICROSECOND)


def _tidy(step_us: float) -> int:
    """The round number of minutes, seconds or milliseconds that a measured step stands for, if any."""
    for unit in (60_000_000, 1_000_000, 100_000, 1_000):
        rounded = round(step_us / unit) * unit
        if abs(rounded - step_us) <= 0.002 * step_us:
            return rounded
    return max(1, round(step_us))


def _reported_channels(parts: Sequence[Readings]) -> dict[str, list[Channel]]:
    """Each meter's channels as they are sampled. Readings of only V, P and Q always have all three."""
    reporting: dict[Measurand, set[str]] = {}
    for part in parts:
        for column, measurand in enumerate(part.measurands):
            known = reporting.setdefault(converted(measurand), set())
            if known.issuperset(part.meters):
                continue
            rows = slice(None) if part.measurands == TOTALS else ~np.isnan(part.values[:, column])
            has_it = np.zeros(len(part.meters), bool)
            has_it[part.meter_index[rows]] = True
            known.update(compress(part.meters, has_it))
    order = list(Quantity)
    found: dict[str, list[Channel]] = {}
    for measurand in sorted(reporting, key=lambda one: (order.index(one.quantity), one.phase)):
        for name in reporting[measurand]:
            found.setdefault(name, []).append(Channel(name, measurand.quantity, measurand.phase))
    return found


def _with_bases(meters: Sequence[Meter], parts: Sequence[Readings]) -> tuple[Meter, ...]:
    """A meter that reports volts and has no nominal voltage is scaled by its own median."""
    found = {meter.name: meter for meter in meters}
    for part in parts:
        for column, measurand in enumerate(part.measurands):
            lacking = [name in found and not found[name].nominal_volts for name in part.meters]
            if measurand.quantity is not Quantity.VOLTS or not any(lacking):
                continue
            is_live = np.array(lacking)[part.meter_index] & (part.values[:, column] > 0)
            meter_index = part.meter_index[is_live]
            volts = part.values[is_live, column] / volts_per_nominal(measurand.phase)
            for index in np.unique(meter_index):
                name = part.meters[index]
                found[name] = replace(
                    found[name], nominal_volts=float(np.median(volts[meter_index == index]))
                )
    return tuple(found.values())
