"""Tries a model on events whose truth is known."""

import numpy as np

from gridgene.diagnosis.examples import NO_SECTION, Examples
from gridgene.diagnosis.model import Model, diagnose_example
from gridgene.diagnosis.report import Outcome
from gridgene.diagnosis.settings import Settings
from gridgene.errors import InputError
from gridgene.phasors import FaultType
from gridgene.progress import Progress, silent
from gridgene.simulation.disturbances import RESISTANCE_OHM, Feeder
from gridgene.simulation.faults import TYPES

_HARMLESS_SHARE = 0.25


def simulate_test(
    feeder: Feeder, settings: Settings, random: np.random.Generator
) -> tuple[Examples, np.ndarray]:
    """Fresh events under the wide spread, and the resistance of each."""
    harmless = round(settings.test_events * _HARMLESS_SHARE)
    ohms = RESISTANCE_OHM[0], settings.most_resistance_ohm
    plan = feeder.plan(random, faults=settings.test_events - harmless, harmless=harmless, resistance_ohm=ohms)
    return Examples.simulated(feeder.simulate(plan, random)), plan.resistance_ohm


def outcomes_of(
    model: Model,
    examples: Examples,
    resistances_ohm: np.ndarray | None = None,
    progress: Progress = silent,
    *,
    by_network: bool = False,
) -> list[Outcome]:
    """An event that the model refuses for want of a meter is left out."""
    outcomes = []
    for event, (kind, section) in enumerate(zip(examples.types, examples.sections, strict=True)):
        if not event % 25:
            progress(event / len(examples), "Testing on unseen events")
        try:
            diagnosis = diagnose_example(model, examples[event : event + 1], by_network=by_network)
        except InputError:
            continue
        faulted = TYPES[kind] is not FaultType.NONE
        ohm = float(resistances_ohm[event]) if faulted and resistances_ohm is not None else None
        name = "" if section == NO_SECTION else model.sections[section]
        patrol_km = sum(one.length_km or 0 for one in diagnosis.candidates) or model.length_km
        outcomes.append(Outcome(TYPES[kind], name, ohm, diagnosis, model.length_km and patrol_km))
    return outcomes
