from collections import defaultdict

import pytest

from apps.events import services

FEED = "/api/v1/events/"


@pytest.fixture
def record(grid, monkeypatch):
    monkeypatch.setattr(services, "_listeners", defaultdict(list))  # They would want real data.

    def record(*kinds):
        for kind in kinds:
            services.record(kind, {"name": kind}, utility_id=grid.utility_id, grid_id=grid.pk)

    return record


def types(answer):
    return [event["type"] for event in answer.json()["results"]]


def test_reading_on_from_the_cursor_gives_only_what_is_new(viewer, record, grid):
    record("warning.raised", "case.closed")
    first = viewer.api.get(FEED).json()
    assert first["next"] is None
    assert first["results"][0]["data"] == {"name": "warning.raised"}
    assert first["results"][0]["grid"] == str(grid.pk)
    record("warning.cleared")
    assert types(viewer.api.get(FEED, {"after": first["cursor"]})) == ["warning.cleared"]


@pytest.mark.parametrize("limit", [1, 2, 100])
def test_next_leads_through_a_backlog_that_is_numbered_in_parts(viewer, record, monkeypatch, limit):
    monkeypatch.setattr(services, "NUMBERING_BATCH", 2)
    record(*["case.closed"] * 3, "warning.raised", "notice.ended", "warning.cleared", "notice.started")
    seen, link = [], f"{FEED}?type=warning.*&type=notice.ended&limit={limit}"
    while link:
        answer = viewer.api.get(link)
        seen, link = seen + types(answer), answer.json()["next"]
    assert seen == ["warning.raised", "notice.ended", "warning.cleared"]


def test_a_key_sees_only_its_grids_events(other_team, outsider, record, grid):
    record("warning.raised")
    for person in other_team, outsider:
        assert types(person.api.get(FEED)) == []
        assert person.api.get(FEED, {"grid": grid.pk}).status_code == 400


@pytest.mark.parametrize(("field", "value"), [("type", "warning.rased"), ("after", 7), ("after", "x")])
def test_a_query_that_would_miss_events_in_silence_is_refused(viewer, field, value):
    answer = viewer.api.get(FEED, {field: value})
    assert answer.status_code == 400
    assert answer.json()["errors"][0]["field"].startswith(field)
