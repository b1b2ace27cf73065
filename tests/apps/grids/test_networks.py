import random
from datetime import UTC, datetime, timedelta

import pytest

from apps.events.models import Event
from apps.grids.services import networks
from apps.grids.services.equipment import equipment
from apps.history.services.assembly import load_history
from gridgene.simulation import ieee33

DAY = timedelta(days=1)
MAY = datetime(2024, 5, 1, tzinfo=UTC)


@pytest.fixture
def wired(grid, feeder):
    networks.set_network(grid, feeder.network)
    return grid


def opened(grid, time):
    return {branch.name for branch in equipment(grid).network_at(time).branches if not branch.closed}


@pytest.mark.parametrize("seed", range(3))
def test_entries_in_any_order_give_the_states_of_their_times(wired, operator, seed):
    rng = random.Random(seed)
    entries = [(MAY + day * DAY, rng.choice(["L5", "L9", "L20"]), rng.random() < 0.5) for day in range(10)]
    expected = opened(wired, MAY)
    changes = {
        at: networks.set_switches(wired, {name: closed}, actor=operator.actor, at=at)
        for at, name, closed in rng.sample(entries, len(entries))
    }
    wrong = changes[entries.pop(rng.randrange(len(entries)))[0]]
    wrong.grid = wired
    networks.remove_change(wrong, actor=operator.actor)
    for at, name, closed in entries:
        assert opened(wired, at - timedelta(seconds=1)) == expected
        expected = expected - {name} if closed else expected | {name}
        assert opened(wired, at) == expected


def test_a_configuration_that_returns_has_its_old_id(wired, operator):
    url = f"/api/v1/grids/{wired.pk}/network-changes/switching/"
    ids = [
        operator.api.post(url, {"switches": {name: closed}}).json()["network"]
        for name, closed in (("l6", False), ("L6", True), ("CB6", False))
    ]
    assert ids[0] == ids[2] != ids[1] == str(equipment(wired).network_ids[0][1])
    assert Event.objects.filter(kind="network.changed").count() == 4


def test_a_new_model_brings_its_own_states_and_keeps_the_level_that_was_set(grid, curator):
    model = ieee33.feeder_model()
    networks.set_network(grid, model)
    normal = opened(grid, MAY)
    networks.set_short_circuit(grid, 50, actor=curator.actor)
    networks.set_switches(grid, {"L9": False}, actor=curator.actor, at=MAY)
    networks.set_network(grid, model, at=MAY + DAY)
    assert [opened(grid, time) - normal for time in (MAY, MAY + DAY)] == [{"L9"}, set()]
    for time in MAY - DAY, MAY + DAY:
        impedance = equipment(grid).network_at(time).circuit.sources.impedance[0]
        assert 12.66**2 / abs(impedance[0, 0] - impedance[0, 1]) == pytest.approx(50, rel=1e-3)


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("switching", {"switches": {"L99": True}}, "switches"),
        ("switching", {"switches": {}}, "switches"),
        ("switching", {"switches": {"L9": True}, "at": "2099-01-01T00:00Z"}, "at"),
        ("short-circuit", {"short_circuit_mva": 100}, "short_circuit_mva"),  # It needs a three-phase model.
    ],
)
def test_a_bad_entry_names_its_field(wired, curator, path, body, field):
    response = curator.api.post(f"/api/v1/grids/{wired.pk}/network-changes/{path}/", body)
    assert (response.status_code, response.json()["errors"][0]["field"]) == (400, field)


def test_an_operator_removes_no_model_and_nobody_the_first(wired, operator, curator):
    url = f"/api/v1/grids/{wired.pk}/network-changes/{wired.network_changes.get().pk}/"
    assert [person.api.delete(url).status_code for person in (operator, curator)] == [403, 409]


def test_training_gets_each_network_and_matching_needs_no_query(
    loaded_grid, operator, django_assert_num_queries
):
    networks.set_switches(loaded_grid, {"L9": False}, actor=operator.actor, at=MAY)
    history = load_history(loaded_grid)
    assert history.networks[-1] == (MAY, history.network)
    assert history.networks[0][1] != history.network
    with django_assert_num_queries(0):
        assert "L9" in opened(loaded_grid, MAY) - opened(loaded_grid, MAY - DAY)
