import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from apps.grids.services.networks import set_network

UTILITY_ROUTES = {"faults": "outage-logs", "history": "meter-exports", "onboarding": "onboardings"}


@pytest.fixture
def wired(grid, feeder):
    """A grid with its network, and no readings."""
    set_network(grid, feeder.network)
    return grid


@pytest.fixture
def upload(admin, run_jobs):
    """Uploads {name: text or bytes} over REST, to a grid or the whole utility, and gives the import."""

    def send(grid, kind, files, *, person=admin, preview=False, **options):
        url = f"/api/v1/grids/{grid.pk}/imports/" if grid else f"/api/v1/{UTILITY_ROUTES[kind]}/"
        uploads = [
            SimpleUploadedFile(name, data.encode() if isinstance(data, str) else data)
            for name, data in files.items()
        ]
        body = {"kind": kind, "files": uploads, "preview": preview, "options": json.dumps(options)}
        response = person.api.post(url, body, format="multipart")
        assert response.status_code == 202, response.content
        run_jobs()
        [row] = person.api.get(url, {"job": response.json()["id"]}).json()["results"]
        url += f"{row['id']}/"
        return person.api.get(url).json() | {"url": url}

    return send
