"""Which channels a grid's readings hold, and how often each meter reports."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

import numpy as np

from gridgene.errors import InputError
from gridgene.readings import MICROSECOND, QUANTITIES, TOTALS, Channel, Meter, Quantity, Readings
from gridgene.resampling import SAMPLED_AS
from gridgene.samples import Catalogue, Sampling

_METERS_TO_ASK = 5  # Enough to outvote one odd meter.
_JITTER_SHARE = 0.1  # Stamps scattered this close to whole multiples of the step are taken to mean them.


def find_catalogue(
    parts: Sequence[Readings], meters: Sequence[Meter] = (), interval: timedelta | None = None
) -> Catalogue:
    """The catalogue of every meter that has a reading.

    Args:
        parts: The grid's readings.
        meters: What is known of the meters. One that is not listed stands at the bus of its own name.
        interval: Between the grid's instants. By default it is that of most meters.
    """
    names = tuple(dict.fromkeys(name for part in parts for name in part.meters))
    stamps = _stamps_by_meter(parts, names)
    listed = {meter.name: meter for meter in meters}
    order = [name for name in dict.fromkeys([*listed, *names]) if name in stamps]
    steps = {name: _usual_step(times) for name, times in stamps.items() if len(times) > 1}
    if not steps:
        raise InputError("too little history: no meter has readings at two different times")
    usual = int(np.quantile(list(steps.values()), 0.5, method="lower"))
    typical = [stamps[name] for name, step in steps.items() if abs(step - usual) <= usual / 4]
    sampling = _find_sampling(sorted(typical, key=len)[-_METERS_TO_ASK:], interval)
    reported = _reported_channels(parts)
    return Catalogue(
        tuple(_with_base(listed.get(name) or Meter(name, name), parts) for name in order),
        tuple(steps.get(name, usual) * MICROSECOND for name in order),
        tuple(channel for name in order for channel in reported.get(name, ())),
        sampling,
    )


def _stamps_by_meter(parts: Sequence[Readings], names: tuple[str, ...]) -> dict[str, np.ndarray]:
    """Each meter's distinct times, in microseconds and in rising order."""
    found: dict[str, list[np.ndarray]] = {name: [] for name in names}
    for part in parts:
        by_meter = part.times.view(np.int64)[np.argsort(part.meter_index, kind="stable")]
        ends = np.cumsum(np.bincount(part.meter_index, minlength=len(part.meters)))
        for name, stamps in zip(part.meters, np.split(by_meter, ends), strict=False):
            if len(stamps):
                found[name].append(stamps)
    return {name: _distinct(np.concatenate(pieces)) for name, pieces in found.items() if pieces}


def _distinct(stamps: np.ndarray) -> np.ndarray:
    stamps.sort(kind="stable")
    return stamps[np.diff(stamps, prepend=stamps[0] - 1) > 0]


def _usual_step(*series: np.ndarray) -> int:
    steps = np.concatenate([np.diff(stamps) for stamps in series])
    median = int(np.quantile(steps, 0.5, method="lower"))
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
    found: dict[str, set[Channel]] = {}
    for part in parts:
        for column, measurand in enumerate(part.measurands):
            rows = slice(None) if part.measurands == TOTALS else ~np.isnan(part.values[:, column])
            quantity = SAMPLED_AS.get(measurand.quantity, measurand.quantity)
            for index in np.flatnonzero(np.bincount(part.meter_index[rows])):
                name = part.meters[index]
                found.setdefault(name, set()).add(Channel(name, quantity, measurand.phase))
    order = [*QUANTITIES, *Quantity]
    return {
        name: sorted(channels, key=lambda channel: (order.index(channel.quantity), channel.phase))
        for name, channels in found.items()
    }


def _with_base(meter: Meter, parts: Sequence[Readings]) -> Meter:
    """A meter that reports volts and has no nominal voltage is scaled by its own median."""
    if meter.nominal_volts:
        return meter
    for part in parts:
        for column, measurand in enumerate(part.measurands):
            if measurand.quantity is Quantity.VOLTS and meter.name in part.meters:
                volts = part.values[part.meter_index == part.meters.index(meter.name), column]
                if (volts > 0).any():
                    median = float(np.median(volts[volts > 0]))
                    return replace(meter, nominal_volts=median / max(len(measurand.phase) * 2 - 1, 1) ** 0.5)
    return meter
