def test_a_client_may_accept_only_the_type_of_the_file(viewer, version):
    types = {
        f"/api/v1/gene-tables/{version.pk}/fasta/": "text/x-fasta",
        f"/api/v1/grids/{version.grid_id}/faults/export/": "text/csv",
        "/api/v1/diagnoses/export/": "text/csv",
    }
    for url, media_type in types.items():
        response = viewer.api.get(url, headers={"Accept": media_type})
        assert (response.status_code, response["Content-Type"].partition(";")[0]) == (200, media_type)


def test_a_faulty_filter_shows_its_error_instead_of_an_empty_file(admin):
    assert "Enter a valid date" in admin.client.get("/admin/audit/download/?since=soon").text
