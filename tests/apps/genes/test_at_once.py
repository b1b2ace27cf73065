"""Curators who edit, accept and publish at the same moment. PostgreSQL's row locks decide between them."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.db import connection

from apps.genes.models import Proposal, Version

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.parametrize("method", ["classic"])]


@pytest.fixture
def at_once(curator, colleague):
    """Sends two requests together, one by each curator, and gives their statuses."""
    for person in curator, colleague:
        assert person.api.get("/api/v1/grids/").status_code == 200

    def send(*requests):
        start = Barrier(len(requests))

        def post(person, request):
            start.wait()
            try:
                return person.api.post(*request).status_code
            finally:
                connection.close()

        with ThreadPoolExecutor() as pool:
            return list(pool.map(post, (curator, colleague), requests))

    return send


def disabling(draft, gene):
    return f"/api/v1/gene-tables/{draft.pk}/edits/", {
        "action": "disable",
        "genes": [gene.pk],
        "reason": "Rebuilt",
    }


def test_edits_of_different_genes_both_count_and_of_one_gene_only_the_first(draft, observed, at_once):
    assert at_once(disabling(draft, observed[0]), disabling(draft, observed[1])) == [201, 201]
    assert sorted(at_once(disabling(draft, observed[2]), disabling(draft, observed[2]))) == [201, 409]
    draft.refresh_from_db()
    assert (draft.revision, draft.genes.filter(standing="disabled").count()) == (3, 3)


def test_a_proposal_is_accepted_once_into_one_draft(version, observed, at_once):
    gene = observed[0]
    flag = version.grid.proposals.create(kind=Proposal.Kind.FLAG, component=gene.component, key=gene.key)
    accepting = f"/api/v1/grids/{version.grid_id}/gene-proposals/accept/", {"ids": [flag.pk]}
    assert sorted(at_once(accepting, accepting)) == [200, 409]
    assert Version.objects.count() == 2


def test_an_edit_never_slips_into_what_is_published(draft, observed, at_once):
    publishing = f"/api/v1/gene-tables/{draft.pk}/publish/", {"revision": 0}
    statuses = at_once(publishing, disabling(draft, observed[0]))
    draft.refresh_from_db()
    outcome = statuses, draft.is_live, draft.genes.filter(standing="disabled").count()
    assert outcome in (([200, 409], True, 0), ([409, 201], False, 1))


def test_of_two_drafts_published_together_one_goes_live(version, draft, colleague, at_once):
    other = colleague.api.post(f"/api/v1/gene-tables/{version.pk}/copy/").json()["id"]
    requests = [(f"/api/v1/gene-tables/{pk}/publish/", {}) for pk in (draft.pk, other)]
    assert sorted(at_once(*requests)) == [200, 409]
    assert Version.objects.exclude(published_at=None).count() == 2
