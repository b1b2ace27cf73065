"""From a misnamed fault to a published table that knows it, under a second curator's approval."""

import re
from dataclasses import replace

from playwright.sync_api import expect

from apps.core.access import Role
from apps.genes.services.storage import load_genes
from apps.genes.services.versions import live_version
from apps.history.services.faults import log_fault
from apps.history.services.readings import store
from apps.tenants.models import Utility
from gridgene.network.model import Component, Kind
from tests.support.people import Person


def test_a_curator_learns_from_a_miss_measures_the_draft_and_has_it_approved(
    visit, version, feeder, team, curator, operator, check_accessibility
):
    Utility.objects.update(requires_approval=True)
    grid, colleague = version.grid, Person(team.utility, Role.CURATOR, name="colleague", team=team)
    store(grid, feeder.live.to_readings())
    for fault in feeder.live_faults:
        log_fault(grid, replace(fault, component=Component(Kind.LINE, "L20")), actor=operator.actor)

    page = visit(curator, f"/grids/{grid.pk}/gene-tables/")
    page.get_by_role("link", name=re.compile("^Review")).click()
    check_accessibility()
    page.get_by_role("row", name="Add a gene of line L20").first.get_by_role("button", name="Accept").click()
    page.get_by_role("link", name="draft version 2").click()

    page.get_by_label("Search by letters").fill("mmbb")
    page.get_by_role("button", name="Filter").click()
    expect(page.get_by_role("group", name="Alignment").first).to_be_visible()
    page.locator("td.tick input").first.check()
    page.get_by_label("Reason").fill("Rebuilt in May")
    check_accessibility()
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_role("status")).to_contain_text("Disabled the observed gene")

    page.get_by_role("row").filter(has_not_text="Disabled").get_by_role("link").first.click()
    expect(page.locator(".chart .main-svg").first).to_be_visible()
    page.locator("summary", has_text="Trim").click()
    page.get_by_label("Keep from").fill("5")
    page.locator("#trim-reason").fill("Starts with a tap change")
    page.get_by_role("button", name="Trim").click()
    expect(page.locator(".timeline")).to_contain_text("Starts with a tap change")
    check_accessibility()

    page.get_by_role("link", name="Studies").click()
    page.get_by_label("Least likeness").fill("0.5")
    page.get_by_role("button", name="Find duplicates").click()
    expect(page.get_by_text("Redundant genes")).to_be_visible()
    check_accessibility()
    page.get_by_role("button", name="Merge each group").click()
    page.get_by_role("link", name="draft version 2").click()

    page.get_by_role("button", name="Gather evidence").click()
    expect(page.get_by_text("Faults gained")).to_be_visible()
    check_accessibility()
    page.get_by_role("link", name="Back to the draft").click()
    expect(page.get_by_role("button", name="Publish")).to_be_disabled()
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    page.get_by_role("link", name="See the differences").click()
    check_accessibility()

    draft = grid.versions.get(number=2)
    visit(colleague, draft.get_absolute_url()).get_by_role("button", name="Approve").click()
    page.get_by_role("button", name="Publish").click()
    expect(page.get_by_role("status")).to_have_text("Version 2 is live.")
    learnt = {time for gene in load_genes(live_version(grid).pk) for time in gene.fault_times}
    assert learnt & {fault.time for fault in feeder.live_faults}

    visit(curator, version.get_absolute_url()).once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("status")).to_have_text("Version 1 is live.")

    page.get_by_role("link", name="Backtests").click()
    page.get_by_role("link", name="New backtest").click()
    page.get_by_role("button", name="Run the backtest").click()
    expect(page.locator(".chart .main-svg").first).to_be_visible()
    for method in "Signature", "Classic", "Limit alarm":
        expect(page.get_by_role("region", name="Scores")).to_contain_text(method)
    check_accessibility()
