"""A grid's history on a phone."""

import re
from datetime import datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect


@pytest.fixture
def browser_context_args(browser_context_args):
    return browser_context_args | {
        "viewport": {"width": 390, "height": 800},
        "has_touch": True,
        "is_mobile": True,
    }


def shown(page):
    query = parse_qs(urlsplit(page.url).query)
    return datetime.fromisoformat(query["end"][0]) - datetime.fromisoformat(query["start"][0])


def touch(page, *fingers):
    """Each finger goes from one share of the chart's width to another."""
    area = page.locator("#history .nsewdrag").nth(1)
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    screen = page.context.new_cdp_session(page)
    with page.expect_response("**/chart/*"):
        for step in range(6):
            points = [
                {"x": box["x"] + box["width"] * (start + (end - start) * step / 5), "y": box["y"] + 20}
                for start, end in fingers
            ]
            kind = "touchMove" if step else "touchStart"
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


@pytest.mark.parametrize(("fingers", "hours"), [([(0.25, 0.5)], 6), ([(0.4, 0.3), (0.6, 0.7)], 12)])
def test_a_day_is_chosen_and_zoomed_by_a_drag_or_a_pinch(loaded_grid, viewer, visit, fingers, hours):
    page = visit(viewer, loaded_grid.get_absolute_url())
    page.get_by_label("Day to show").fill("2024-04-02")
    page.get_by_role("button", name="Show").click()
    expect(page.get_by_role("link", name="Later")).to_have_attribute(
        "href", re.compile("start=2024-04-03T00")
    )
    touch(page, *fingers)
    page.wait_for_url(re.compile("end="), timeout=10_000)
    assert abs(shown(page) - timedelta(hours=hours)) < timedelta(minutes=20)
    assert "start=2024-04-02T0" in page.url
