"""An admin connects another system, and a planner reads the register."""

from playwright.sync_api import expect

from apps.grids.services.assets import upsert_assets
from gridgene.formats.registers import Asset


def test_the_reference_tries_a_call_with_no_outside_network(live_server, page, admin, grid):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(f"{live_server.url}/api/v1/docs/")
    page.locator("#operations-tag-statuses").click()
    page.locator(".opblock-summary-control").click()
    page.get_by_role("button", name="Authorize").first.click()
    page.locator(".modal-ux input").fill(admin.secret)
    page.locator(".modal-ux button.authorize").click()
    page.locator(".modal-ux button.btn-done").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text(str(grid.pk))
    assert [url for url in requested if not url.startswith((live_server.url, "data:", "blob:"))] == []


def test_an_admin_adds_a_webhook_and_learns_why_its_test_failed(
    visit, live_server, admin, grid, check_accessibility
):
    page = visit(admin, "/webhooks/")
    page.get_by_role("link", name="Add a webhook").click()
    page.get_by_label("URL").fill(f"http://localhost:{live_server.thread.port}/hook")
    page.get_by_label("warning.*").check()
    check_accessibility()
    page.get_by_role("button", name="Add a webhook").click()
    page.get_by_role("button", name="Send a test").click()
    expect(page.locator("#deliveries")).to_contain_text("localhost is a private address")
    check_accessibility()
    page.get_by_role("link", name="webhook.test").click()
    expect(page.locator("pre")).to_contain_text('"type": "webhook.test"')


def test_a_planner_finds_an_asset_and_asks_for_its_warnings(
    visit, viewer, loaded_grid, feeder, check_accessibility
):
    failed = feeder.faults[0].component
    upsert_assets(loaded_grid, [Asset("T-1", name="<b>Mill</b>", component=failed), Asset("T-2")], actor=None)
    page = visit(viewer, "/assets/?search=mill")
    check_accessibility()
    page.get_by_role("link", name="T-1").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("T-1 · <b>Mill</b>")
    expect(page.get_by_text("Its grid is not being watched.")).to_be_visible()
    visit(viewer, "/e-mail/").get_by_label("Warnings, and their all-clears").check()
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_label("Warnings, and their all-clears")).to_be_checked()
    check_accessibility()
