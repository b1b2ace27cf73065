"""A query with a moving cursor, against PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from gridgene.collector import running
from gridgene.collector.settings import read_settings
from gridgene.collector.sources import sql
from harness.waiting import wait_for

QUERY = "SELECT read_at AS timestamp, meter, v_pu FROM reads WHERE read_at > :cursor ORDER BY read_at"


@pytest.fixture
def historian(servers):
    url = servers.postgres.create_database()

    def execute(statement):
        with psycopg.connect(url) as connection:
            connection.execute(statement)

    execute("CREATE TABLE reads (id serial, read_at timestamptz, meter text, v_pu numeric)")
    execute.url = url.replace("postgres:", "postgresql+psycopg:")
    execute.add = lambda *rows: [
        execute(f"INSERT INTO reads VALUES (DEFAULT, '{time}Z', '{meter}', 1)") for time, meter in rows
    ]
    return execute


def rows_sent(relay):
    return sum(body.count(b"\n") - 1 for body in relay.posts)


def test_each_row_is_sent_once_though_it_shares_a_time_or_comes_late(
    collector, historian, relay, stored, servers, reported, monkeypatch
):
    monkeypatch.setattr(sql, "BATCH_ROWS", 2)
    collector.add("sql", "start = 2025-03-04", database=historian.url, query=QUERY, cursor="timestamp")
    historian.add(("2025-03-01 09:00", "old"), *(("2025-03-04 09:00", meter) for meter in "abc"))
    assert collector.once() == 0
    historian.add(("2025-03-04 09:00", "d"), ("2025-03-04 08:30", "late"), ("2025-03-04 12:00", "e"))
    servers.postgres.stop()
    try:
        assert (collector.once(), reported()["state"]) == (1, "failing")
    finally:
        servers.postgres.start()
    assert (collector.once(), collector.once()) == (0, 0)
    assert sorted(meter for meter, _ in stored()) == ["a", "b", "c", "d", "e", "late"]
    assert rows_sent(relay) == 6
    assert "gridgene:" not in reported()["place"]


def test_a_row_from_the_future_is_set_aside_and_hides_no_other(collector, historian, stored, reported):
    collector.add("sql", "start = 2025-03-04", database=historian.url, query=QUERY, cursor="timestamp")
    historian.add(("2025-03-04 09:00", "a"), ("2099-01-01 00:00", "wrong"), ("2025-03-04 09:15", "b"))
    collector.once()
    historian("INSERT INTO reads VALUES (DEFAULT, now(), 'c', 1)")
    collector.once()
    assert [meter for meter, _ in stored()] == ["a", "b", "c"]
    [line] = reported()["set_aside"]
    assert "2099-01-01" in line


def test_a_numbered_cursor_finds_old_readings_and_is_not_sent(collector, historian, relay, stored):
    query = "SELECT id, read_at AS timestamp, meter, v_pu FROM reads WHERE id > :cursor ORDER BY id"
    collector.add("sql", database=historian.url, query=query, cursor="id", start=0, overlap=1)
    for row in ("2025-03-04 09:00", "a"), ("2025-03-04 09:15", "b"), ("2020-01-01 00:00", "c"):
        historian.add(row)
        assert collector.once() == 0
    assert ([meter for meter, _ in stored()], rows_sent(relay)) == (["c", "a", "b"], 3)
    assert relay.posts[0].startswith(b"timestamp,meter,v_pu")


def test_a_query_that_hangs_is_reported(collector, historian, reported, monkeypatch):
    monkeypatch.setattr(running, "STALLED_SECONDS", 0)
    collector.add("sql", "start = 2025-03-04", database=historian.url, query=QUERY, cursor="timestamp")
    settings = read_settings(collector.path)
    pipeline = running.Pipeline(settings, settings.sql[0])
    with ThreadPoolExecutor(1) as pool, psycopg.connect(historian.url.replace("+psycopg", "")) as holder:
        holder.execute("LOCK TABLE reads")
        pool.submit(pipeline.run_round)
        wait_for(lambda: pipeline.report() or "does not answer" in reported().get("error", ""))


def test_a_query_that_is_not_in_order_of_its_cursor_is_refused(collector, historian):
    query = f"{QUERY} DESC"
    collector.add("sql", "start = 2025-03-04", database=historian.url, query=query, cursor="timestamp")
    historian.add(("2025-03-04 09:00", "a"), ("2025-03-04 09:15", "b"))
    assert "must end with ORDER BY timestamp" in collector.run("--check").output
