from collections import Counter

import pytest

from apps.grids.services.meters import choose_buses


@pytest.fixture
def sights(wired, viewer, run_jobs):
    def ask():
        url = f"/api/v1/grids/{wired.pk}/coverage/"
        assert viewer.api.get(url).status_code == 202
        run_jobs()
        return Counter(one["visibility"] for one in viewer.api.get(url).json()["results"])

    return ask


def test_fewer_meters_and_fewer_quantities_see_less(wired, sights, curator, upload, feeder, viewer):
    every = sights()
    choose_buses(wired, ["1", "6", "18", "33"], actor=curator.actor)
    four = sights()
    upload(wired, "history", {"a.csv": "timestamp,bus,v_pu\n2025-01-01T00:00Z,1,1.0\n"})
    source_voltage = sights()
    assert every["named"] > four["named"] > source_voltage["named"]
    assert source_voltage == {"unseen": len(feeder.network.components)}
    assert "3 more</a> are silent" in viewer.client.get(f"/grids/{wired.pk}/coverage/").text


def test_a_grid_with_no_network_is_told_so(grid, viewer):
    assert viewer.api.get(f"/api/v1/grids/{grid.pk}/coverage/").status_code == 409
    assert "has no network yet" in viewer.client.get(f"/grids/{grid.pk}/coverage/").text
