import pytest

from gridgene.formats import limits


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
