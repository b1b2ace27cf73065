"""The default method, on simulated events that it has not seen."""

import json
from dataclasses import replace

import numpy as np
import pytest

from gridgene import archive
from gridgene.diagnosis.examples import Examples, Labelled
from gridgene.diagnosis.model import Model, diagnose
from gridgene.diagnosis.report import score
from gridgene.diagnosis.results import Verdict
from gridgene.diagnosis.settings import Settings
from gridgene.diagnosis.testing import outcomes_of
from gridgene.diagnosis.training import train
from gridgene.errors import InputError
from gridgene.formats.opendss import load_opendss
from gridgene.phasors import FaultType
from gridgene.simulation.deviations import EXACT, WIDE
from gridgene.simulation.disturbances import Cause, Feeder, Plan
from gridgene.simulation.faults import TYPES

QUICK = Settings(training_events=2000, test_events=0)


@pytest.fixture(scope="module")
def model(six_meters):
    trained = train(six_meters.network, six_meters.meters, Settings(training_events=3000, test_events=120))
    return archive.unpack(archive.pack(trained), Model)


def fault(feeder, section, kind=FaultType.AG, position=0.4, ohm=2.0, on=None):
    values = Cause.FAULT, TYPES.index(kind), feeder.sections.names.index(section), position, ohm
    plan = Plan(*(np.array([value]) for value in values))
    return feeder.simulate(plan, np.random.default_rng(0), EXACT, on).measurements(0, "one")


def drawn(feeder, spread=WIDE, **counts):
    random = np.random.default_rng(7)
    return feeder.simulate(feeder.plan(random, **{"faults": 0, **counts}), random, spread)


def scores(model, examples):
    return score(outcomes_of(model, examples), model.neighbours)


@pytest.mark.parametrize("on", [(True, True), (False, False), (True, False)])
@pytest.mark.parametrize("kind", TYPES[1:])
def test_every_type_is_named_and_placed_with_inverters_on_or_off(six_meters, model, kind, on):
    found = diagnose(model, fault(six_meters, "L13", kind, on=on))
    assert (found.event, found.verdict, found.fault_type, found.section) == (
        "one",
        Verdict.LOCATED,
        kind,
        "L13",
    )
    assert found.position == pytest.approx(0.4, abs=0.05)
    assert found.resistance_ohm == pytest.approx(2, rel=0.05)


def test_the_report_is_plain_and_adds_up(model):
    report = model.report
    assert json.loads(json.dumps(archive.to_plain(report)))["scores"]["events"] == 120
    assert sum(map(sum, report.type_confusion.counts)) == 120
    assert sum(band.scores.faults for band in report.by_resistance) == report.scores.faults == 90
    assert sum(mistake.count for mistake in report.section_mistakes) == round(90 * (1 - report.scores.exact))
    assert report.scores.exact > 0.85 and report.scores.covered > 0.95 and report.scores.state > 0.97


@pytest.mark.parametrize("missing", [0, 2])
def test_a_missing_meter_is_left_out_of_the_fit(six_meters, model, missing):
    examples = Examples.simulated(drawn(six_meters, faults=50, harmless=30))
    examples.ratios[:, missing] = np.nan
    result = scores(model, examples)
    assert result.state > 0.97 and result.exact > 0.8 and result.covered > 0.93


@pytest.mark.parametrize(("degrees", "least_exact"), [(1, 0.85), (40, 0.75)])
def test_clocks_may_drift_or_share_no_reference(six_meters, model, degrees, least_exact):
    spread = replace(WIDE, drifting_share=1, drift_degrees=(degrees, degrees))
    result = scores(model, Examples.simulated(drawn(six_meters, spread, faults=50)))
    assert result.fault_type > 0.95 and result.exact > least_exact


def test_each_meters_own_base_and_clock_offset_change_nothing(six_meters, model):
    event = fault(six_meters, "L27")
    own = np.array([1, 7.3, 7309, 120, 66, 1])[:, None] * np.exp(1j * np.arange(6))[:, None]
    found = diagnose(model, replace(event, before=event.before * own, during=event.during * own))
    assert (found.section, found.position) == ("L27", pytest.approx(0.4, abs=0.05))


