import numpy as np
import pytest

from gridgene.errors import InputError
from gridgene.formats.phasors import COLUMNS, phasor_lines, read_phasors
from gridgene.formats.source import Source

HEADER = ",".join(COLUMNS)
ROWS = [
    "7,1,1,0,1,-120,1,120,0.5,-30,1,-120,1,120",
    "8,1,1,0,1,-120,1,120,1,0,1,-120,1,120",
    "7,6,,,0.98,-121,,,,,0.9,-125,,",
]
TABLE = "\n".join([HEADER, *ROWS])


def read(text):
    return read_phasors(Source("events.csv", text.encode()))


def test_rows_gather_into_events_with_nan_for_a_phase_that_is_not_there():
    first, second = read(TABLE)
    assert (first.name, first.meters, second.name) == ("7", ("1", "6"), "8")
    assert first.during[0, 0] == pytest.approx(0.4330127 - 0.25j)
    assert np.isnan(first.before[1]).tolist() == [True, False, True]


@pytest.mark.parametrize(
    "saved",
    [
        TABLE.replace(",", ";").replace(".", ","),
        "Fault phasors\n\n" + TABLE.upper().replace("PRE_", "Before ").replace("_ANG", " angle"),
        TABLE + "\n" + ROWS[0],
        "".join(phasor_lines(read(TABLE))),
    ],
    ids=["semicolons", "titled", "repeated row", "written"],
)
def test_a_table_reads_the_same_however_it_is_saved(saved):
    for event, expected in zip(read(saved), read(TABLE), strict=True):
        assert event.meters == expected.meters
        np.testing.assert_allclose([event.before, event.during], [expected.before, expected.during])


def test_units_in_headings_are_used():
    header = HEADER.replace("_ang", "_ang (rad)").replace("pre_va_mag", "pre_va_mag [kV]")
    (event,) = read(f"{header}\n1,1,7.2,0,7200,-2.0944,7200,2.0944,3600,0,7200,-2.0944,7200,2.0944")
    np.testing.assert_allclose(event.during / event.before, [[0.5, 1, 1]])
    assert np.angle(event.before[0, 1], deg=True) == pytest.approx(-120, abs=0.01)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TABLE + "\n" + ROWS[0].replace("0.5", "0.6"), "row 5, bus: event '7' has other values .* row 2"),
        (TABLE.replace("0.5,-30", "0.5,"), "row 2, va_ang: this magnitude has no angle"),
        (TABLE.replace("0.5,", "-0.5,"), "row 2, va_mag: a magnitude cannot be negative"),
        (TABLE.replace(",vb_ang", ",other"), "vb_ang"),
        (TABLE.replace("120", "2.094"), "for radians"),
        (HEADER, "no events|no rows"),
    ],
)
def test_a_table_that_cannot_be_trusted_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        read(text)
