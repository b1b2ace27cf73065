"""What follows from a verdict: the fault log, the warnings before it, and training data."""

from datetime import timedelta

import pytest

from apps.diagnoses.services import labelled
from apps.grids.services.equipment import equipment
from apps.grids.services.networks import set_switches
from apps.history.services.faults import log_fault, read_faults
from gridgene.faults import Fault
from gridgene.network.model import Component, Kind
from tests.support.events import TIME, network, phasor_rows, records, sources


@pytest.fixture
def act(operator):
    def post(found, action="review", **body):
        response = operator.api.post(f"/api/v1/diagnoses/{found['id']}/{action}/", body)
        assert response.status_code == 200, response.data
        return response.json()

    return post


@pytest.fixture
def found(diagnosis_model, post_phasors, read):
    return read(post_phasors(phasor_rows()))[0]


def logged(grid):
    return [str(fault.component) for fault in read_faults(grid)]


def learnt(grid):
    grid.refresh_from_db()
    return [(one.fault_type, one.section) for one in labelled.training_events(grid, equipment(grid).network)]


def test_the_log_and_the_label_follow_each_change_of_verdict(grid, found, act):
    confirmed = act(found)
    assert (confirmed["verdict"], logged(grid), learnt(grid)) == ("confirmed", ["line L9"], [("AG", "L9")])
    assert read_faults(grid)[0].time == TIME
    corrected = act(found, fault_type="ABG", section="l10")
    assert (corrected["verdict"], corrected["fault"]) == ("wrong_component", confirmed["fault"])
    assert (logged(grid), learnt(grid)) == (["line L10"], [("ABG", "L10")])
    act(found, fault_type="BG", section="L10")
    assert learnt(grid) == [("BG", "L10")]
    assert act(found, fault_type="NONE")["verdict"] == "false"
    assert (logged(grid), learnt(grid)) == ([], [("NONE", "")])
    act(found, "verdict", verdict="")
    assert (logged(grid), learnt(grid)) == ([], [])


def test_a_work_orders_finding_does_the_same(grid, found, act):
    act(found, "work-order", id="WO-1", finding="confirmed", component={"kind": "bus", "name": "10"})
    assert (logged(grid), learnt(grid)) == (["bus 10"], [("AG", "")])


def test_a_crew_that_finds_nothing_does_not_teach_that_the_fault_was_none(grid, found, act):
    act(found, "work-order", id="WO-1", finding="false")
    assert (logged(grid), learnt(grid)) == ([], [])


@pytest.mark.parametrize("component", [None, Component(Kind.LINE, "L9")])
def test_an_outage_that_the_log_has_is_neither_doubled_nor_lost(grid, admin, found, act, component):
    outage = Fault(TIME + timedelta(minutes=1), component, cause="tree")
    log_fault(grid, outage, actor=admin.actor)
    act(found)
    assert logged(grid) == ["line L9"]
    act(found, "verdict", verdict="false")
    assert read_faults(grid) == (outage,)


def test_two_events_of_one_outage_share_its_entry(grid, found, act, post_phasors, read):
    [again] = read(post_phasors(phasor_rows(), TIME + timedelta(seconds=40)))
    assert act(found)["fault"] == act(again)["fault"]
    act(found, "verdict", verdict="")
    assert logged(grid) == ["line L9"]
    act(again, "verdict", verdict="")
    assert logged(grid) == []


def test_a_fault_under_other_switch_states_teaches_only_its_type(grid, admin, found, act):
    act(found)
    set_switches(grid, {"L17": False}, actor=admin.actor)
    assert learnt(grid) == [("AG", "")]


@pytest.mark.parametrize("body", [{"section": "L99"}, {"fault_type": "NONE", "section": "L9"}])
def test_a_review_that_cannot_be_right_is_refused(found, operator, body):
    response = operator.api.post(f"/api/v1/diagnoses/{found['id']}/review/", body)
    assert (response.status_code, response.data["errors"][0]["field"]) == (400, "section")


def test_a_late_record_does_not_change_a_reviewed_diagnosis(diagnosis_model, act, post_files, read):
    recorded = records("L14")
    [first] = read(post_files(sources({"6": recorded.pop("6")})))
    act(first, section="L14")
    rest = post_files(sources(recorded))
    assert read(rest)[0]["meters"] == ["6"]
    act(first, "verdict", verdict="")
    assert len(read(rest)[0]["meters"]) == 6


@pytest.mark.parametrize("method", ["classic"])
def test_a_confirmed_fault_and_its_warning_show_each_other(warning, viewer, act, post_files, read):
    def confirmed_at(time):
        [found] = read(post_files(sources({"6": records(time=time, on=network())["6"]})))
        return act(found, "verdict", verdict="confirmed", component=vars(warning.component.plain))

    assert confirmed_at(warning.raised_at - timedelta(minutes=1))["warnings"] == []
    found = confirmed_at(warning.raised_at + timedelta(minutes=10))
    assert found["warnings"] == [str(warning.pk)]
    assert warning.get_absolute_url() in viewer.client.get(f"/diagnoses/{found['id']}/").text
    assert f"/diagnoses/{found['id']}/" in viewer.client.get(warning.get_absolute_url()).text
    assert act(found, "verdict", verdict="false")["warnings"] == []
