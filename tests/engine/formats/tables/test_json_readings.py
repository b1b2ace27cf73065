from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridgene.errors import InputError
from gridgene.formats.history import records
from gridgene.formats.history.reader import HistoryReader
from gridgene.formats.options import DEFAULTS, ReadOptions
from gridgene.resampling import resample
from gridgene.samples import Catalogue, Sampling
from gridgene.totals import with_totals

T = "2025-03-14T00:00:00"
GOOD = {"timestamp": f"{T}Z", "bus": 1, "v_pu": 1.02, "p_mw": -1, "q_mvar": None}
NOW = datetime(2026, 1, 1, tzinfo=UTC)


def readings_from_records(rows, network, options=DEFAULTS, not_after=None):
    reader = HistoryReader(network, (), options, not_after=not_after)
    return with_totals(reader.records(rows), reader.meters)


def test_records_become_readings(network, listed):
    rows = [GOOD, {"timestamp": "2025-03-14T01:00+01:00", "meter": "SÜD", "v_pu": 0.5}]
    expected = [(T, "1", 1.02, -1, None), (T, "Süd", 0.5, None, None)]
    assert listed(readings_from_records(rows, network=network)) == expected


def test_records_may_use_a_tables_spellings(network, listed):
    rows = [{"time": "2025-03-14 01:00", "bus": "1", "v_kv": "10.2", "p_kw": -1000}]
    readings = readings_from_records(rows, network=network, options=ReadOptions(zone="Europe/Berlin"))
    assert listed(readings) == [(T, "1", 1.02, -1, None)]


@pytest.mark.parametrize(
    "change",
    [
        *({"bus": bus} for bus in ("99", None, True, ["1"])),
        *({"v_pu": value} for value in ("high", True, 230, float("inf"), [], {}, 10**400)),
        *({"timestamp": stamp} for stamp in ("soon", None, "2099-01-01T00:00:00Z", "1900-01-01T00:00:00Z")),
        {"volume": 1},
    ],
)
def test_a_bad_record_is_named_by_row_and_field(change, network, refusal):
    error = refusal(readings_from_records, [GOOD, GOOD | change], network=network, not_after=NOW)
    assert (error.row, [error.field]) == (2, list(change))


ODD = st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=4) | st.lists(st.none())
CHANGES = st.dictionaries(
    st.sampled_from([*GOOD, "meter", ""]), ODD | st.sampled_from([2, "süd", 0.5]), max_size=2
)


@given(st.lists(CHANGES.map(GOOD.__or__) | ODD, max_size=3))
def test_the_quick_way_agrees_with_the_table_reader(network, rows):
    def outcome():
        try:
            readings = readings_from_records(rows, network=network)
        except InputError as error:
            return str(error)
        return resample(
            [readings], Catalogue.of_totals(tuple(network.bus_index), Sampling(timedelta(seconds=1)))
        ).values.tobytes()

    quick = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "plain_readings", lambda *arguments: None)
        assert outcome() == quick
