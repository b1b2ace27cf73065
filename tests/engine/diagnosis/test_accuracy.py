"""Accuracy on a small unbalanced feeder, with errors in its model and meters. It needs no evaluation set."""

from itertools import combinations

import numpy as np
import pytest

from gridgene.diagnosis.model import diagnose
from gridgene.diagnosis.recordings.measuring import measure_event
from gridgene.diagnosis.recurrence import Signature, group_sites
from gridgene.diagnosis.results import Verdict
from gridgene.diagnosis.settings import Settings
from gridgene.diagnosis.training import train
from gridgene.readings import Meter
from gridgene.simulation import suburb
from gridgene.simulation.disturbances import Cause, Feeder
from gridgene.simulation.faults import TYPES
from gridgene.simulation.transients import WeakSpot, record_flashover
from tests.engine.diagnosis.synthetic_records import START

RELAY = [Meter("relay", "n0", line="L1")]
RECLOSERS = [*RELAY, Meter("R1", "n2", line="L3"), Meter("R2", "n5", line="L6")]


def trained(meters):
    feeder = Feeder(suburb.feeder().network, meters)
    return feeder, train(feeder.network, meters, Settings(training_events=600, test_events=0))


@pytest.mark.parametrize(
    ("meters", "least_exact", "most_p90_m"),
    [(RELAY, 0.77, 220), (RECLOSERS, 0.91, 60)],
    ids=["relay", "more"],
)
def test_lasting_faults_are_placed_with_a_confidence_that_holds(meters, least_exact, most_p90_m):
    feeder, model = trained(meters)
    rng = np.random.default_rng(101)
    plan = feeder.plan(rng, faults=100, harmless=20, upstream=10, resistance_ohm=(0.05, 5))
    events = feeder.simulate(plan, rng)
    found = [diagnose(model, events.measurements(at)) for at in range(len(plan))]
    is_fault = plan.cause == Cause.FAULT
    is_located = np.array([one.verdict is Verdict.LOCATED for one in found])
    rows = []
    for at in np.flatnonzero(is_fault & is_located):
        one = found[at]
        section = feeder.sections.names[plan.section[at]]
        km = model.tree.place(section, plan.position[at]).distance_km
        rows.append(
            {
                "type": one.fault_type is TYPES[plan.types[at]],
                "exact": one.section == section,
                "covered": section in [candidate.section for candidate in one.candidates],
                "confidence": one.confidence,
                "error_m": 1000 * abs(one.distance.km - km),
            }
        )
    mean = {name: np.mean([row[name] for row in rows]) for name in rows[0]}
    p90_m = np.percentile([row["error_m"] for row in rows], 90)
    assert len(rows) >= 97 and is_located[~is_fault].sum() <= 1
    assert mean["type"] >= 0.97 and mean["covered"] >= 0.96 and mean["exact"] >= least_exact
    assert mean["confidence"] == pytest.approx(mean["exact"], abs=0.08)
    assert p90_m <= most_p90_m


def test_self_clearing_faults_are_placed_and_grouped_by_their_sites():
    feeder, model = trained(RELAY)
    rng = np.random.default_rng(101)
    spots = [spot for spot in (WeakSpot.drawn(feeder, rng) for _ in range(6)) for _ in range(4)]
    found = [
        diagnose(model, measure_event(record_flashover(feeder, spot, START, rng)).measurements)
        for spot in spots
    ]
    assert {one.verdict for one in found} == {Verdict.SELF_CLEARING}
    places = (model.tree.place(feeder.sections.names[spot.section], spot.position) for spot in spots)
    errors_km = [abs(one.distance.km - place.distance_km) for one, place in zip(found, places, strict=True)]
    grouped = {pair for site in group_sites([*map(Signature.of, found)]) for pair in combinations(site, 2)}
    same = {(one, other) for one, other in combinations(range(len(spots)), 2) if spots[one] == spots[other]}
    assert np.median(errors_km) < 0.2
    assert len(grouped & same) >= 0.85 * max(len(grouped), len(same))
