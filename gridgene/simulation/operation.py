"""Continuous operation of any network as a balanced one, with a meter at each bus and faults that develop."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np

from gridgene.errors import InputError
from gridgene.faults import Defect, Fault
from gridgene.network.circuit import EARTH
from gridgene.network.flow import PowerFlow
from gridgene.network.model import BASE_MVA, Component, Network
from gridgene.network.solver import Solver
from gridgene.progress import Progress, silent
from gridgene.readings import QUANTITIES, to_datetime, to_instant
from gridgene.samples import Samples, Sampling
from gridgene.simulation.failures import (
    Failure,
    Span,
    branch_of,
    failing_components,
    logged_faults,
    random_failures,
    true_spans,
)
from gridgene.simulation.loading import loaded_tables, peak_drops, peak_loads_pu, peak_mw
from gridgene.simulation.metering import Meters
from gridgene.simulation.profiles import Conditions, Profiles

SHORTEST_INTERVAL = timedelta(seconds=1)
LONGEST_INTERVAL = timedelta(minutes=15)
MAX_READINGS = 100_000_000  # 1.2 GB

_BLOCK_READINGS = 200_000  # made at once
_BASE_VA = BASE_MVA * 1e6 / 3  # of one phase
_MODEL_ERROR = 0.03  # standard deviation of the true impedances around those in the network's tables
# A defect of severity 1, just before the failure:
_LEAK_SHARE = 0.02  # of the peak load
_CONTACT_DROP_PU = 0.015  # at the branch's peak current
_MIN_CURRENT_SHARE = 0.02  # of the peak; keeps the contact resistance of an idle branch finite
_LOST_OUTPUT_SHARE = 0.3
_ABSORBED_SHARE = 0.3  # reactive power, of the generator's rating


@dataclass(frozen=True, eq=False)
class Simulated:
    """What a utility would hold, `samples` and `faults`, and what only a simulation knows, `spans`."""

    samples: Samples
    faults: tuple[Fault, ...]
    spans: tuple[Span, ...]


def simulate_operation(
    network: Network,
    start: datetime,
    end: datetime,
    interval: timedelta = LONGEST_INTERVAL,
    *,
    seed: int = 0,
    failures: Sequence[Failure] | None = None,
    progress: Progress = silent,
) -> Simulated:
    """Readings of every bus from `start` up to `end`. `failures` defaults to `random_failures`.

    A network that states no loads gets those of `loading.loaded_tables`.

    With one seed and start, a later `end` or a further failure changes no earlier reading, so a history can
    be continued. P and Q are net injections, so loads are negative and the first bus reads the source.
    """
    network = loaded_tables(network)
    check_size(len(network.buses), end - start, interval)
    times = instants_between(start, end, interval)
    if failures is None:
        failures = random_failures(network, start, end, interval, seed=seed)
    possible = set(failing_components(network))
    for failure in failures:
        if failure.component not in possible:
            raise InputError(f"{failure.component} is not a live component beyond the source")
    names = tuple(network.bus_index)
    grid_rng, profile_rng, meter_rng = np.random.default_rng(seed).spawn(3)
    grid = _Grid(network, grid_rng)
    profiles = Profiles(network, interval, profile_rng)
    meters = Meters(network, interval, meter_rng)
    values = np.empty((len(times), len(names), len(QUANTITIES)), np.float32)
    block = max(1, _BLOCK_READINGS // len(names))
    for first in range(0, len(times), block):
        progress(first / len(times), "Solving the power flow")
        instants = times[first : first + block]
        truth = grid.run(instants, profiles.take(instants), failures)
        values[first : first + block] = meters.lose(meters.read(truth))
    samples = Samples.of_totals(times, names, values, Sampling(interval))
    return Simulated(
        samples[np.flatnonzero(~np.isnan(values).all(axis=(1, 2)))],
        logged_faults(failures, start, end),
        true_spans(failures, start, end),
    )


def check_size(meters: int, duration: timedelta, interval: timedelta) -> None:
    if not SHORTEST_INTERVAL <= interval <= LONGEST_INTERVAL:
        raise InputError("must be from 1 second to 15 minutes", field="interval")
    readings = duration // interval * meters
    if readings > MAX_READINGS:
        raise InputError(
            f"that is {readings:,} readings, and the limit is {MAX_READINGS:,};"
            " shorten the time or lengthen the interval"
        )


def instants_between(start: datetime, end: datetime, interval: timedelta) -> np.ndarray:
    """The whole multiples of the interval, as meters keep them."""
    first = Sampling(interval).snap(np.array([to_instant(start)]))[0]
    times = np.arange(first, to_instant(end), np.timedelta64(interval))
    times = times[times >= to_instant(start)]
    if not len(times):
        raise InputError("the time to simulate is shorter than one interval")
    return times


class _Grid:
    """The network as it really is: a little unlike its tables, and with defects."""

    def __init__(self, network: Network, rng: np.random.Generator) -> None:
        self._peak_pu = peak_mw(network) / BASE_MVA
        errors = rng.normal(1, _MODEL_ERROR, (len(network.branches), 2)).tolist()
        branches = tuple(
            replace(branch, r_pu=branch.r_pu * r, x_pu=branch.x_pu * x)
            for branch, (r, x) in zip(network.branches, errors, strict=True)
        )
        self._network = replace(network, branches=branches)
        self._intact = Solver(self._network, model_loads=False)
        base_volts = self._intact.base_voltage[network.circuit.lines.nodes[:, 1, 0]]
        self._base_ohm = base_volts**2 / _BASE_VA
        amperes = self._intact.series_currents[::3] @ peak_drops(self._intact, peak_loads_pu(network))
        currents_pu = abs(amperes) * base_volts / _BASE_VA
        self._peak_currents = np.maximum(currents_pu, _MIN_CURRENT_SHARE * self._peak_pu)

    def run(self, times: np.ndarray, conditions: Conditions, failures: Sequence[Failure]) -> np.ndarray:
        """True (instants, buses, quantities)."""
        first = to_datetime(times[0])
        last = to_datetime(times[-1])
        failures = [failure for failure in failures if failure.start <= last and failure.restored_at > first]
        metered = conditions.generation_pu - conditions.demand_pu
        unmetered = np.zeros_like(metered)
        contacts = np.zeros((len(times), len(self._network.branches)))
        outages = []
        for failure in failures:
            developing, out = failure.rows(times)
            outages.append((out, failure.component))
            if developing:
                rows = slice(developing.start, developing.stop)
                growth = failure.growth_at(times[rows])
                generation = conditions.generation_pu[rows]
                self._degrade(failure, growth, generation, metered[rows], unmetered[rows], contacts[rows])
        truth = np.empty((*metered.shape, len(QUANTITIES)))
        edges = {0, len(times), *(edge for out, _ in outages for edge in (out.start, out.stop))}
        for begin, stop in pairwise(sorted(edges)):
            rows = slice(begin, stop)
            failed_now = [component for out, component in outages if begin in out]
            truth[rows] = self._solve(
                failed_now, metered[rows], unmetered[rows], contacts[rows], conditions.source_pu[rows]
            )
        return truth

    def _degrade(
        self,
        failure: Failure,
        growth: np.ndarray,
        generation: np.ndarray,
        metered: np.ndarray,
        unmetered: np.ndarray,
        contacts: np.ndarray,
    ) -> None:
        """Adds the defect to the last three. A line leaks between the meters, half toward each end."""
        names = self._network.component_buses[failure.component]
        buses = [self._network.bus_index[name] for name in names]
        if failure.cause is Defect.LEAKAGE:
            leak = _LEAK_SHARE * self._peak_pu * growth
            (metered if len(buses) == 1 else unmetered)[:, buses] -= leak[:, None] / len(buses)
        elif failure.cause is Defect.BAD_CONTACT:
            index = branch_of(self._network, failure.component)
            contacts[:, index] += _CONTACT_DROP_PU / self._peak_currents[index] * growth
        else:
            plant = self._network.buses[buses[0]].peak
            rating = np.hypot(plant.output_mw, plant.output_mvar) / BASE_MVA
            lost = _LOST_OUTPUT_SHARE * generation[:, buses[0]].real + 1j * _ABSORBED_SHARE * rating
            metered[:, buses[0]] -= growth * lost

    def _solve(
        self,
        failed: list[Component],
        metered: np.ndarray,
        unmetered: np.ndarray,
        contacts: np.ndarray,
        source_pu: np.ndarray,
    ) -> np.ndarray:
        solver = Solver(_without(self._network, failed), model_loads=False) if failed else self._intact
        (bad,) = np.nonzero(contacts.any(axis=0))
        ports = np.column_stack([np.arange(metered.shape[1]), np.full(metered.shape[1], EARTH)])
        injected = metered + unmetered
        injected[:, 0] = 0
        flow = PowerFlow(solver, ports, contacts=[(branch, 0) for branch in bad.tolist()]).solve(
            injected * _BASE_VA, source_pu / self._network.source_pu, contacts[:, bad] * self._base_ohm[bad]
        )
        powers = metered * solver.energised[:-1]
        powers[:, 0] = flow.source_power[:, 0] / _BASE_VA - unmetered[:, 0]
        voltages_pu = abs(flow.voltages / solver.base_voltage)[:, :-1]
        truth = np.stack([voltages_pu, powers.real * BASE_MVA, powers.imag * BASE_MVA], axis=2)
        collapsed = np.isnan(flow.source_power[:, 0])
        if collapsed.any() and not failed:
            raise InputError("the power flow has no solution: the network cannot carry its loads")
        truth[collapsed] = 0  # What is left of a mesh could not carry the load: a blackout.
        return truth


def _without(network: Network, failed: list[Component]) -> Network:
    """The failed components isolated. A generator takes its bus with it."""
    places = network.component_buses
    dead = {places[component][0] for component in failed if len(places[component]) == 1}
    opened = {branch_of(network, component) for component in failed if len(places[component]) == 2}
    branches = tuple(
        replace(branch, closed=False)
        if dead & {branch.from_bus, branch.to_bus} or index in opened
        else branch
        for index, branch in enumerate(network.branches)
    )
    return replace(network, branches=branches)
