from dataclasses import replace
from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils.timezone import now

from apps.events.models import Event
from apps.genes.models import Proposal, Sighting
from apps.genes.services import versions
from apps.genes.services.storage import load_genes
from apps.genes.tasks import keep_the_verdict
from apps.history.services import faults
from apps.history.services.readings import store
from apps.monitoring.models import EarlyWarning
from gridgene.faults import Fault, Onset
from gridgene.network.model import Component, Kind
from gridgene.warning import methods


@pytest.fixture
def foretold(warning, feeder):
    """A live fault that the first warning before it named, and that warning."""
    for fault in feeder.live_faults:
        earlier = EarlyWarning.objects.filter(raised_at__range=(fault.time - timedelta(days=2), fault.time))
        first = earlier.order_by("raised_at").first()
        if first and first.component == first.first_component and first.component.plain == fault.component:
            return fault, first
    raise AssertionError("no live fault was warned of rightly")


@pytest.fixture
def misnamed(foretold, version, operator, run_jobs):
    """The log says that another component failed."""
    fault, _ = foretold
    other = next(row.plain for row in version.grid.components.all() if row.plain != fault.component)
    row = faults.log_fault(version.grid, replace(fault, component=other), actor=operator.actor)
    run_jobs()
    return row


def listed(person, grid, query="state=open"):
    return person.api.get(f"/api/v1/grids/{grid.pk}/gene-proposals/?{query}").json()["results"]


def decide(person, grid, action, proposal):
    return person.api.post(f"/api/v1/grids/{grid.pk}/gene-proposals/{action}/", {"ids": [proposal["id"]]})


def record(person, version, key):
    return person.api.get(f"/api/v1/gene-tables/{version.pk}/genes/{key}/").json()["record"]


def test_a_fault_that_was_warned_of_is_a_hit_until_a_verdict_says_otherwise(
    foretold, version, operator, run_jobs
):
    fault, warning = foretold
    assert record(operator, version, warning.gene_key)["hits"] == 0
    faults.log_fault(version.grid, fault, actor=operator.actor)
    run_jobs()
    assert listed(operator, version.grid, "") == []
    assert record(operator, version, warning.gene_key)["hits"] == 1
    for verdict, counts in ("false", (0, 1)), ("false", (0, 1)), ("", (1, 0)), ("confirmed", (1, 0)):
        operator.api.post(f"/api/v1/warnings/{warning.pk}/verdict/", {"verdict": verdict})
        now = record(operator, version, warning.gene_key)
        assert (now["hits"], now["false_warnings"]) == counts
    hits = operator.api.get(f"/api/v1/gene-tables/{version.pk}/genes/?record=hits").json()["results"]
    assert [gene["key"] for gene in hits] == [warning.gene_key]


def test_a_misnamed_fault_becomes_a_gene_in_a_draft(misnamed, version, curator, colleague):
    grid = version.grid
    [proposal] = listed(curator, grid)
    assert (proposal["fault"], proposal["summary"][:8]) == (str(misnamed.pk), "Misnamed")
    draft = grid.versions.get(pk=decide(curator, grid, "accept", proposal).json()["draft"])
    [added] = (gene for gene in load_genes(draft.pk) if gene.fault_times == (misnamed.time,))
    assert (added.component, added.letters) == (misnamed.component.plain, proposal["letters"])
    assert decide(colleague, grid, "dismiss", proposal).status_code == 409
    versions.discard(draft, actor=curator.actor)
    assert listed(curator, grid) == [proposal]


def test_correcting_the_log_withdraws_the_proposal(misnamed, foretold, operator, run_jobs):
    faults.correct_fault(misnamed, actor=operator.actor, component=foretold[0].component)
    run_jobs()
    assert not Proposal.objects.exists()


def test_a_dismissed_fault_gives_no_gene_at_the_next_training(misnamed, version, curator, retrain):
    decide(curator, version.grid, "dismiss", listed(curator, version.grid)[0])
    assert all(misnamed.time not in gene.fault_times for gene in load_genes(retrain(version).pk))


def test_only_a_missed_fault_with_a_precursor_is_proposed(foretold, version, feeder, operator, run_jobs):
    fault, grid = foretold[0], version.grid
    Sighting.objects.all().delete()
    quiet = Fault(feeder.faults[0].time - timedelta(days=2), fault.component)
    sudden = replace(fault, time=fault.time - timedelta(minutes=1), onset=Onset.SUDDEN)
    for entry in fault, quiet, sudden:
        faults.log_fault(grid, entry, actor=operator.actor)
    run_jobs()
    assert {one.fault.time: (one.state, one.summary[:6]) for one in Proposal.objects.all()} == {
        fault.time: ("open", "Missed"),
        quiet.time: ("unfounded", "Missed"),
    }


