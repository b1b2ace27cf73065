from dataclasses import replace
from datetime import timedelta

import pytest
from django.db import connection

from apps.genes.models import Study
from apps.genes.services import storage, studies, versions
from gridgene.warning.curation import pruning


@pytest.fixture
def crowded(version, observed):
    """A draft in which the first gene has two copies, and the second has one under another component."""
    first, second = observed[0].plain, observed[1].plain
    other = next(row.plain for row in version.grid.components.all() if row.plain != second.component)
    extra = [
        replace(first, key="copy-1"),
        replace(first, key="copy-2"),
        replace(second, key="rival", component=other),
    ]
    genes = [*observed, *storage.store_genes(version.grid, extra)]
    return versions.create_draft(version.model, genes, author="curator@example.com")


def accept(person, version, **body):
    return person.api.post(f"/api/v1/grids/{version.grid_id}/gene-proposals/accept/", body)


@pytest.mark.parametrize(("merge", "origin"), [(False, "observed"), (True, "merged")])
def test_a_redundant_group_becomes_one_gene_and_a_conflict_stays(
    crowded, observed, study, curator, merge, origin
):
    found = study(crowded, "deduplicate", least_likeness=1)
    [conflict] = found["result"]["conflicts"]
    assert {conflict["key"], conflict["other_key"]} == {observed[1].key, "rival"}
    outcome = accept(curator, crowded, study=found["id"], merge=merge).json()
    assert outcome == {"draft": str(crowded.pk), "accepted": 1, "skipped": []}
    genes = storage.load_genes(crowded.pk)
    assert len(genes) == len(observed) + 1
    assert [gene.origin for gene in genes if gene.fault_times == observed[0].times] == [origin]


def test_a_redundant_group_lists_its_genes(crowded, observed, study, curator):
    page = curator.client.get(f"/gene-studies/{study(crowded, 'deduplicate', least_likeness=1)['id']}/").text
    assert all(f"/genes/{key}/" in page for key in (observed[0].key, "copy-1", "copy-2"))


def test_a_proposal_is_not_applied_over_a_later_edit(crowded, study, edit, curator):
    found = study(crowded, "deduplicate", least_likeness=1)
    edit(crowded, "disable", crowded.genes.get(key="copy-1"))
    assert "disabled or relabelled since" in accept(curator, crowded, study=found["id"]).json()["detail"]


def test_proposals_end_with_the_version_that_was_studied(crowded, version, study, curator):
    versions.publish(crowded, actor=curator.actor)
    study(crowded, "deduplicate", least_likeness=1)
    assert version.grid.proposals.exists()
    versions.publish(version, actor=curator.actor)
    assert not version.grid.proposals.exists()


def test_pruning_proposes_nothing_on_too_few_faults(version, study):
    assert "Nothing is proposed" in study(version, "prune")["summary"]
    assert not version.grid.proposals.exists()


def test_accepting_a_pruning_gives_the_table_that_was_measured(
    version, observed, study, curator, monkeypatch
):
    monkeypatch.setattr(pruning, "MIN_FAULTS", 5)
    monkeypatch.setattr(pruning, "_smallest_that_holds", lambda curve: curve[0])
    found = study(version, "prune")
    draft = version.grid.versions.get(pk=accept(curator, version, study=found["id"]).json()["draft"])
    kept = draft.genes.exclude(origin="modelled")
    assert draft.is_draft
    assert kept.count() == found["result"]["curve"][0]["size"] < len(observed)
    assert {gene.component for gene in kept} == {gene.component for gene in observed}


def test_a_pruning_never_takes_a_components_last_gene(draft, observed, twins, edit, curator):
    kept = twins[0]
    edit(draft, "remove", *(gene for gene in observed if gene.component == kept.component and gene != kept))
    proposal = draft.grid.proposals.create(kind="prune", component=kept.component, key=kept.key, summary="-")
    assert "last gene" in accept(curator, draft, ids=[proposal.pk]).json()["detail"]


def test_evidence_shows_the_faults_lost_and_lapses_with_an_edit(draft, observed, study, edit, curator):
    def evidence():
        return curator.api.get(f"/api/v1/gene-tables/{draft.pk}/readiness/").json()["evidence"]

    same = study(draft, "evidence")
    assert (same["result"]["gained"], same["result"]["lost"], evidence()) == ([], [], same["id"])
    right = next(
        one["fault"]["component"]
        for one in same["result"]["live"]["outcomes"]
        if one["warning"] and one["warning"]["candidates"][0] == one["fault"]["component"]
    )
    edit(draft, "disable", *draft.genes.filter(kind=right["kind"], component__name=right["name"]))
    assert evidence() is None
    assert right in [one["live"]["fault"]["component"] for one in study(draft, "evidence")["result"]["lost"]]


def test_a_backtest_sets_three_methods_side_by_side(loaded_grid, feeder, curator, finish):
    split = feeder.faults[len(feeder.faults) // 2].time - timedelta(days=1)
    body = {"split": split, "budget_per_week": 2}
    result = finish(curator.api.post(f"/api/v1/grids/{loaded_grid.pk}/backtests/", body))
    report = curator.api.get(f"/api/v1/gene-studies/{result['study']}/").json()["result"]
    assert [trial["name"] for trial in report["trials"]] == ["signature", "classic", "limit alarm"]
    assert len(report["trials"][0]["scorecard"]["outcomes"]) == sum(
        one.time >= split for one in feeder.faults
    )
    assert (report["settings"]["budget_per_week"], loaded_grid.settings.budget_per_week) == (2, 1)
    page = curator.client.get(result["url"], {"method": "classic"})
    assert page.context["trial"].name == "classic"
    assert not loaded_grid.versions.exists()


@pytest.mark.parametrize("method", ["classic"])
def test_a_backtest_tries_a_curated_table_with_no_gene_of_a_later_fault(
    draft, observed, edit, curator, finish
):
    half = len(observed) // 2
    edit(draft, "disable", *observed[:2])
    edit(draft, "trim", observed[-1], first=2)
    body = {"split": observed[half].times[0] - timedelta(minutes=1), "gene_table": draft.pk}
    result = finish(curator.api.post(f"/api/v1/grids/{draft.grid_id}/backtests/", body))
    trials = curator.api.get(f"/api/v1/gene-studies/{result['study']}/").json()["result"]["trials"]
    assert [(one["name"], one["genes"]) for one in trials[:2]] == [
        ("classic, curated", half - 2),
        ("classic", half),
    ]
    assert curator.client.get(result["url"]).status_code == 200


def test_a_page_drawn_as_its_study_finishes_goes_on_refreshing(version, curator, run_jobs):
    url = studies.start_study(version, "deduplicate", actor=curator.actor).get_absolute_url()
    has_read_study = has_finished = False

    def finish_once_the_study_is_read(execute, sql, *rest):
        nonlocal has_read_study, has_finished
        if has_read_study and not has_finished:
            has_finished = True
            run_jobs()
        has_read_study |= 'FROM "genes_study"' in sql
        return execute(sql, *rest)

    with connection.execute_wrapper(finish_once_the_study_is_read):
        page = curator.client.get(url).text
    assert 'id="study" data-live' in page
    assert "Redundant genes" in curator.client.get(url).text


def test_a_backtest_that_fails_says_why_on_its_page(loaded_grid, curator, run_jobs):
    curator.client.post(f"/grids/{loaded_grid.pk}/backtests/new/", {"split": "2001-01-01T00:00"})
    run_jobs()
    assert "is outside the history" in curator.client.get(Study.objects.get().get_absolute_url()).text
