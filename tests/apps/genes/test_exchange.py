import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from apps.genes.models import Version
from apps.genes.services import proposals, versions
from apps.genes.services.storage import load_genes
from apps.grids.services.grids import create_grid
from apps.history.services.readings import store
from tests.support import grids


@pytest.fixture
def their_version(outsider, feeder):
    version = grids.draft(create_grid(actor=outsider.actor, name="Hill feeder"), feeder.training("classic"))
    store(version.grid, feeder.history[:1000].to_readings())
    versions.publish(version, actor=outsider.actor)
    return version


def export(person, version, file_type="json"):
    return person.api.get(f"/api/v1/gene-tables/{version.pk}/{file_type}/").content


def upload(person, grid, data):
    file = SimpleUploadedFile("genes.txt", data)
    return person.api.post(f"/api/v1/grids/{grid.pk}/gene-imports/", {"file": file}, format="multipart")


def imported(person, grid, data):
    response = upload(person, grid, data)
    assert response.status_code == 201, response.json()
    return Version.objects.get(pk=response.json()["id"])


def share(admin, version, recipient="hilltop  electric"):
    return admin.api.post(
        "/api/v1/gene-shares/", {"version": version.pk, "recipient": recipient, "title": "Rural"}
    )


def warning_keys(version):
    return [gene.key for gene in load_genes(version.pk)]


def test_json_restores_a_curated_table_exactly(draft, observed, twins, edit, curator):
    trimmed, disabled = [gene for gene in observed if gene not in twins][:2]
    edit(draft, "merge", *twins)
    edit(draft, "trim", trimmed, first=4)
    edit(draft, "disable", disabled)
    versions.publish(draft, actor=curator.actor)
    source = imported(curator, draft.grid, b">one kind=line\nGGGMMMBB\n")
    restored = imported(curator, draft.grid, export(curator, source))

    def state(version):
        rows = version.genes.order_by("key").values()
        return version.model_id, version.removed, [row | {"id": None} for row in rows]

    assert state(restored) == state(source)
    assert {row["standing"] for row in state(restored)[2]} == {"active", "disabled", "foreign"}


@pytest.mark.parametrize("file_type", ["json", "fasta"])
def test_another_grids_file_informs_and_never_warns(
    version, their_version, observed, curator, outsider, file_type
):
    data = export(curator, version, file_type)
    draft = imported(outsider, their_version.grid, data)
    foreign = draft.genes.filter(standing="foreign")
    assert sorted(gene.letters for gene in foreign) == sorted(gene.letters for gene in observed)
    assert not foreign.exclude(signature=None, component=None, fault_times=[]).exists()
    assert warning_keys(draft) == warning_keys(their_version)
    body = {"action": "enable", "genes": [foreign[0].pk], "reason": "Try it"}
    assert outsider.api.post(f"/api/v1/gene-tables/{draft.pk}/edits/", body).status_code == 400
    versions.publish(draft, actor=outsider.actor)
    assert "already" in upload(outsider, draft.grid, data).json()["detail"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"signature": None}, "no signature for this grid"),
        ({"component": "nowhere"}, "this grid has no"),
        ({"key": "a/b"}, "may hold only"),
        ({"curated": {"standing": "active", "trimmed_end": -1}}, "trims must be from 0"),
    ],
)
def test_a_damaged_export_is_refused_whole(version, curator, change, cause):
    document = json.loads(export(curator, version))
    document["genes"][-1] |= change
    detail = upload(curator, version.grid, json.dumps(document).encode()).json()["detail"]
    assert cause in detail
    assert detail.startswith("genes.txt")
    assert Version.objects.count() == 1


@pytest.mark.parametrize("method", ["signature", "classic"])
def test_an_export_emptied_of_genes_gives_a_draft_that_cannot_go_live(version, curator):
    document = json.loads(export(curator, version)) | {"genes": []}
    draft = imported(curator, version.grid, json.dumps(document).encode())
    assert "This version has no genes" in curator.client.get(draft.get_absolute_url()).text
    assert curator.api.post(f"/api/v1/gene-tables/{draft.pk}/publish/").status_code == 409


def test_an_offer_holds_what_was_previewed_and_nothing_else(version, observed, admin, outsider):
    preview = admin.api.get(f"/api/v1/gene-tables/{version.pk}/shared/").json()["genes"]
    share(admin, version)
    [listed] = outsider.api.get("/api/v1/gene-offers/").json()["results"]
    offer = outsider.api.get(f"/api/v1/gene-offers/{listed['id']}/").json()
    assert offer.keys() == {"id", "sender", "title", "gene_count", "created_at", "genes"}
    assert offer["genes"] == preview
    assert preview == [
        {"kind": k, "letters": letters} for k, letters in sorted((g.kind, g.letters) for g in observed)
    ]
    page = outsider.client.get(f"/gene-offers/{listed['id']}/").text
    assert "Feeder 33" not in page
    assert "admin@example.com" not in page
    assert outsider.api.get("/api/v1/gene-shares/").json()["results"] == []


def test_sharing_does_not_tell_which_utilities_exist(version, draft, admin, outsider):
    real, unknown = share(admin, version), share(admin, version, "Nobody Light")
    assert real.status_code == unknown.status_code == 201
    differing = {name for name, value in real.json().items() if unknown.json()[name] != value}
    assert differing == {"id", "recipient", "created_at"}
    assert "Hilltop" not in admin.client.get(f"/grids/{version.grid_id}/gene-tables/sharing/").text
    assert share(admin, version, "Nobody Light").status_code == share(admin, version).status_code == 409
    assert share(admin, draft, "Another").status_code == 409


def test_a_fork_outlasts_the_offer_and_is_not_passed_on(
    version, their_version, observed, admin, outsider, run_jobs
):
    shared = share(admin, version).json()["id"]
    url = f"/api/v1/gene-offers/{outsider.api.get('/api/v1/gene-offers/').json()['results'][0]['id']}/"
    fork = Version.objects.get(
        pk=outsider.api.post(f"{url}fork/", {"grid": their_version.grid_id}).json()["id"]
    )
    outsider.api.post(f"/api/v1/gene-tables/{fork.pk}/studies/", {"study": "motifs"})
    run_jobs()
    motifs, own = fork.studies.get().result, their_version.genes.count()
    assert motifs["own_genes"] == own
    assert motifs["foreign_genes"] <= len(observed)  # offered and forked, but counted once
    assert outsider.client.get(fork.studies.get().get_absolute_url()).status_code == 200

    admin.api.post(f"/api/v1/gene-shares/{shared}/withdraw/")
    assert outsider.api.get(url).status_code == 404
    assert fork.genes.filter(standing="foreign").count() == len(observed)
    assert len(outsider.api.get(f"/api/v1/gene-tables/{fork.pk}/shared/").json()["genes"]) == own


def test_an_imported_table_differs_only_where_it_does_and_is_no_draft_of_the_live_one(
    version, draft, observed, edit, curator
):
    old = export(curator, version)
    edit(draft, "disable", observed[0])
    versions.publish(draft, actor=curator.actor)
    again = imported(curator, version.grid, old)

    def differences(other):
        found = curator.api.get(f"/api/v1/gene-tables/{again.pk}/differences/?against={other.pk}").json()
        return [(one["change"], one["after"]["key"]) for one in found["results"]]

    assert differences(version) == []
    assert differences(draft) == [("changed", observed[0].key)]
    assert "imported from genes.txt" in curator.client.get(f"/grids/{version.grid_id}/gene-tables/").text
    assert proposals.draft_for(version.grid) is None
