from apps.grids import diagram
from gridgene.network.model import Branch, Bus, Component, Kind, Network


def chain(count):
    buses = tuple(Bus(str(number), 11, x=10.0 * number, y=0.0) for number in range(count))
    return Network(buses, tuple(Branch(f"L{n}", str(n), str(n + 1), 0.1, 0.1) for n in range(count - 1)))


def test_the_pin_stands_its_share_of_the_way_along_its_line():
    drawn = diagram.draw(chain(3), {}, pin=("L1", 0.25))
    assert drawn.pin == (diagram.MARGIN + 1.25 * diagram.SPACING, diagram.MARGIN)


def test_a_large_network_fits_the_page_and_keeps_what_stands_out():
    line, silent, healthy = Component(Kind.LINE, "L7"), Component(Kind.BUS, "9"), Component(Kind.BUS, "10")
    marks = {line: diagram.Mark("alarm"), silent: diagram.Mark("unknown"), healthy: diagram.Mark("usual")}
    drawn = diagram.draw(chain(400), marks, metered={"0"})
    assert {shape.component for shape in drawn.shapes} == {line, silent, Component(Kind.BUS, "0")}
    assert drawn.backdrop.count("M") == 398
    assert drawn.width <= diagram.FRAME[0] + 2 * diagram.MARGIN
