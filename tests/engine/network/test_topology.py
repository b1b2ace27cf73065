from gridgene.network.model import Branch, Bus, Device, Network
from gridgene.network.topology import Place, Tree

# s ──L1── a ──Sw── b ──L2── c, with L2 drawn backward, L3 off a, and an open tie from c to s.
NETWORK = Network(
    tuple(Bus(name, 10, x=x, y=0) for x, name in enumerate("sabcd")),
    (
        Branch("L1", "s", "a", 0, 1, breaker="CB", length_km=2),
        Branch("Sw", "a", "b", 0, 0, is_switch=True),
        Branch("L2", "c", "b", 0, 1, length_km=4),
        Branch("L3", "a", "d", 0, 1),
        Branch("Tie", "s", "c", 0, 0, is_switch=True, closed=False),
    ),
    (Device("fuse", "F3", "L3"),),
)


def test_a_place_has_its_distance_device_and_coordinates():
    assert Tree(NETWORK).place("L2", 0.25) == Place(5, Device("breaker", "CB", "L1"), 2.75, 0)


def test_an_unknown_length_gives_no_distance_and_the_nearest_device_protects():
    assert Tree(NETWORK).place("L3", 0.5) == Place(None, Device("fuse", "F3", "L3"), 2.5, 0)


def test_the_way_follows_the_switches():
    assert Tree(NETWORK.switched({"Tie": True, "Sw": False})).place("L2", 0.25) == Place(1, None, 2.75, 0)


def test_sections_meet_across_closed_switches_only():
    sections = "L1", "L2", "L3"
    assert Tree(NETWORK).neighbours(sections)["L2"] == ("L1", "L3")
    assert Tree(NETWORK.switched({"Sw": False})).neighbours(sections)["L2"] == ()
