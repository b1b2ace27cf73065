import csv
import io
from dataclasses import astuple
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridgene.faults import Fault, Onset
from gridgene.formats.export import (
    BYTE_ORDER_MARK,
    csv_lines,
    faults_csv,
    network_csvs,
    write_history,
)
from gridgene.formats.faults import read_faults
from gridgene.formats.networks import read_network
from gridgene.formats.registers import read_meters
from gridgene.network.model import Component, Kind
from gridgene.readings import Meter, Readings

TIME = datetime(2025, 3, 14, 1, 2, 3, 456789, tzinfo=UTC)
TEXTS = st.text("=+-@'\",;\t\n a1é", max_size=6).map(str.strip)


def test_text_is_never_a_formula_and_numbers_stay_numbers():
    row = ["=1+1", "@SUM(A1)", " -x", "\tx", "plain", -1.5, None, float("nan"), TIME]
    cells = list(csv.reader(csv_lines(["+name"], [row])))
    assert cells[0] == ["'+name"]
    assert cells[1] == [
        "'=1+1",
        "'@SUM(A1)",
        "' -x",
        "'\tx",
        "plain",
        "-1.5",
        "",
        "",
        "2025-03-14T01:02:03.456789Z",
    ]


@given(TEXTS, TEXTS.filter(bool), st.sampled_from(Onset), st.none() | st.integers(0, 10**6))
def test_faults_import_again_unchanged(files, cause, name, onset, customers):
    full = Fault(
        TIME, Component(Kind.LINE, name), TIME + timedelta(hours=1), cause, onset, customers, name, cause
    )
    faults = full, Fault(TIME)
    assert read_faults(files.text(BYTE_ORDER_MARK + faults_csv(faults))) == faults


@pytest.mark.parametrize("parquet", [False, True])
@pytest.mark.parametrize("wide", [False, True])
def test_a_history_imports_again_unchanged(wide, parquet, read):
    meters = "1", "=cmd", "a.b, c", "Süd (kV)", "007", "L1", "'-x"
    values = np.random.default_rng(0).random((21, 3), np.float32) * np.float32([1, 1e-7, -500])
    values[4, 0] = values[9, 1:] = np.nan
    times = np.repeat(np.array(["2025-03-14", "2025-03-14T00:00:00.000001", "2026"], "datetime64[us]"), 7)
    readings = Readings(times, np.tile(np.arange(7, dtype=np.int32), 3), values, meters)
    file = io.BytesIO()
    write_history(readings, file, wide=wide, parquet=parquet)
    again = read(file.getvalue()).readings
    assert again.meters == meters
    for name in ("times", "meter_index", "values"):
        np.testing.assert_array_equal(getattr(again, name), getattr(readings, name))


def test_a_network_and_its_meters_import_again_unchanged(files, network):
    assert read_network(files.text(text, name) for name, text in network_csvs(network).items()) == network
    meters = (
        Meter("-M", "1", "AB", 60.5),
        Meter("M", "Süd", line="2"),
        Meter("C", transformer="T", nominal_volts=240),
    )
    table = "".join(
        csv_lines(
            ["meter", "bus", "phase", "ratio", "line", "transformer", "nominal_volts"], map(astuple, meters)
        )
    )
    assert read_meters(files.text(table)) == meters
