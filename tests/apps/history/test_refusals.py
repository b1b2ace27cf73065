import errno
import gc
import tracemalloc
from pathlib import Path

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import InMemoryUploadedFile

from apps.grids.models import Grid
from apps.grids.services.grids import delete_grid
from apps.history.models import Import, upload_folder
from apps.history.services import readings
from gridgene.formats import limits
from gridgene.formats.source import Source


@pytest.mark.parametrize(
    ("path", "content_type", "length"),
    [
        ("/grids/{}/data/upload/", "multipart/form-data; boundary=x", limits.FILE_BYTES + 1),
        ("/api/v1/grids/{}/imports/", "multipart/form-data; boundary=x", limits.FILE_BYTES + 1),
        ("/api/v1/grids/{}/readings/", "text/csv", 100 * limits.MEGABYTE),
    ],
)
def test_a_body_over_the_limit_is_refused_unread(grid, admin, path, content_type, length):
    # The test client fails a read past the one byte that there is.
    client = admin.api if "api" in path else admin.client
    response = client.generic("POST", path.format(grid.pk), b"x", content_type, CONTENT_LENGTH=str(length))
    assert response.status_code == 413
    assert b"over the limit" in response.content


@pytest.fixture(params=["page", "api"])
def send(request, grid, admin):
    """Uploads this many small histories."""

    def upload(count):
        files = [ContentFile(b"x", f"{number}.csv") for number in range(count)]
        client = admin.client if request.param == "page" else admin.api
        client.raise_request_exception = False
        if request.param == "page":
            return client.post(f"/grids/{grid.pk}/data/upload/", {"uploads": files})
        return client.post(
            f"/api/v1/grids/{grid.pk}/imports/", {"kind": "history", "files": files}, "multipart"
        )

    return upload


def test_the_101st_file_is_told_the_limit(send):
    response = send(101)
    assert (response.status_code, b"at most 100 files" in response.content) == (413, True)


def test_an_upload_that_fills_the_disk_says_so_and_leaves_nothing(send, grid, monkeypatch):
    def chunks(file, size=None):
        yield b"x"
        if file.name == "1.csv":
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(InMemoryUploadedFile, "chunks", chunks)
    response = send(2)
    assert (response.status_code, b"disk is full" in response.content) == (507, True)
    assert list(Path(default_storage.path(upload_folder(grid.utility_id))).iterdir()) == []
    assert not Import.objects.exists()


def test_a_parsed_body_is_freed_without_waiting_for_a_collection(grid, admin, request):
    def post(count):
        body = b"[" + b'"text",' * count + b"0]"
        return admin.api.generic("POST", f"/api/v1/grids/{grid.pk}/readings/", body, "application/json")

    post(1)
    gc.disable()
    request.addfinalizer(gc.enable)
    tracemalloc.start()
    response = post(200_000)
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (response.status_code, kept < peak / 2) == (400, True)


@pytest.mark.parametrize(("meter", "status"), [(b"1", 201), (b"\0", 400)])
def test_a_posted_file_is_freed_without_waiting_for_a_collection(grid, admin, request, meter, status):
    body = b"timestamp,bus,v_pu\n2024-01-01T00:00Z,%b,1\n" % meter
    gc.collect()
    gc.disable()
    request.addfinalizer(gc.enable)
    response = admin.api.generic("POST", f"/api/v1/grids/{grid.pk}/readings/", body, "text/csv")
    kept = [one for one in gc.get_objects() if type(one) is Source and one.content == body]
    assert (response.status_code, kept) == (status, [])


@pytest.mark.parametrize("item", [b"{},", b"1.,"])
def test_millions_of_tiny_values_are_refused_before_they_are_built(grid, admin, item):
    body = b"[" + item * 6_300_000 + b"{}]"
    tracemalloc.start()
    response = admin.api.generic("POST", f"/api/v1/grids/{grid.pk}/readings/", body, "application/json")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (response.status_code, peak < 5 * len(body)) == (413, True)


@pytest.mark.parametrize("step", ["add_new_meters", "store_blocks"])
def test_a_post_to_a_grid_that_is_deleted_meanwhile_gets_404(
    transactional_db, grid, admin, monkeypatch, step
):
    original = getattr(readings, step)

    def delete_first(*given, **named):
        delete_grid(Grid.objects.get(), actor=admin.actor)
        return original(*given, **named)

    monkeypatch.setattr(readings, step, delete_first)
    reading = {"timestamp": "2025-01-01T00:00Z", "bus": "2", "v_pu": 1}
    assert admin.api.post(f"/api/v1/grids/{grid.pk}/readings/", reading).status_code == 404
