"""What every endpoint has in common."""

import json
import threading
from types import SimpleNamespace

import pytest
from django.core.cache import caches
from django.db import OperationalError
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st
from redis import ConnectionError as RedisDown

from apps.core.rest import parsing, throttling
from apps.grids.services import grids
from apps.history.models import Fault
from harness.processes import Api, Server

GRIDS = "/api/v1/grids/"


def detail(answer, status):
    assert (answer.status_code, answer["Content-Type"]) == (status, "application/problem+json")
    assert answer.json()["status"] == status
    return answer.json()["detail"]


def post(person, text):
    return person.api.post(GRIDS, text, content_type="application/json")


@pytest.mark.parametrize("path", ["/api/v1/nothing/", "/api/v2/grids/", "/api/v1/grids/7/"])
def test_an_unknown_route_is_a_problem(admin, path):
    assert "no such route" in detail(admin.api.get(path), 404)


@pytest.mark.parametrize(
    ("error", "status"), [(KeyError("private"), 500), (OperationalError("private"), 503)]
)
def test_a_crash_or_an_absent_database_is_a_problem_that_tells_nothing(admin, monkeypatch, error, status):
    def crash(**values):
        raise error

    monkeypatch.setattr(grids, "create_grid", crash)
    admin.api.raise_request_exception = False
    answer = post(admin, '{"name": "North"}')
    assert "private" not in detail(answer, status)
    assert ("Retry-After" in answer) == (status == 503)


def test_a_post_without_its_slash_is_not_turned_into_a_get(admin):
    answer = admin.api.post(GRIDS.rstrip("/"), {"name": "North"})
    assert (answer.status_code, answer["Location"]) == (308, GRIDS)


@pytest.mark.parametrize(
    ("text", "status", "cause"),
    [
        ("[" * 100_000, 400, "nested at most 32 deep"),
        (" " * 20_000_001, 413, "at most 20 MB"),
        (r'{"name": "a\u0000"}', 400, "name: text may not hold the character U+0000"),
        (r'{"teams": ["\ud800"]}', 400, "teams.0: text may not hold the character U+D800"),
        (r'{"\udc00": 1}', 400, "U+DC00"),
        ('{"name": "a", "grace_seconds": NaN}', 400, "Write null"),
        ('{"name": "a", "grace_seconds": 1e999}', 400, "no finite number"),
        ('{"name": "é"}'.encode("cp1252"), 400, "UTF-8"),
    ],
    ids=range(8),
)
def test_json_past_a_limit_is_refused_with_the_cause(admin, text, status, cause):
    assert cause in detail(post(admin, text), status)


def test_a_byte_order_mark_a_surrogate_pair_and_brackets_in_text_are_taken(admin):
    name = "⚡🔌 \\u0000" + "[" * 40
    assert post(admin, "\ufeff" + json.dumps({"name": name})).json()["name"] == name


def test_a_body_sent_in_chunks_arrives_whole(process_environment, admin):
    secret = admin.secret
    with Server("web", process_environment) as server:
        chunks = iter([b'{"name": ', b'"North"}'])
        assert Api(server, secret)("POST", "grids/", "application/json", body=chunks)["name"] == "North"


def test_nul_in_a_query_is_refused(admin):
    assert "U+0000" in detail(admin.api.get("/api/v1/warnings/?work_order_id=%00"), 400)


@pytest.mark.parametrize(
    "time", ["2025-01-01T00:00-21:41", "0001-01-01T00:00+10:00", "9999-12-31T23:00-10:00"]
)
def test_a_filter_refuses_a_time_that_a_database_cannot_compare(admin, time):
    assert "out of range" in detail(admin.api.get("/api/v1/faults/", {"time__lt": time}), 400)


def nesting(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if inner is None else 1 + max(map(nesting, inner), default=0)


_TEXT = st.text('[]{}"\\a')


@given(st.recursive(_TEXT | st.none(), lambda inner: st.lists(inner) | st.dictionaries(_TEXT, inner)))
def test_depth_is_that_of_the_parsed_value(value):
    assert parsing.depth(json.dumps(value).encode()) == nesting(value)


def test_paging_passes_any_number_of_ties_and_refuses_a_forged_cursor(admin, grid):
    now = timezone.now()
    Fault.objects.bulk_create(Fault(grid=grid, time=now) for _ in range(1600))
    seen, link = [], "/api/v1/faults/?limit=300"
    while link and len(seen) < 2000:
        page = admin.api.get(link).json()
        seen, link = seen + [row["id"] for row in page["results"]], page["next"]
    assert len(seen) == len(set(seen)) == 1600
    assert "cursor" in detail(admin.api.get("/api/v1/faults/?cursor=cD14"), 400)


def test_a_key_past_its_limit_waits_for_the_next_minute_and_others_do_not(
    admin, viewer, settings, monkeypatch
):
    settings.API_REQUESTS_PER_MINUTE, clock = 3, SimpleNamespace(time=lambda: 6045)
    monkeypatch.setattr(throttling, "time", clock)
    monkeypatch.setattr(throttling, "_limiter", throttling.Limiter())
    answers = [admin.api.get(GRIDS) for _ in range(4)]
    assert [answer.status_code for answer in answers] == [200, 200, 200, 429]
    assert detail(answers[-1], 429) and answers[-1]["Retry-After"] == "15"
    assert viewer.api.get(GRIDS).status_code == 200
    clock.time = lambda: 6060
    assert admin.api.get(GRIDS).status_code == 200


def test_the_limit_is_renewed_each_minute_after_the_clock_is_set_back():
    limiter = throttling.Limiter()
    assert all(limiter.admits("stepped", 1, now) for now in (9600, 6000, 6060, 6120))


def test_processes_share_one_limit():
    caches["request_counts"].clear()
    processes, admitted = [throttling.Limiter(), throttling.Limiter()], 0
    for second in range(20):
        for limiter in processes:
            admitted += limiter.admits("key", 20, 6000 + second)
            limiter.pooling.result()
    assert 20 <= admitted <= 22  # Each learns of the other a second late.


def test_a_redis_that_hangs_holds_up_no_request_and_the_limit_stays(monkeypatch):
    release = threading.Event()

    def hang(*arguments):
        release.wait()
        raise RedisDown

    monkeypatch.setattr(throttling, "caches", {"request_counts": SimpleNamespace(add=hang)})
    limiter = throttling.Limiter()
    assert [limiter.admits("key", 2, 6000 + second) for second in range(3)] == [True, True, False]
    release.set()
    assert limiter.pooling.exception() is None
