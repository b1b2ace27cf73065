"""Sending events as a recorder or a gateway would."""

import pytest

from tests.support.events import TIME, uploads


@pytest.fixture
def read(admin, run_jobs):
    """The diagnoses of a receipt, once the workers are idle."""

    def diagnoses(response):
        assert response.status_code == 202, response.data
        run_jobs()
        return [admin.api.get(f"/api/v1/diagnoses/{pk}/").json() for pk in response.data["diagnoses"]]

    return diagnoses


@pytest.fixture
def post_files(grid, operator):
    def post(files, **fields):
        body = {"files": uploads(files), **fields}
        return operator.api.post(f"/api/v1/grids/{grid.pk}/recordings/", body, format="multipart")

    return post


@pytest.fixture
def post_phasors(grid, operator):
    def post(rows, time=TIME, **fields):
        body = {"grid": grid.pk, "phasors": rows, **({"time": time} if time else {}), **fields}
        return operator.api.post("/api/v1/diagnoses/", body)

    return post


@pytest.fixture
def told(grid):
    """The kind and the data of each event about a diagnosis."""
    rows = grid.events.filter(kind__startswith="diagnosis.").order_by("created_at")
    return lambda: list(rows.values_list("kind", "data"))
