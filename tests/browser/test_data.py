"""A curator brings in untidy files, and an operator keeps the network's record."""

from playwright.sync_api import expect

from apps.grids.services.equipment import equipment
from apps.grids.services.networks import set_network
from apps.history.services.faults import read_faults
from apps.history.services.readings import read

HISTORY = "Export\nTime;Node;<b>Gauge</b>\n01/02/2025 08:00;2;0,99\n01/02/2025 08:15;2;Bad\n"
OUTAGES = "Start,Circuit,Cause,Device\n2025-02-01 08:00,F1,Tree,CB6\n2025-02-02 08:00,F2,Squirrel,\n"


def preview(page, text):
    file = {"name": "export.csv", "mimeType": "text/csv", "buffer": text.encode()}
    page.get_by_label("Files", exact=True).set_input_files(file)
    press(page, "Preview")
    expect(page.get_by_text("Not imported yet")).to_be_visible()


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def follow(page, *names):
    for name in names:
        page.get_by_role("link", name=name, exact=True).click()


def test_a_curator_corrects_a_mapping_imports_and_undoes(visit, curator, grid, feeder, check_accessibility):
    set_network(grid, feeder.network)
    page = visit(curator, f"/grids/{grid.pk}/data/")
    page.on("dialog", lambda dialog: dialog.accept())
    follow(page, "Upload a history")
    preview(page, HISTORY)
    page.get_by_label("Role of <b>Gauge</b>").select_option("voltage")
    page.get_by_label("Unit of <b>Gauge</b>").fill("pu")
    press(page, "Preview again")
    expect(page.get_by_text("day and month cannot be told apart")).to_be_visible()
    check_accessibility()
    page.get_by_label("01/02/2025 is").select_option("yes")
    press(page, "Import")
    expect(page.get_by_text("1 × Bad")).to_be_visible()
    assert str(read(grid)[0].times[0]).startswith("2025-02-01T08:00")
    press(page, "Undo")
    assert len(read(grid)) == 0

    follow(page, "All imports", "Utility-wide outage logs", "Upload an outage log")
    preview(page, OUTAGES)
    page.get_by_label("Grid of F1").fill(grid.name)
    press(page, "Import")
    expect(page.get_by_text("feeder 'F2' has no grid here")).to_be_visible()
    follow(page, "Causes")
    check_accessibility()
    press(page, "Save")
    page.goto(page.url.replace("/causes/", f"/grids/{grid.pk}/faults/"))
    follow(page, "Review the proposed components.")
    page.get_by_label("Tick all").check()
    press(page, "Confirm the ticked")
    check_accessibility()
    assert [(str(fault.component), fault.onset) for fault in read_faults(grid)] == [("breaker CB6", "sudden")]


def test_an_operator_records_switching_a_swap_a_storm_and_a_fault(
    visit, operator, grid, feeder, check_accessibility
):
    set_network(grid, feeder.network)
    page = visit(operator, f"/grids/{grid.pk}/network/")
    follow(page, "Open L6")
    page.get_by_label("Time").fill("2025-02-01T08:00")
    press(page, "Record")
    expect(page.get_by_text("Normally closed")).to_be_visible()
    check_accessibility()
    follow(page, "Swaps", "Record")
    page.get_by_label("Meter", exact=True).fill("18")
    press(page, "Record")
    check_accessibility()
    follow(page, "Storms and planned work")
    press(page, "Start storm mode")
    expect(page.get_by_text("In force")).to_be_visible()
    grid.refresh_from_db()
    equipped = equipment(grid)
    assert (len(equipped.network_ids), len(equipped.meter_changes), len(equipped.periods)) == (2, 1, 1)

    follow(page, "Faults", "Log a fault")
    page.get_by_label("Time").fill("2025-02-01T08:00")
    page.get_by_label("Component").fill("l9")
    press(page, "Log fault")
    follow(page, "2025-02-01 08:00:00 UTC", "Correct")
    page.get_by_label("Cause").fill("Cable joint")
    press(page, "Save")
    assert [(str(fault.component), fault.cause) for fault in read_faults(grid)] == [
        ("line L9", "Cable joint")
    ]
