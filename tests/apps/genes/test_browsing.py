from dataclasses import replace

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.genes.services import storage, versions


def test_filters_narrow_the_page_and_the_endpoint_alike(version, observed, viewer):
    component = observed[0].component
    query = {"origin": "observed", "kind": component.kind, "name": component.name.lower(), "record": "never"}
    expected = {gene.key for gene in observed if gene.component == component}
    page = viewer.client.get(version.get_absolute_url(), query | {"order": "hits"})
    listed = viewer.api.get(f"/api/v1/gene-tables/{version.pk}/genes/", query).json()["results"]
    assert {gene.key for gene, _ in page.context["rows"]} == {gene["key"] for gene in listed} == expected


def test_a_search_finds_the_gene_that_holds_the_letters(version, observed, viewer):
    marked = replace(observed[0].plain, key="marked", letters="EEEEBEBEBEBEBEEEE")
    draft = versions.create_draft(
        version.model, [*observed, *storage.store_genes(version.grid, [marked])], author="-"
    )
    url = f"/api/v1/gene-tables/{draft.pk}/search/"
    best = viewer.api.get(url, {"letters": "beb ebe beb"}).json()["results"][0]
    assert (best["gene"]["key"], best["score"]) == ("marked", 5 * 16 + 4 * 1)
    assert viewer.api.get(url, {"letters": "BXB"}).status_code == 400
    assert (
        "is not one of E, G, M and B" in viewer.client.get(draft.get_absolute_url(), {"letters": "BXB"}).text
    )


@pytest.mark.parametrize("method", ["signature", "classic"])
def test_a_genes_page_shows_its_fault_and_its_neighbours(version, observed, viewer, method):
    page = viewer.client.get(f"/gene-tables/{version.pk}/genes/{observed[-1].key}/").context
    likenesses = [one.likeness for one in page["nearest"]]
    assert likenesses == sorted(likenesses, reverse=True) != []
    assert page["fault"].time == observed[-1].times[0]
    assert len(page["chart"].traces[0]["y"]) > len(observed[-1].letters)
    assert bool(page["deviations"]) == (method == "signature")


def test_relabelling_offers_every_component_and_starts_at_the_genes_own(draft, observed, curator):
    gene = observed[0]
    odd = draft.grid.components.create(kind="bus", name="<b>")
    page = curator.client.get(f"/gene-tables/{draft.pk}/genes/{gene.key}/").text
    assert f'<option value="{odd.pk}">Bus &lt;b&gt;</option>' in page
    assert f'<option value="{gene.component_id}" selected>' in page
    assert page.count(" selected>") == 1


def test_a_link_to_a_removed_gene_leads_to_a_version_that_has_it(version, draft, observed, edit, viewer):
    edit(draft, "remove", observed[0])
    response = viewer.client.get(f"/gene-tables/{draft.pk}/genes/{observed[0].key}/")
    assert response.url == f"/gene-tables/{version.pk}/genes/{observed[0].key}/"
    assert viewer.client.get(f"/gene-tables/{draft.pk}/genes/unknown/").status_code == 404


def test_a_larger_table_takes_no_more_queries(version, observed, curator):
    def queries(size):
        genes = storage.store_genes(
            version.grid, [replace(observed[0].plain, key=f"g{n}") for n in range(size)]
        )
        parent = versions.create_draft(version.model, genes, author="-")
        with CaptureQueriesContext(connection) as captured:
            page = curator.client.post(f"/gene-tables/{parent.pk}/copy/", follow=True)
            curator.client.get(f"{page.request['PATH_INFO']}compare/")
        assert page.context["page"].paginator.count == size
        return len(captured)

    queries(1)
    assert queries(3) == queries(300)


def test_a_component_is_found_as_the_pages_print_it(version, observed, viewer):
    component = observed[0].component
    found = viewer.api.get(f"/api/v1/gene-tables/{version.pk}/genes/", {"name": str(component)}).json()[
        "results"
    ]
    assert {one["key"] for one in found} == {one.key for one in version.genes.filter(component=component)}