def test_meters_between_phases_locate_too(six_meters, model):
    events = drawn(six_meters, faults=40)
    assert scores(model, Examples.simulated(events, np.ones((40, 6), bool))).exact > 0.8


def test_a_sag_from_upstream_is_never_a_section(six_meters, model):
    found = [
        outcome.diagnosis
        for outcome in outcomes_of(model, Examples.simulated(drawn(six_meters, upstream=60)))
    ]
    assert not any(diagnosis.candidates for diagnosis in found)
    assert np.mean([diagnosis.verdict is Verdict.UPSTREAM for diagnosis in found]) > 0.9


@pytest.mark.parametrize("kind", [FaultType.AB, FaultType.AG, FaultType.ABC])
def test_a_bolted_fault_on_the_first_section_is_not_upstream(six_meters, model, kind):
    assert diagnose(model, fault(six_meters, "L1", kind, ohm=0.01, on=(True, False))).section == "L1"


def test_meters_at_the_wrong_buses_do_not_fit_and_name_no_section(six_meters, model):
    found = diagnose(model, replace(fault(six_meters, "L13"), meters=("18", "6", "1", "22", "25", "33")))
    assert (found.verdict, found.fault_type, found.section) == (Verdict.MISFIT, FaultType.AG, "")


def test_unusable_meters_are_named_and_never_pass_as_healthy(six_meters, model):
    event = fault(six_meters, "L13")
    event.before[3], event.during[3] = 0, 0
    event.before[4], event.during[4] = event.before[4, ::-1].copy(), event.during[4, ::-1].copy()
    found = diagnose(model, replace(event, meters=(*event.meters[:5], "99")))
    assert (found.section, found.meters) == ("L13", ("1", "6", "18"))
    assert [
        word in note for note, word in zip(found.notes, ("no voltage", "A-C-B", "'99'"), strict=True)
    ] == [True] * 3
    with pytest.raises(InputError, match="no meter can be used"):
        diagnose(model, replace(event, during=event.during * np.nan))


def test_a_weak_source_is_located_once_its_level_is_set(six_meters):
    weak = Feeder(six_meters.network.with_short_circuit(25), six_meters.meters)
    told = train(six_meters.network, six_meters.meters, replace(QUICK, short_circuit_mva=25))
    found = diagnose(told, fault(weak, "L9"))
    assert (found.section, found.resistance_ohm) == ("L9", pytest.approx(2, rel=0.05))


def test_reviewed_events_teach_the_state(six_meters, model):
    furnace = [fault(six_meters, "L24", FaultType.BC, ohm=ohm) for ohm in (38, 39, 40, 41, 42) * 4]
    assert diagnose(model, furnace[2]).fault_type is FaultType.BC
    taught = train(
        six_meters.network, six_meters.meters, QUICK, [Labelled(e, FaultType.NONE) for e in furnace]
    )
    assert (diagnose(taught, furnace[2]).verdict, taught.report.labelled_events) == (Verdict.NO_FAULT, 20)
    assert diagnose(taught, fault(six_meters, "L24", FaultType.BC)).section == "L24"


def test_after_switching_the_old_model_says_misfit_and_the_new_one_locates(corpus):
    network = load_opendss(corpus / "feeders/IEEETestCases/123Bus/IEEE123Switches.dss")
    switched, meters = (
        network.switched({"Sw7": True, "Sw5": False}),
        ["149", "18", "60", "151", "300", "450", "83", "114"],
    )
    event = fault(Feeder(switched, meters), "L105", ohm=0.5)
    old, new = (diagnose(train(state, meters, QUICK), event) for state in (network, switched))
    assert (old.verdict, old.section) == (Verdict.MISFIT, "")
    assert (new.section, new.fault_type) == ("L105", FaultType.AG)
    assert new.place.distance_km == pytest.approx(5795 * 0.3048e-3, abs=0.005)  # feet, by way of 151 and 300
