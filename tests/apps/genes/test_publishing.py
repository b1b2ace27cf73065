import pytest
from django.core.exceptions import PermissionDenied

from apps.core.errors import Conflict
from apps.genes.services import editing, versions


@pytest.fixture
def strict(version):
    utility = version.grid.utility
    utility.requires_approval = True
    utility.save()


def act(person, version, action, **body):
    return person.api.post(f"/api/v1/gene-tables/{version.pk}/{action}/", body)


def remove(draft, gene, person):
    editing.edit_draft(draft, "remove", actor=person.actor, genes=[gene.pk], reason="Noise")


def approve(draft, person):
    draft.refresh_from_db()
    versions.approve(draft, actor=person.actor, revision=draft.revision)


def test_publishing_retires_the_live_version_and_rolling_back_restores_it(version, draft, curator):
    assert act(curator, draft, "publish").json()["state"] == "live"
    assert curator.api.get(f"/api/v1/gene-tables/{version.pk}/").json()["state"] == "retired"
    assert act(curator, version, "publish").json()["state"] == "live"
    assert versions.live_version(version.grid) == version


def test_a_draft_is_not_published_or_discarded_with_edits_unseen(draft, observed, curator, colleague):
    remove(draft, observed[0], colleague)
    for action in "publish", "discard":
        assert "colleague@example.com has edited" in act(curator, draft, action, revision=0).json()["detail"]
    assert act(curator, draft, "discard", revision=1).json()["state"] == "discarded"
    assert act(curator, draft, "publish").status_code == 409


def test_a_draft_does_not_silently_undo_one_published_meanwhile(version, draft, curator, colleague):
    rival = versions.copy_version(version, actor=colleague.actor)
    act(colleague, rival, "publish")
    descendant = versions.copy_version(draft, actor=curator.actor)
    for late in draft, descendant:
        assert "went live in the meantime" in act(curator, late, "publish").json()["detail"]
    assert act(curator, draft, "publish", replacing=version.pk).status_code == 409
    assert act(curator, draft, "publish", replacing=rival.pk).status_code == 200


def test_a_table_that_could_never_warn_is_not_published(draft, edit, curator):
    edit(draft, "disable", *draft.genes.all())
    assert "no active gene" in act(curator, draft, "publish").json()["detail"]


def test_approval_is_another_persons_and_an_edit_voids_it(strict, draft, observed, curator, colleague):
    assert act(curator, draft, "publish").status_code == 409
    with pytest.raises(Conflict, match="another curator"):
        approve(draft, curator)
    approve(draft, colleague)
    remove(draft, observed[0], curator)
    assert act(curator, draft, "publish").status_code == 409
    with pytest.raises(Conflict, match="since you looked"):
        versions.approve(draft, actor=colleague.actor, revision=0)
    approve(draft, colleague)
    assert act(curator, draft, "publish").status_code == 200


@pytest.mark.parametrize("method", ["classic"])
def test_copying_or_retraining_a_draft_does_not_clear_its_editors(
    strict, draft, colleague, curator, run_jobs
):
    copy = versions.copy_version(draft, actor=colleague.actor)
    colleague.client.post(f"/gene-tables/{draft.pk}/retrain/")
    run_jobs()
    retrained = versions.drafts(draft.grid).first()
    assert retrained.model_id != draft.model_id
    for descendant in copy, retrained:
        for person in curator, colleague:
            with pytest.raises(Conflict, match="another curator"):
                approve(descendant, person)


def test_an_api_key_is_no_way_round_approval(strict, version, curator, colleague):
    draft = version.grid.versions.get(pk=act(curator, version, "copy").json()["id"])
    with pytest.raises(PermissionDenied):
        versions.approve(draft, actor=version.grid.utility.api_keys.get().actor, revision=0)
    approve(draft, curator)  # who holds the key
    approve(draft, curator)
    assert act(curator, draft, "publish").status_code == 409
    approve(draft, colleague)
    readiness = curator.api.get(f"/api/v1/gene-tables/{draft.pk}/readiness/").json()
    assert (readiness["approvals_missing"], len(readiness["approved_by"]), readiness["evidence"]) == (
        0,
        2,
        None,
    )
    assert act(curator, draft, "publish").status_code == 200
    assert act(curator, version, "publish").status_code == 200  # A rollback waits for nobody.
