"""Trains a diagnosis model: on faults simulated from a feeder's model, or else on labelled events alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gridgene.diagnosis.classic.method import Classic
from gridgene.diagnosis.detection import Detector
from gridgene.diagnosis.examples import Examples, Labelled, from_labelled
from gridgene.diagnosis.fit.locator import impedances_among_ends
from gridgene.diagnosis.learning import train_on_labelled
from gridgene.diagnosis.metering import with_relay_lines
from gridgene.diagnosis.model import Model, one_thread
from gridgene.diagnosis.observability import indistinguishable
from gridgene.diagnosis.report import assess, score
from gridgene.diagnosis.settings import MAX_METERS, Method, Settings
from gridgene.diagnosis.superimposed import STATE_FEATURES, TYPE_FEATURES
from gridgene.diagnosis.testing import outcomes_of, simulate_test
from gridgene.errors import InputError
from gridgene.network.model import Network
from gridgene.progress import Progress, part, silent
from gridgene.readings import Meter
from gridgene.simulation.disturbances import RESISTANCE_OHM, Feeder

MAX_CLASSIC_SECTIONS = 300  # One-against-one machines grow with the square of this.
_HARMLESS_SHARE, _UPSTREAM_SHARE = 0.4, 0.04
_HIGH_RESISTANCE_SHARE = 0.25  # of the faults are drawn from the top decade, where state is hard to tell
_THINNED_SHARE, _LINE_TO_LINE_SHARE = 0.25, 0.08
_DEGRADED_SHARE, _MAX_NOISE_PU = 0.1, 0.006
_MIN_VISIBLE_PU = 0.004  # A fault that moves no meter by this much would only teach that noise is a fault.
_REVIEWED_WEIGHT = 5.0
_CLASSIC_PER_SECTION = 30
DEFAULTS = Settings()


def train(
    network: Network | None,
    meters: Sequence[Meter | str],
    settings: Settings = DEFAULTS,
    labelled: Sequence[Labelled] = (),
    progress: Progress = silent,
) -> Model:
    """A plain name in `meters` is a meter at the bus of that name. `network` has its switches as in force.

    With no network, or one without a three-phase model, everything is learnt from `labelled`.
    """
    if len(meters) > MAX_METERS:
        raise InputError(f"a model takes at most {MAX_METERS} meters; choose among them", field="meters")
    if network is None or network.three_phase is None:
        return train_on_labelled(network, meters, settings, labelled, progress)
    if settings.short_circuit_mva:
        network = network.with_short_circuit(settings.short_circuit_mva)
    feeder = Feeder(network, meters)
    random = np.random.default_rng(settings.seed)
    model = Model(settings, feeder.meters, feeder.sections.names, network)
    reviewed = from_labelled(labelled, model.meter_names, model.sections)
    learn = _train_classic if settings.method is Method.CLASSIC else _train_fitted
    with one_thread():
        model = learn(model, feeder, reviewed, random, part(progress, 0, 0.6))
        return _reported(model, feeder, len(reviewed), random, part(progress, 0.6, 1))


def _train_fitted(
    model: Model, feeder: Feeder, reviewed: list[Examples], random: np.random.Generator, progress: Progress
) -> Model:
    count = model.settings.training_events
    most_ohm = model.settings.most_resistance_ohm
    harmless = round(count * _HARMLESS_SHARE)
    upstream = round(count * _UPSTREAM_SHARE)
    plan = feeder.plan(
        random,
        faults=count - harmless - upstream,
        harmless=harmless,
        upstream=upstream,
        resistance_ohm=(RESISTANCE_OHM[0], most_ohm),
    )
    high = random.random(count) < _HIGH_RESISTANCE_SHARE
    plan.resistance_ohm[high] = most_ohm * random.uniform(0.1, 1.1, high.sum())
    events = feeder.simulate(plan, random, progress=part(progress, 0, 0.6))
    line_to_line = np.repeat(random.random((count, 1)) < _LINE_TO_LINE_SHARE, len(feeder.meters), axis=1)
    simulated = _visible(_degraded(Examples.simulated(events, line_to_line), random))
    progress(0.6, "Training the SVMs for state and type")
    weights = np.repeat([1.0, _REVIEWED_WEIGHT], [len(simulated), len(reviewed)])
    # Behind an ideal source the voltages teach nothing, and the currents must say it all.
    has_currents = any(meter.line for meter in with_relay_lines(feeder.network, feeder.meters))
    detector = None
    if simulated.types.any() or not has_currents:
        detector = Detector.fit(Examples.joined([_with_faults(simulated), *reviewed]), weights)
    progress(0.9, "Preparing the fit")
    report = replace(
        model.report, simulated_events=len(simulated), features=(*STATE_FEATURES, *TYPE_FEATURES)
    )
    return replace(model, detector=detector, among_ends=impedances_among_ends(feeder), report=report)


def _degraded(examples: Examples, random: np.random.Generator) -> Examples:
    """Some events lose meters, as when records arrive one by one; some are noisy, or have no phase jumps."""
    events, meters = examples.line_to_line.shape
    draws = np.where(np.isfinite(examples.ratios).any(axis=2), random.random((events, meters)), np.inf)
    kept = np.where(random.random((events, 1)) < _THINNED_SHARE, random.random((events, 1)), 1)
    lost = draws > np.maximum(kept, draws.min(axis=1, keepdims=True))
    noisy, adrift = random.random((2, events, 1, 1)) < _DEGRADED_SHARE
    noise = (
        noisy
        * random.uniform(0, _MAX_NOISE_PU, noisy.shape)
        * (random.normal(size=(events, meters, 3, 2)) @ (1, 1j))
    )
    turns = adrift * 10 ** random.uniform(-2, 0, adrift.shape) * random.normal(size=(events, meters, 1))
    return replace(
        examples, ratios=np.where(lost[..., None], np.nan, (examples.ratios + noise) * np.exp(1j * turns))
    )


def _visible(examples: Examples) -> Examples:
    change = np.nanmax(abs(abs(examples.ratios) - 1), axis=(1, 2))
    return examples[(examples.types == 0) | (change > _MIN_VISIBLE_PU)]


def _with_faults(examples: Examples) -> Examples:
    if not examples.types.any():
        raise InputError(
            "no fault moves the voltage at these meters; the source may be too stiff", field="meters"
        )
    return examples


def _train_classic(
    model: Model, feeder: Feeder, reviewed: list[Examples], random: np.random.Generator, progress: Progress
) -> Model:
    if len(model.sections) > MAX_CLASSIC_SECTIONS:
        cause = f"the classic method takes at most {MAX_CLASSIC_SECTIONS} sections, and this feeder has"
        raise InputError(f"{cause} {len(model.sections):,}; use fitted", field="method")
    ohms = (RESISTANCE_OHM[0], model.settings.most_resistance_ohm)
    count = model.settings.training_events // 2
    faults = int(
        feeder.sections.permits.sum() * _CLASSIC_PER_SECTION * count / (DEFAULTS.training_events // 2)
    )
    plans = (
        feeder.plan(random, faults=count // 2, harmless=count // 2, resistance_ohm=ohms),
        feeder.plan(random, faults=faults, resistance_ohm=ohms),
    )
    general, located = (
        Examples.joined(
            [
                *reviewed,
                Examples.simulated(feeder.simulate(plan, random, progress=part(progress, at, at + 0.1))),
            ]
        )
        for plan, at in zip(plans, (0, 0.1), strict=True)
    )
    names = tuple(model.meter_names.known)
    compare = model.settings.compare
    classic = Classic.fit(
        names, _with_faults(_visible(general)), located, compare=compare, progress=part(progress, 0.2, 1)
    )
    report = replace(model.report, simulated_events=count + faults, selections=classic.selections)
    shares = (float(np.mean([stage.selection.accuracy for stage in classic.sections.values()])),)
    return replace(model, classic=classic, rank_shares=shares, report=report)


def _reported(
    model: Model, feeder: Feeder, reviewed: int, random: np.random.Generator, progress: Progress
) -> Model:
    report = replace(model.report, labelled_events=reviewed, indistinguishable=indistinguishable(feeder))
    if model.settings.test_events:
        examples, ohms = simulate_test(feeder, model.settings, random)
        report = assess(report, outcomes_of(model, examples, ohms, progress), model.neighbours)
        if model.classic and model.settings.compare:
            compared = outcomes_of(model, examples, ohms, by_network=True)
            report = replace(report, network_scores=score(compared, model.neighbours))
    return replace(model, report=report)
