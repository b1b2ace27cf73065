"""From files to a live warning over REST, through a real web server, broker and workers."""

import pytest

from harness.processes import Api
from harness.waiting import wait_for
from tests.support.grids import records


@pytest.mark.parametrize("method", ["signature", "classic"])
def test_files_become_a_gene_table_that_warns(installation, admin, feeder, method):
    call = Api(installation, admin.secret)
    grid = call("POST", "grids/", json={"name": "Feeder", "grace_seconds": 5})["id"]
    call("PATCH", f"grids/{grid}/settings/", json={"method": method})
    for kind, files in feeder.files().items():
        call.upload(grid, kind, files)
    table = call.finish(call("POST", f"grids/{grid}/training/"))["gene_table"]
    assert call("POST", f"gene-tables/{table}/publish/")["state"] == "live"

    for start in range(0, len(feeder.live), 200):
        call("POST", f"grids/{grid}/readings/", json=records(feeder.live[start : start + 200]))

    training = feeder.training(method)
    alerts = training.model.start(training.genes).feed(feeder.live).alerts
    expected = {alert.raised_at.isoformat().replace("+00:00", "Z"): alert for alert in alerts}
    assert expected

    def warnings():
        found = call("GET", "warnings/?limit=1000")["results"]
        return {one["raised_at"]: (one["component"] or {}).get("name") for one in found}

    named = {
        time: alert.candidates[0].component.name if alert.candidates else None
        for time, alert in expected.items()
    }
    wait_for(lambda: warnings() == named)
    wait_for(lambda: installation.status("/readyz") == 200)
    assert "Traceback" not in installation.output
