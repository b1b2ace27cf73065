from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridgene.readings import to_datetime

AFTERNOON = datetime(2025, 3, 14, 13, 30, tzinfo=UTC)


def history(*stamps):
    return "time|bus|p_mw\n" + "".join(f"{stamp}|1|{number}\n" for number, stamp in enumerate(stamps))


def times(found):
    return [to_datetime(instant) for instant in found.readings.times]


@pytest.mark.parametrize(
    "stamp",
    [
        *(
            "2025-03-14T13:30:00Z",
            "2025-03-14 19:00:00+05:30",
            "2025-03-14T08:30-0500",
            "2025-03-14 13:30 UTC",
        ),
        *("2025-03-14 14:30", "2025/3/14 14:30:00.000", "14.03.2025 14:30:00,0", "3/14/25 2:30 PM"),
        *("14-Mar-25 14:30:00", "Friday, March 14, 2025 2:30:00 p.m.", "2025年3月14日 14:30"),
        *("20250314143000", "202503141430", "20250314T133000Z", "45730.6041666667", "45730,6041666667"),
        *("1741959000", "1741959000.0", "1741959000000", "1741959000000000", "1741959000000000000"),
    ],
)
def test_every_spelling_gives_the_same_instant(stamp, read):
    assert times(read(history(stamp), zone="Europe/Berlin")) == [AFTERNOON]


@pytest.mark.parametrize("stamp", ["12", "14:30", "1.74196E+12", "2025-03-14 25:00", "0025-03-14T00:00:00Z"])
def test_what_is_no_time_is_refused(stamp, read, refusal):
    assert refusal(read, history(AFTERNOON, stamp)).row == 3


def test_date_and_time_may_be_separate_columns(read, files):
    book = files.workbook(Data=[["Date", "Time", "v_pu"], [date(2025, 3, 14), time(13, 30), 1]])
    for source in (book, "Date,Time,v_pu\n14/03/2025,13:30,1", "Date,Time,v_pu\n45730,0.5625,1"):
        assert times(read(source)) == [AFTERNOON]
    assert times(read("Date,Time,v_pu\n2025-03-13,24:00,1")) == [datetime(2025, 3, 14, tzinfo=UTC)]


def test_a_zone_in_the_header_outranks_the_grids(read):
    assert times(read("Time (UTC),v_pu\n2025-03-14 13:30,1", zone="Asia/Tokyo")) == [AFTERNOON]


def test_one_clear_date_settles_day_and_month_for_all(read, refusal):
    assert times(read(history("01/02/2025", "13/02/2025")))[0].month == 2
    assert times(read(history("01/02/2025", "02/13/2025")))[0].month == 1
    assert refusal(read, history("01/02/2025", "01/03/2025")).field == "day_first"
    assert refusal(read, history("13/02/2025", "02/13/2025")).row == 3


@given(
    zone=st.sampled_from(["Europe/Berlin", "America/Chicago", "Australia/Lord_Howe"]),
    minutes=st.sampled_from([10, 15, 30]),
    newest_first=st.booleans(),
    by_meter=st.booleans(),
)
def test_local_times_cross_both_changes_of_the_clock(zone, minutes, newest_first, by_meter, read):
    days = [(3, 9), (3, 30), (4, 5), (10, 4), (10, 26), (11, 2)]
    step = timedelta(minutes=minutes)
    instants = [
        datetime(2025, *day, tzinfo=UTC) + n * step for day in days for n in range(-12, 1200 // minutes)
    ]
    rows = [(instant, bus) for instant in instants for bus in (1, 2)][:: -1 if newest_first else 1]
    rows.sort(key=lambda row: row[1] if by_meter else 0)
    lines = (f"{instant.astimezone(ZoneInfo(zone)):%Y-%m-%d %H:%M},{bus},1\n" for instant, bus in rows)
    assert times(read("time,bus,v_pu\n" + "".join(lines), zone=zone)) == [instant for instant, _ in rows]


def test_a_repeated_hour_sorted_by_local_time_is_told_apart(read):
    found = read(history(*(f"2025-10-26 02:{m}" for m in ("00", "00", "30", "30"))), zone="Europe/Berlin")
    assert [f"{instant:%H:%M}" for instant in times(found)] == ["00:00", "01:00", "00:30", "01:30"]


def test_a_lone_time_in_the_repeated_hour_is_a_question(read, refusal):
    text = history("2025-10-26 02:30")
    assert refusal(read, text, zone="Europe/Berlin").field == "repeated_hour"
    assert times(read(text, zone="Europe/Berlin", repeated_hour="second"))[0].hour == 1


def test_a_reading_in_the_skipped_hour_questions_the_zone(read, refusal):
    text = history("2025-03-30 01:30", "2025-03-30 02:30")
    error = refusal(read, text, zone="Europe/Berlin")
    assert (error.row, error.field) == (3, "zone")
    assert [instant.hour for instant in times(read(text, zone="UTC+01:00"))] == [0, 1]
    assert read(text.replace("|1|1", "|1|"), zone="Europe/Berlin").report.rows_refused == 1


@pytest.mark.parametrize("zone", ["Mars/Olympus", "../etc", "Europe", "\0"])
def test_an_unknown_zone_is_named(zone, read, refusal):
    assert refusal(read, history(AFTERNOON), zone=zone).field == "zone"
