"""The stored SVM, feature selection, the classic method, training without a model, and meter placement."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.svm import SVC

from gridgene import archive
from gridgene.diagnosis.classic.method import cross_validate
from gridgene.diagnosis.classic.selection import Scatter, select_features
from gridgene.diagnosis.examples import Labelled
from gridgene.diagnosis.model import Model, diagnose
from gridgene.diagnosis.observability import indistinguishable
from gridgene.diagnosis.placement import place_meters
from gridgene.diagnosis.results import Verdict
from gridgene.diagnosis.settings import Method, Settings
from gridgene.diagnosis.svm import Machine
from gridgene.diagnosis.training import train
from gridgene.errors import InputError
from gridgene.phasors import FaultType
from gridgene.simulation.disturbances import Cause, Feeder
from gridgene.simulation.faults import TYPES


@pytest.mark.parametrize("classes", [2, 5])
def test_a_stored_machine_decides_as_scikit_learn_does(classes):
    random = np.random.default_rng(0)
    labels = random.integers(classes, size=200) * 3
    features, fresh = random.normal(size=(200, 3)) + labels[:, None] / 4, random.normal(1, 2, (50, 3))
    machine = archive.unpack(
        archive.pack(Machine.fit(features, labels, penalty=10, standardise=False)), Machine
    )
    peer = SVC(C=10, gamma=machine.gamma, decision_function_shape="ovo").fit(features, labels)
    ours = machine.margins(fresh)[:, *np.triu_indices(classes, 1)]
    expected = peer.decision_function(fresh).reshape(50, -1) * (-1 if classes == 2 else 1)
    np.testing.assert_allclose(ours, expected, atol=0.01)


@pytest.fixture
def two_telling_features():
    """Four classes, told by features 2 and 5. Feature 3 repeats 2, and 0 never varies."""
    random = np.random.default_rng(0)
    labels, features = np.arange(200) % 4, random.normal(size=(200, 8))
    features[:, 2] += 8 * (labels // 2)
    features[:, 5] += 6 * (labels % 2)
    features[:, 3], features[:, 0] = features[:, 2], 1
    return features, labels


def test_the_criterion_is_the_ratio_of_the_scatter_determinants(two_telling_features):
    features, labels = two_telling_features
    features = features[:, [1, 2, 4, 5]]
    within = sum(np.cov(features[labels == label].T, bias=True) for label in range(4)) / 4
    expected = np.log(np.linalg.det(np.cov(features.T, bias=True)) / np.linalg.det(within))
    scatter = Scatter(features, labels)
    assert list(scatter.forward())[-1][1] == pytest.approx(expected, rel=1e-3)
    assert scatter.backward(4)[-1][1] == pytest.approx(expected, rel=1e-3)


def test_selection_finds_the_telling_features_and_stops(two_telling_features):
    features, labels = two_telling_features
    chosen, selection = select_features(
        "state",
        list("abccdefg"),
        features,
        labels,
        lambda columns: cross_validate(features[:, columns], labels),
    )
    assert len(chosen) == 2 and sorted(selection.used) == ["c", "e"]
    for picks in (selection.forward, selection.backward):
        assert sorted(pick.feature for pick in picks) == ["c", "e"]
        assert picks[0].criterion < picks[1].criterion and picks[0].accuracy < 0.6 < 0.95 < picks[1].accuracy


def labelled_events(feeder, count, seed, sections=(3, 9, 15, 20, 23, 29)):
    random = np.random.default_rng(seed)
    plan = feeder.plan(random, faults=count, harmless=count // 4, resistance_ohm=(0.1, 10))
    plan = replace(plan, section=random.choice(sections, len(plan)), types=np.minimum(plan.types, 1))
    events = feeder.simulate(plan, random)
    names = np.where(plan.cause == Cause.FAULT, np.array(feeder.sections.names)[plan.section], "")
    return [
        Labelled(events.measurements(at), TYPES[plan.types[at]], str(names[at])) for at in range(len(plan))
    ]


def test_the_classic_method_names_a_suspected_area_and_compares_with_bp(six_meters):
    settings = Settings(Method.CLASSIC, training_events=1500, test_events=100, compare=True)
    model = archive.unpack(archive.pack(train(six_meters.network, six_meters.meters, settings)), Model)
    assert [selection.stage for selection in model.report.selections][:3] == ["state", "type", "section, AG"]
    assert model.report.scores.within_one > 0.7 and model.report.network_scores.state > 0.85
    event = next(e for e in labelled_events(six_meters, 4, 0, [12]) if e.section).measurements
    found = diagnose(model, event)
    assert (found.fault_type, [c.section for c in found.candidates]) == (FaultType.AG, ["L13", "L12", "L14"])
    alone = diagnose(model, replace(event, meters=("6",), before=event.before[1:2], during=event.during[1:2]))
    assert alone.verdict is Verdict.UNLOCATED and "needs" in alone.notes[0]
    motor = replace(event, during=event.before * 0.93).select([1])
    with pytest.raises(InputError, match="whether there was a fault"):
        diagnose(model, motor)


@pytest.mark.parametrize("method", Method)
def test_labelled_events_train_a_grid_that_has_no_model(six_meters, method):
    trained = train(None, (), Settings(method), labelled_events(six_meters, 90, 0))
    model, unseen = archive.unpack(archive.pack(trained), Model), labelled_events(six_meters, 40, 1)
    found = [diagnose(model, event.measurements) for event in unseen]
    right = [
        (d.fault_type, d.section) == (e.fault_type, e.section) for d, e in zip(found, unseen, strict=True)
    ]
    assert np.mean(right) > 0.85
    assert not model.report.tested_on_simulation and model.report.scores.exact > 0.8
    event = next(event for event in unseen if event.section).measurements
    on_b = replace(event, during=event.before * np.roll(event.during / event.before, 1, axis=1))
    assert diagnose(model, on_b).fault_type is FaultType.BG  # Only AG was labelled.


def test_from_recordings_the_classic_method_is_offered_harmonics(six_meters):
    labelled = [
        replace(event, measurements=replace(event.measurements, harmonics=np.full((6, 3, 6), 0.001 * at)))
        for at, event in enumerate(labelled_events(six_meters, 20, 0))
    ]
    assert train(None, (), Settings(Method.CLASSIC), labelled).report.selections[0].offered == 6 * 3 * 7


def test_too_few_labels_are_refused(six_meters):
    with pytest.raises(InputError, match="at least 10 labelled faults; there are 4"):
        train(None, (), labelled=labelled_events(six_meters, 4, 0))


def test_laterals_with_no_meter_beyond_them_cannot_be_told_apart(six_meters):
    assert indistinguishable(six_meters) == ()
    groups = indistinguishable(Feeder(six_meters.network, ["1", "6", "22", "25"]))
    assert any({"L6", "L25"} <= set(group) for group in groups)  # Both leave bus 6.
    assert not {"L5", "L19", "L23"} & {name for group in groups for name in group}


def test_placement_covers_the_laterals_and_accuracy_rises(six_meters):
    sites = ["1", "3", "4", "18", "22", "33"]
    steps = place_meters(six_meters.network, 3, sites, Settings(training_events=800, test_events=60)).steps
    assert [set(step.meters) for step in steps[1:]] == [{"18", "33"}, {"18", "22", "33"}]
    assert steps[0].scores.exact < steps[1].scores.exact < steps[2].scores.exact


def test_placement_keeps_the_installed_meters_and_gives_the_gain(relay_alone):
    settings = Settings(training_events=500, test_events=24)
    placed = place_meters(relay_alone.network, 1, ["1", "2", "18"], settings, installed=relay_alone.meters)
    [step] = placed.steps
    assert (placed.sites, step.meters) == (("2", "18"), ("18",))
    assert 0 < step.gain_m == placed.installed.scores.patrol_m - step.scores.patrol_m
