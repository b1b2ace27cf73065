from dataclasses import replace
from datetime import timedelta

from hypothesis import given
from hypothesis import strategies as st

from gridgene.diagnosis.recordings.grouping import Arrival, event_time, group_arrivals
from gridgene.phasors import FaultType
from tests.engine.diagnosis.synthetic_records import START


def arrival(meter, seconds, fault_type="AG"):
    return Arrival(meter, START + timedelta(seconds=seconds), FaultType(fault_type))


def test_clocks_seconds_apart_are_one_event_and_minutes_apart_are_two():
    arrivals = [arrival("a", 0), arrival("b", 7, "CA"), arrival("c", -2, "NONE"), arrival("d", 120)]
    assert group_arrivals(arrivals) == [[2, 0, 1], [3]]


def test_faults_on_other_phases_are_other_events():
    assert group_arrivals([arrival("a", 0, "AG"), arrival("b", 1, "BC"), arrival("c", 2, "BCG")]) == [
        [0],
        [1, 2],
    ]


def test_repeated_faults_pair_off_in_turn_and_a_record_sent_twice_adds_no_event():
    arrivals = [arrival("a", 0), arrival("a", 0), arrival("a", 2), arrival("b", 7), arrival("b", 9)]
    assert group_arrivals(arrivals) == [[0, 1, 3], [2, 4]]


def test_a_record_of_one_phase_joins_a_fault_on_the_others():
    one_phase = Arrival("b", START, FaultType.CG, phases="C")
    assert group_arrivals([arrival("a", 0, "AG"), one_phase]) == [[0, 1]]


def test_records_sent_as_one_event_stay_together_and_keep_the_time_that_most_give():
    sent = [
        replace(arrival(meter, seconds), batch=1) for meter, seconds in (("a", -3600), ("b", 0), ("c", 2))
    ]
    assert group_arrivals([*sent, arrival("a", 900)]) == [[0, 1, 2], [3]]
    assert event_time([one.time for one in sent]) == START


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 60)), unique=True), st.randoms())
def test_the_order_of_arrival_does_not_matter(records, random):
    arrivals = [arrival(*record) for record in records]
    shuffled = random.sample(arrivals, len(arrivals))
    events = [[arrivals[index] for index in event] for event in group_arrivals(arrivals)]
    assert events == [[shuffled[index] for index in event] for event in group_arrivals(shuffled)]
    assert sum(map(len, events)) == len(arrivals)
