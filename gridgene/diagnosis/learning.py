"""Training from labelled events alone, for a grid that has no three-phase model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gridgene.diagnosis.classic.method import Classic
from gridgene.diagnosis.detection import Detector
from gridgene.diagnosis.examples import NO_SECTION, Examples, Labelled, from_labelled
from gridgene.diagnosis.model import Model
from gridgene.diagnosis.report import Outcome, Report, assess, score
from gridgene.diagnosis.settings import Method, Settings
from gridgene.diagnosis.superimposed import STATE_FEATURES, TYPE_FEATURES, Changes, location_features
from gridgene.diagnosis.svm import Machine
from gridgene.diagnosis.testing import outcomes_of
from gridgene.errors import InputError
from gridgene.formats.names import Names, folded
from gridgene.network.model import Network
from gridgene.progress import Progress
from gridgene.readings import Meter
from gridgene.simulation.faults import FAULTED, GROUNDED

MIN_FAULTS = 10
_FOLDS = 3
_MAX_RANKS = 10
# Each type after A becomes B, B becomes C and C becomes A.
_TURNED = np.array(
    [
        np.flatnonzero((np.roll(phases, 1) == FAULTED).all(axis=1) & (grounded == GROUNDED))[0]
        for phases, grounded in zip(FAULTED, GROUNDED, strict=True)
    ]
)


def train_on_labelled(
    network: Network | None,
    meters: Sequence[Meter | str],
    settings: Settings,
    labelled: Sequence[Labelled],
    progress: Progress,
) -> Model:
    """With no `meters`, those in the events. The report's scores are cross-validated."""
    meters = meters or list({folded(m): m for event in labelled for m in event.measurements.meters}.values())
    placed = tuple(Meter(meter, meter) if isinstance(meter, str) else meter for meter in meters)
    # Of a meter that no labelled event has, nothing is learnt, and so nothing can be said.
    seen = {folded(meter) for event in labelled for meter in event.measurements.meters}
    placed = tuple(meter for meter in placed if folded(meter.name) in seen)
    model = Model(settings, placed, _sections(network, labelled), network)
    events = from_labelled(labelled, model.meter_names, model.sections)
    if (faults := sum(event.types[0] > 0 for event in events)) < MIN_FAULTS:
        cause = (
            f"training needs an OpenDSS model, or at least {MIN_FAULTS} labelled faults; there are {faults}"
        )
        raise InputError(cause)
    random = np.random.default_rng(settings.seed)
    examples = Examples.joined(events)[random.permutation(len(events))]
    fold = np.argsort(np.lexsort((examples.sections, examples.types > 0))) % _FOLDS
    outcomes: list[Outcome] = []
    compared: list[Outcome] = []
    for held in range(_FOLDS):
        progress(held / (_FOLDS + 1), "Validating on labelled events")
        trial = _learn(model, examples[fold != held], random)
        outcomes += outcomes_of(trial, examples[fold == held])
        if trial.classic and settings.compare:
            compared += outcomes_of(trial, examples[fold == held], by_network=True)
    progress(_FOLDS / (_FOLDS + 1), "Training on labelled events")
    model = _learn(replace(model, rank_shares=_rank_shares(outcomes)), examples, random)
    report = Report(
        labelled_events=len(examples),
        tested_on_simulation=False,
        features=() if model.classic else (*STATE_FEATURES, *TYPE_FEATURES),
        selections=model.classic.selections if model.classic else (),
        network_scores=score(compared, model.neighbours) if compared else None,
    )
    if not (model.classic and model.neighbours):  # Those were suspected areas, and need no shortening.
        outcomes = [_shortened(outcome, model.candidate_count) for outcome in outcomes]
    return replace(model, report=assess(report, outcomes, model.neighbours))


def _sections(network: Network | None, labelled: Sequence[Labelled]) -> tuple[str, ...]:
    """Those in the labels, spelt as the network spells them."""
    branches = Names((branch.name for branch in network.branches) if network else (), "line")
    names = (branches.find(event.section) or event.section for event in labelled if event.section)
    return tuple({folded(name): name for name in names}.values())


def _learn(model: Model, examples: Examples, random: np.random.Generator) -> Model:
    general = _widened(examples, random)
    if model.settings.method is Method.CLASSIC:
        names = tuple(model.meter_names.known)
        return replace(model, classic=Classic.fit(names, general, examples, compare=model.settings.compare))
    located = examples[examples.sections != NO_SECTION]
    if len(np.unique(located.sections)) > 1:
        features = location_features(Changes(located))
        machine = Machine.fit(features, located.sections, penalty=1000, gamma=0.5, standardise=False)
        model = replace(model, section_machine=machine)
    return replace(model, detector=Detector.fit(general, np.ones(len(general))))


def _widened(examples: Examples, random: np.random.Generator) -> Examples:
    """For state and type: every event on each of the three phases, and small steps that are no fault."""
    parts = [examples]
    for _ in range(2):
        last = parts[-1]
        ratios = np.roll(last.ratios, 1, axis=2)
        harmonics = np.roll(last.harmonics, 1, axis=2)
        parts.append(replace(last, ratios=ratios, harmonics=harmonics, types=_TURNED[last.types]))
    shape = examples.ratios.shape
    steps = (
        1
        + random.uniform(-0.02, 0.02, (len(examples), 1, 1))
        + random.normal(0, 0.001, (*shape, 2)) @ (1, 1j)
    )
    calm = replace(examples, ratios=examples.ratios * 0 + steps, types=examples.types * 0)
    if examples.harmonics.size and (examples.types == 0).any():
        calm = replace(calm, harmonics=random.choice(examples.harmonics[examples.types == 0], len(examples)))
    elif examples.harmonics.size:  # Nothing shows what harmonics are normal.
        calm = replace(calm, harmonics=examples.harmonics[..., :0])
    return Examples.joined([*parts, calm])[random.permutation(4 * len(examples))]


def _rank_shares(outcomes: list[Outcome]) -> tuple[float, ...]:
    """Held-out models have no shares of their own, and so list every section in order."""
    ranked = [(o.section, [c.section for c in o.diagnosis.candidates]) for o in outcomes if o.section]
    ranks = [names.index(truth) if truth in names else _MAX_RANKS for truth, names in ranked if names]
    counts = np.bincount(np.minimum(np.array(ranks, int), _MAX_RANKS), minlength=_MAX_RANKS + 1)
    return tuple((counts[:_MAX_RANKS] / len(ranks)).tolist()) if ranks else ()


def _shortened(outcome: Outcome, count: int | None) -> Outcome:
    return replace(
        outcome, diagnosis=replace(outcome.diagnosis, candidates=outcome.diagnosis.candidates[:count])
    )
