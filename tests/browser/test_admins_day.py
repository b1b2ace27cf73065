"""An admin forms a team, invites an operator, issues a key, and later removes the operator."""

import time

from allauth.mfa.totp.internal.auth import format_hotp_value, hotp_value
from playwright.sync_api import expect

PASSWORD = "correct horse battery"


def test_an_admins_day(visit, admin, grid, live_server, settings, check_accessibility):
    settings.SITE_URL = live_server.url
    page = visit(admin)

    def press(name, role="link"):
        check_accessibility()
        page.get_by_role(role, name=name, exact=True).click()

    expect(page.get_by_text("From here to a monitored grid")).to_be_visible()
    for link in "Admin", "Teams", "New team":
        press(link)
    page.get_by_label("Name").fill("Night shift")
    page.get_by_label(grid.name).check()
    press("Save", "button")

    press("API keys")
    press("New API key")
    page.get_by_label("Name").fill("Historian")
    page.get_by_label(grid.name).check()
    press("Issue the key", "button")
    headers = {"Authorization": f"Bearer {page.locator('pre').inner_text()}"}
    assert page.request.get(f"{live_server.url}/api/v1/grids/{grid.pk}/", headers=headers).ok

    press("People")
    press("Invite someone")
    page.get_by_label("E-mail", exact=True).fill("night@example.com")
    page.get_by_label("Night shift").check()
    press("Invite", "button")
    link = page.locator("pre").inner_text()

    page.context.clear_cookies()
    page.goto(link)
    page.get_by_label("Password").fill(PASSWORD)
    press("Join", "button")
    expect(page.get_by_role("link", name=grid.name)).to_be_visible()
    page.goto(f"{live_server.url}/profile/")
    page.get_by_label("Time zone").select_option("Asia/Tokyo")
    press("Save", "button")
    press("Two-factor authentication")
    press("Activate")
    page.get_by_label("Password").fill(PASSWORD)
    press("Confirm", "button")
    secret = page.locator("#authenticator_secret").input_value()
    page.get_by_label("Authenticator code").fill(
        format_hotp_value(hotp_value(secret, int(time.time()) // 30))
    )
    press("Activate", "button")
    recovery_code = page.locator("textarea").input_value().split()[0]

    page.context.clear_cookies()
    page.goto(f"{live_server.url}/jobs/")
    page.get_by_label("Email").fill("night@example.com")
    page.get_by_label("Password").fill(PASSWORD)
    press("Sign in", "button")
    page.get_by_label("Code").fill(recovery_code)
    press("Sign In", "button")
    expect(page.get_by_role("heading", name="Jobs")).to_be_visible()

    visit(admin, "/admin/")
    press("night@example.com")
    press("Remove from the utility")
    page.get_by_label("Reason").fill("Contract ended")
    press("Remove", "button")
    press("Audit log")
    page.get_by_label("Action").fill("removed")
    press("Filter", "button")
    expect(page.locator("tbody tr")).to_contain_text(["Contract ended"])
