from dataclasses import replace

from gridgene.network.model import Kind
from gridgene.readings import Meter
from gridgene.simulation import ieee33, suburb
from gridgene.warning.signature.coverage import Visibility, find_coverage

NETWORK = ieee33.case()
METERS = NETWORK.default_meters


def sights(meters, reported=None, network=NETWORK):
    return {str(sight.component): sight for sight in find_coverage(network, meters, reported)}


def test_full_metering_sees_nearly_everything_but_cannot_part_short_lines():
    found = sights(METERS)
    assert len(found) == len(NETWORK.components)
    unseen = [name for name, sight in found.items() if sight.visibility is Visibility.UNSEEN]
    assert unseen == ["bus 18", "bus 33"]  # A generator's swings hide a leak at its bus.
    assert found["bus 15"].visibility is Visibility.NAMED
    assert "line L11" in map(str, found["line L10"].lookalikes)


def test_voltages_alone_show_a_bad_contact_but_not_a_leak_among_unmetered_loads():
    found = sights(METERS, {meter.name: ["v_pu"] for meter in METERS[1:]})
    assert found["breaker CB6"].visibility is Visibility.NAMED
    assert found["line L3"].visibility is Visibility.UNSEEN


def test_more_meters_to_a_bus_see_more():
    one = sights(METERS, {meter.name: ["v_pu"] for meter in METERS[1:]})
    customers = [Meter(f"{meter.name}{house}", meter.bus) for meter in METERS[1:] for house in "abc"]
    three = sights([METERS[0], *customers], {meter.name: ["v_pu"] for meter in customers})
    assert three["breaker CB6"].spreads > one["breaker CB6"].spreads


def test_a_breaker_with_no_meter_beyond_it_is_unseen():
    found = sights([meter for meter in METERS if meter.name not in {"19", "20", "21", "22"}])
    assert found["breaker CB18"].visibility is Visibility.UNSEEN


def test_nothing_is_seen_without_meters_or_behind_an_open_switch():
    assert {sight.visibility for sight in sights([]).values()} == {Visibility.UNSEEN}
    found = sights(METERS, network=NETWORK.switched({"L16": False}))
    assert found["bus 18"].visibility is Visibility.UNSEEN


def test_a_network_of_one_bus_has_one_sight():
    lone = replace(NETWORK, buses=NETWORK.buses[:1], branches=())
    assert [sight.component.kind for sight in find_coverage(lone, METERS[:1])] == [Kind.BUS]


def suburb_sights(meters, reported=None):
    return sights(meters, reported, suburb.feeder().network)


def visibilities(found, kind):
    return {sight.visibility for sight in found.values() if sight.component.kind is kind}


def test_customers_meters_name_their_transformers_and_services_and_scada_alone_does_not():
    meters = suburb.feeder().meters
    every = suburb_sights(meters)
    scada = suburb_sights([meter for meter in meters if meter.line])
    for kind in (Kind.TRANSFORMER, Kind.SERVICE, Kind.CAPACITOR, Kind.REGULATOR):
        assert visibilities(every, kind) == {Visibility.NAMED}
    assert visibilities(scada, Kind.TRANSFORMER) == {Visibility.UNSEEN}
    assert every["line L12"].spreads > 3 * scada["line L12"].spreads  # Unmetered loads hide a leak.


def test_a_customer_with_no_bus_is_placed_by_its_transformer():
    meters = suburb.feeder().meters
    busless = [replace(meter, bus="") if meter.transformer else meter for meter in meters]
    assert suburb_sights(busless) == suburb_sights(meters)


def test_a_service_is_unseen_without_its_customers_power():
    found = suburb_sights(suburb.feeder().meters, {"m1": ["v_pu"]})
    assert found["service m1"].visibility is Visibility.UNSEEN
    assert found["service m2"].visibility is found["transformer t1"].visibility is Visibility.NAMED


def test_an_unbalanced_feeders_buses_and_service_wires_are_not_listed_beside_its_lines_and_services():
    found = suburb_sights(suburb.feeder().meters)
    assert {"line L1", "line L84", "service m1"} <= found.keys()
    assert not {"bus n1", "bus m1", "line sm1"} & found.keys()