def test_faults_logged_before_their_readings_are_judged_once_those_are_matched(
    version, feeder, operator, run_jobs
):
    grid = version.grid
    for fault in feeder.live_faults:
        faults.log_fault(grid, replace(fault, component=Component(Kind.LINE, "L20")), actor=operator.actor)
    run_jobs()
    assert not Proposal.objects.exists()
    store(grid, feeder.live.to_readings())
    run_jobs()
    assert any(one["summary"].startswith("Misnamed") for one in listed(operator, grid))


def test_a_gene_that_keeps_raising_false_warnings_is_flagged(version, observed, curator, run_jobs):
    gene, grid = observed[0], version.grid

    def cry_wolf(times):
        for _ in range(times):
            data = {
                "id": str(uuid4()),
                "kind": "warning",
                "raised_at": "2024-06-01T00:00Z",
                "cleared_at": None,
            }
            data |= {"component": {"id": str(gene.component_id)}, "gene_key": gene.key, "verdict": "false"}
            data["grid"] = str(grid.pk)
            keep_the_verdict(
                Event(kind="case.verdict", data=data, utility=grid.utility, grid=grid, created_at=now())
            )
        run_jobs()
        return listed(curator, grid)

    assert cry_wolf(2) == []
    [flag] = cry_wolf(1)
    assert record(curator, version, gene.key)["is_flagged"]
    decide(curator, grid, "dismiss", flag)
    assert cry_wolf(2) == []
    [flag] = cry_wolf(1)
    draft = grid.versions.get(pk=decide(curator, grid, "accept", flag).json()["draft"])
    assert draft.genes.get(key=gene.key).standing == "disabled"


def test_a_dismissal_can_be_undone(misnamed, version, curator, retrain):
    grid = version.grid
    [proposal] = listed(curator, grid)
    assert decide(curator, grid, "restore", proposal).status_code == 409
    decide(curator, grid, "dismiss", proposal)
    settled = curator.client.get(f"/grids/{grid.pk}/gene-tables/proposals/?show=settled")
    assert f"restore:{proposal['id']}" in settled.text
    assert decide(curator, grid, "restore", proposal).json() == {"restored": 1}
    assert [one["id"] for one in listed(curator, grid)] == [proposal["id"]]
    assert retrain(version).genes.filter(key=proposal["key"]).exists()


def test_a_rollback_opens_the_proposals_that_it_undoes(misnamed, version, curator, run_jobs):
    grid = version.grid
    [proposal] = listed(curator, grid)
    draft = grid.versions.get(pk=decide(curator, grid, "accept", proposal).json()["draft"])
    for live, still_open in (draft, []), (version, [proposal["id"]]), (draft, []):
        versions.publish(live, actor=curator.actor)
        run_jobs()
        assert [one["id"] for one in listed(curator, grid)] == still_open


def test_the_gene_of_a_corrected_fault_is_remade(version, observed, curator, run_jobs):
    grid = version.grid
    wrong = observed[0]
    fault = grid.faults.get(time=wrong.times[0])
    other = grid.components.exclude(pk=wrong.component_id).first()
    faults.correct_fault(fault, actor=curator.actor, component=other.plain)
    run_jobs()
    [proposal] = listed(curator, grid)
    assert (proposal["kind"], proposal["key"]) == ("outdated", wrong.key)
    draft = grid.versions.get(pk=decide(curator, grid, "accept", proposal).json()["draft"])
    assert [gene.component for gene in load_genes(draft.pk) if gene.fault_times == wrong.times] == [
        other.plain
    ]


def test_proposals_can_go_into_a_draft_of_their_own(misnamed, version, draft, curator):
    [proposal] = listed(curator, version.grid)
    url = f"/grids/{version.grid_id}/gene-tables/proposals/decide/"
    curator.client.post(url, {"do": f"accept:{proposal['id']}", "draft": ""})
    assert Proposal.objects.get().draft.number == draft.number + 1


def test_training_is_told_of_verdicts(warning, version, operator, retrain, monkeypatch):
    told = []
    train = methods.train
    monkeypatch.setattr(
        methods, "train", lambda history, *rest: told.append(history) or train(history, *rest)
    )
    operator.api.post(f"/api/v1/warnings/{warning.pk}/verdict/", {"verdict": "false"})
    retrain(version)
    assert [(one.component, one.defect, one.was_right) for one in told[0].verdicts] == [
        (warning.component.plain, warning.finding["defect"], False)
    ]
