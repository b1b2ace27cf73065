from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

from gridgene.diagnosis.recordings import describe_recording
from gridgene.diagnosis.recordings.measuring import measure_event
from gridgene.errors import InputError
from gridgene.network.model import Bus
from gridgene.phasors import FaultType
from gridgene.simulation import ieee33
from gridgene.simulation.disturbances import Feeder
from gridgene.simulation.loading import loaded_tables, peak_loads_pu
from gridgene.simulation.recordings import record_event, record_fault

NOON = datetime(2025, 6, 1, 12, tzinfo=UTC)


@pytest.fixture(scope="module")
def model():
    return ieee33.feeder_model()


def test_the_feeder_model_and_the_built_in_case_are_one_feeder(model):
    case, read = ieee33.case(), loaded_tables(model)
    for ours, theirs in zip(case.branches, model.branches, strict=True):
        assert (theirs.name, theirs.from_bus, theirs.to_bus) == (ours.name, ours.from_bus, ours.to_bus)
        assert (theirs.breaker, theirs.length_km) == (ours.breaker, pytest.approx(ours.length_km))
        assert (theirs.r_pu, theirs.x_pu) == pytest.approx((ours.r_pu, ours.x_pu))
    assert peak_loads_pu(read) == pytest.approx(peak_loads_pu(case))
    assert {bus.name: bus.peak.output_mw for bus in read.buses if bus.generator} == pytest.approx(
        {"18": 0.5, "33": 0.5}
    )
    assert read.source_pu == pytest.approx(case.source_pu)


@pytest.mark.parametrize("fault_type", [FaultType.BG, FaultType.CA, FaultType.ABC])
def test_a_scripted_fault_shows_its_type_and_leaves_the_meters_beyond_it_dead(model, fault_type):
    records = record_fault(model, ieee33.SIX_METERS, "l9", NOON, fault_type)
    assert describe_recording(records["6"]).fault_type == fault_type
    last_cycle_kv = {meter: record.analog[-64:].std() * 3**0.5 for meter, record in records.items()}
    assert last_cycle_kv.pop("18") < 0.1
    assert list(last_cycle_kv.values()) == pytest.approx([12.66] * 5, rel=0.1)
    assert {record.trigger for record in records.values()} == {NOON}


def test_measuring_the_records_gives_back_the_simulated_phasors(model):
    feeder, rng = Feeder(model, ieee33.SIX_METERS), np.random.default_rng(0)
    events = feeder.simulate(feeder.plan(rng, faults=5, resistance_ohm=(0.1, 5)), rng)
    for event in range(5):
        measured = measure_event(record_event(feeder, events, event, NOON, rng)).measurements
        ratios = events.during[event] / events.before[event]
        assert measured.during / measured.before == pytest.approx(ratios, abs=0.005)


def test_an_unknown_section_is_refused(model):
    with pytest.raises(InputError, match="L99"):
        record_fault(model, ["1"], "L99", NOON)


def test_a_model_too_large_for_diagnosis_is_refused_with_its_size(model):
    added = tuple(Bus(f"x{number}", 0.4) for number in range(20_001 - len(model.buses)))
    with pytest.raises(InputError, match="at most 20,000 buses, and this model has 20,001"):
        Feeder(replace(model, buses=model.buses + added), ["6"])
