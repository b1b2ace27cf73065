"""The early-warning paper's experiment: up to 20 s of IEEE 14 under random disturbances, many times over."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

from gridgene.errors import InputError
from gridgene.faults import Defect
from gridgene.network.model import BASE_MVA, Component
from gridgene.progress import Progress, silent
from gridgene.readings import to_instant
from gridgene.samples import Samples, Sampling
from gridgene.simulation import ieee14
from gridgene.simulation.dynamics import STEP_S, Controls, Dynamics
from gridgene.simulation.failures import (
    Failure,
    Span,
    branch_of,
    choose_components,
    random_defect,
    true_spans,
)
from gridgene.simulation.loading import peak_mw
from gridgene.simulation.metering import Meters
from gridgene.simulation.operation import Simulated

INTERVAL = timedelta(seconds=0.5)
SPACING = timedelta(hours=1)  # from one episode's start to the next, so that none runs into another
MAX_EPISODES = 100_000
BUDGET = "12/hour"  # of false warnings: about one episode in twenty

_STEPS_PER_SECOND = round(1 / STEP_S)
_STEPS_PER_READING = round(INTERVAL.total_seconds() / STEP_S)
_READINGS = (24, 41)  # 12 to 20 s, with or without a fault, or the length would give the label away
_DEVELOPING_S = (5, 10)
_SETTLING_STEPS = 2 * _STEPS_PER_SECOND  # not recorded: the loads move to this episode's level
_LOOK_ALIKE_SHARE = 0.5  # of the healthy episodes
_ATTEMPTS = 5

# Standard deviations of the disturbances: shares of a load and of an impedance, per unit for the machines.
_LEVEL = 0.04
_LOAD_STEP = 0.06
_IMPEDANCE_STEP = 0.04
_SETPOINT_STEP = 0.004
_TORQUE_STEP = 0.02
# A defect of severity 1, just before the failure:
_LEAK_SHARE = 0.06  # of the peak load
_CONTACT_SHARE = 1.0  # resistance, of the branch's own impedance
_LOST_SETPOINT_PU = 0.06


def simulate_episodes(
    start: datetime, faulty: int, healthy: int, *, seed: int = 0, progress: Progress = silent
) -> Simulated:
    """Episodes in random order, `SPACING` apart. A faulty one ends with the last reading before its fault."""
    if not 0 < faulty + healthy <= MAX_EPISODES:
        raise InputError(f"ask for 1 to {MAX_EPISODES:,} episodes")
    progress(0, "Loading ANDES, which generates its code on first use")
    dynamics = Dynamics(ieee14.case(), ieee14.VOLTAGE_SETPOINTS_PU)
    network = dynamics.network
    rng, meter_rng = np.random.default_rng(seed).spawn(2)
    meters = Meters(network, INTERVAL, meter_rng)
    components = [*choose_components(network.components, faulty, rng), *[None] * healthy]
    times = []
    values = []
    spans = list[Span]()
    faults = []
    for number, index in enumerate(rng.permutation(len(components))):
        progress(number / len(components), "Simulating episodes")
        begin = start + number * SPACING
        truth, failures = _episode(dynamics, begin, components[index], rng)
        times.append(to_instant(begin) + np.arange(len(truth)) * np.timedelta64(INTERVAL))
        values.append(meters.read(truth))
        spans += true_spans(failures, begin, begin + len(truth) * INTERVAL)
        faults += [failure.logged for failure in failures]
    samples = Samples.of_totals(
        np.concatenate(times), tuple(network.bus_index), np.concatenate(values), Sampling(INTERVAL)
    )
    return Simulated(samples, tuple(faults), tuple(spans))


def _episode(
    dynamics: Dynamics, begin: datetime, component: Component | None, rng: np.random.Generator
) -> tuple[np.ndarray, list[Failure]]:
    """A draw that loses stability before its end is drawn again."""
    for _ in range(_ATTEMPTS):
        readings = int(rng.integers(*_READINGS))
        steps = np.arange(-_SETTLING_STEPS, (readings - 1) * _STEPS_PER_READING + 1)
        seconds_left = readings * INTERVAL.total_seconds() - steps * STEP_S
        end = begin + readings * INTERVAL
        onset = end - timedelta(seconds=round(rng.uniform(*_DEVELOPING_S), 1))
        subject = component or choose_components(dynamics.network.components, 1, rng)[0]
        failure = random_defect(subject, onset, end, end + SPACING / 2, rng)
        controls = _disturbances(dynamics, len(steps), rng)
        if component:
            _degrade(dynamics, controls, failure, failure.growth(seconds_left))
        elif rng.random() < _LOOK_ALIKE_SHARE:
            _imitate(dynamics, controls, failure, seconds_left, rng)
        if (truth := dynamics.run(controls)) is not None:
            return truth[_SETTLING_STEPS::_STEPS_PER_READING], [failure] if component else []
    raise RuntimeError(f"the episode at {begin} lost stability {_ATTEMPTS} times")


def _disturbances(dynamics: Dynamics, steps: int, rng: np.random.Generator) -> Controls:
    """Each second, a step in one load, voltage regulator, line or machine (the paper's section 4)."""
    controls = dynamics.at_rest(steps)
    settled = np.minimum(np.arange(1, steps + 1) / _STEPS_PER_SECOND, 1)
    levels = rng.normal(rng.normal(0, _LEVEL), _LEVEL, controls.load_shares.shape[1])
    controls.load_shares[:] = np.outer(settled, levels)
    targets = (
        (controls.load_shares, _LOAD_STEP),
        (controls.setpoints, _SETPOINT_STEP),
        (controls.impedances, _IMPEDANCE_STEP * dynamics.impedances),
        (controls.torques, _TORQUE_STEP),
    )
    for step in range(int(rng.integers(_STEPS_PER_SECOND)), steps, _STEPS_PER_SECOND):
        target, deviation = targets[rng.integers(len(targets))]
        one = np.arange(target.shape[1]) == rng.integers(target.shape[1])
        target[step:] += one * deviation * rng.standard_normal()
    return controls


def _degrade(dynamics: Dynamics, controls: Controls, failure: Failure, growth: np.ndarray) -> None:
    network = dynamics.network
    names = network.component_buses[failure.component]
    if failure.cause is Defect.LEAKAGE:
        leaks = controls.bus_leaks if len(names) == 1 else controls.line_leaks
        conductance = _LEAK_SHARE * peak_mw(network) / BASE_MVA * growth
        leaks[:, [network.bus_index[name] for name in names]] += conductance[:, None] / len(names)
    elif failure.cause is Defect.BAD_CONTACT:
        index = branch_of(network, failure.component)
        controls.impedances[:, index] += _CONTACT_SHARE * abs(dynamics.impedances[index]) * growth
    else:
        controls.setpoints[:, dynamics.machines.index(names[0])] -= _LOST_SETPOINT_PU * growth


def _imitate(
    dynamics: Dynamics,
    controls: Controls,
    failure: Failure,
    seconds_left: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """What looks like the start of `failure` and is none: a rising load, a new setpoint, a passing defect."""
    ramp = replace(failure, severity=1).growth(seconds_left)
    look = rng.integers(3)
    if look == 0:
        controls.load_shares[:, rng.integers(controls.load_shares.shape[1])] += rng.uniform(0.1, 0.3) * ramp
    elif look == 1:
        controls.setpoints[:, rng.integers(len(dynamics.machines))] += rng.uniform(-0.02, 0.02) * ramp
    else:
        _degrade(dynamics, controls, failure, ramp * (1 - ramp))  # At its worst, a quarter of a real one.
