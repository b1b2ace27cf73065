"""Pages in the system's Chromium. A console error fails the test."""

import shutil

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def browser_type_launch_args(browser_type_launch_args):
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if path is None:
        pytest.skip("Chromium is not on the PATH")
    return browser_type_launch_args | {"executable_path": path}


@pytest.fixture
def page(page):
    errors = []
    page.set_default_timeout(60_000)
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.console_errors = errors  # A test that provokes errors clears them.
    yield page
    page.goto("about:blank")
    assert errors == []


@pytest.fixture
def visit(live_server, background_jobs, page):
    """Opens a path as a `Person`, with jobs running behind the pages."""

    def open_as(person, path="/"):
        page.context.add_cookies(
            [{"name": "sessionid", "value": person.client.cookies["sessionid"].value, "url": live_server.url}]
        )
        page.goto(live_server.url + path)
        return page

    yield open_as
    page.goto("about:blank")


@pytest.fixture
def check_accessibility(page):
    def check():
        violations = Axe().run(page).response["violations"]
        serious = [one for one in violations if one["impact"] in ("serious", "critical")]
        assert [(one["id"], one["nodes"][0]["html"]) for one in serious] == [], page.url

    return check
