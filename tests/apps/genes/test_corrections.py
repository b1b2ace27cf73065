"""Wrong records that a training found are shown to a curator, to confirm or download."""

from dataclasses import replace

import pytest

from apps.genes.services import storage
from apps.grids.services.meters import add_meters
from gridgene.readings import Meter
from gridgene.warning.matcher import Correction


@pytest.fixture
def found(grid, feeder):
    add_meters(grid, [Meter(name, transformer="t1", phase="A") for name in ("m1", "m2")])
    corrections = (
        Correction("m1", "t1", "t2", "A", "A", "=Its voltage moves with t2's."),
        Correction("m2", "t1", "t3", "A", "B", "Its voltage moves with t3's."),
    )
    storage.store_model(grid, replace(feeder.training("classic"), corrections=corrections))


def test_one_is_confirmed_and_then_the_rest(found, grid, curator):
    url = f"/api/v1/grids/{grid.pk}/wrong-records/"
    first, _ = curator.api.get(url).json()["results"]
    assert curator.api.post(f"{url}confirm/", {"ids": [first["id"]]}).json() == {"corrected": 1}
    assert [one["is_confirmed"] for one in curator.api.get(url).json()["results"]] == [True, False]
    page = curator.client.post(f"/grids/{grid.pk}/wrong-records/confirm/", follow=True)
    assert "Corrected 1 meter in" in page.text
    assert list(grid.meters.values_list("transformer", "phase")) == [("t2", "A"), ("t3", "B")]
    assert curator.api.post(f"{url}confirm/", {}).status_code == 409


def test_they_download_as_text(found, grid, viewer):
    lines = (
        b"".join(viewer.client.get(f"/grids/{grid.pk}/wrong-records.csv")).decode("utf-8-sig").splitlines()
    )
    assert lines[0].startswith("meter,transformer,phase,")
    assert lines[1].startswith("m1,t2,A,t1,A,'=Its")
