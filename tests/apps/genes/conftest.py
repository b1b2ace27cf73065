import pytest

from apps.core.access import Role
from apps.genes.models import Version
from apps.genes.services import versions
from tests.support.people import Person


@pytest.fixture
def draft(version, curator):
    return versions.copy_version(version, actor=curator.actor)


@pytest.fixture
def colleague(team):
    return Person(team.utility, Role.CURATOR, name="colleague", team=team)


@pytest.fixture
def observed(version):
    """Its observed genes, in order of their faults."""
    genes = version.genes.filter(origin="observed").select_related("component")
    return sorted(genes, key=lambda gene: gene.fault_times)


@pytest.fixture
def twins(observed, version):
    """Two observed genes of one component that can be merged."""
    from apps.genes.services.storage import load_model

    pairs = [(a, b) for a in observed for b in observed if a.key < b.key and a.component == b.component]
    model = load_model(version.model_id)
    return max(pairs, key=lambda pair: model.likeness([pair[0].plain], [pair[1].plain]).item())


@pytest.fixture
def edit(curator):
    def post(draft, action, *genes, by=curator, **values):
        body = {"action": action, "genes": [gene.pk for gene in genes], "reason": "Checked on site"} | values
        return by.api.post(f"/api/v1/gene-tables/{draft.pk}/edits/", body)

    return post


@pytest.fixture
def finish(curator, run_jobs):
    """Runs the job that a response announced, and gives its result."""

    def result(response):
        assert response.status_code == 202, response.json()
        run_jobs()
        job = curator.api.get(response["Location"]).json()
        assert job["state"] == "succeeded", job["error"]
        return job["result"]

    return result


@pytest.fixture
def retrain(curator, finish):
    def new_draft(version):
        result = finish(curator.api.post(f"/api/v1/gene-tables/{version.pk}/retrain/"))
        return Version.objects.get(pk=result["gene_table"])

    return new_draft


@pytest.fixture
def study(curator, finish):
    def found(version, kind, **values):
        result = finish(
            curator.api.post(f"/api/v1/gene-tables/{version.pk}/studies/", {"study": kind} | values)
        )
        assert curator.client.get(result["url"]).status_code == 200
        return curator.api.get(f"/api/v1/gene-studies/{result['study']}/").json()

    return found
