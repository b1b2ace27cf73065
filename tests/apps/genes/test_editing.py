import numpy as np
import pytest

from apps.genes.services.storage import load_genes
from apps.genes.tasks import faults_of_genes
from apps.history.services.faults import correct_fault
from apps.history.services.holds import HOLDERS
from apps.tenants.models import AuditEntry


def table(version):
    return {gene.key: gene for gene in load_genes(version.pk)}


def test_edits_change_the_draft_and_leave_its_parent(version, draft, observed, edit, curator):
    relabelled, trimmed, disabled, removed = observed[:4]
    other = version.grid.components.exclude(pk=relabelled.component_id).first()
    before = table(version)
    edit(draft, "relabel", relabelled, component=other.pk)
    edit(draft, "trim", trimmed, first=11, last=30)
    edit(draft, "disable", disabled)
    edit(draft, "remove", removed)

    after = table(draft)
    assert before.keys() - after.keys() == {disabled.key, removed.key}
    assert after[relabelled.key].component == other.plain
    assert after[trimmed.key].letters == trimmed.letters[10:30]
    assert {key: gene.letters for key, gene in table(version).items()} == {
        k: g.letters for k, g in before.items()
    }
    url = f"/api/v1/gene-tables/{draft.pk}"
    differences = curator.api.get(f"{url}/differences/?against={version.pk}").json()["results"]
    assert {one["before"]["key"]: one["change"] for one in differences} == {
        relabelled.key: "changed", trimmed.key: "changed", disabled.key: "changed", removed.key: "removed",
    }  # fmt: skip
    assert [one["reason"] for one in curator.api.get(f"{url}/edits/").json()["results"]] == [
        "Checked on site"
    ] * 4
    assert AuditEntry.objects.filter(action="gene_table.edited", reason="Checked on site").count() == 4


def test_a_removed_gene_can_be_added_again_from_its_fault(draft, observed, edit):
    gene = observed[-1]
    fault = draft.grid.faults.get(time=gene.times[0])
    assert edit(draft, "add", fault=fault.pk).status_code == 409
    edit(draft, "remove", gene)
    assert edit(draft, "add", fault=fault.pk).status_code == 201
    again = table(draft)[gene.key]
    assert again.letters == gene.letters
    np.testing.assert_allclose(again.signature, gene.plain.signature, rtol=1e-4, atol=1e-7)


def test_a_bad_edit_says_why_and_changes_nothing(version, draft, observed, edit):
    gene, modelled = observed[0], draft.genes.filter(origin="modelled").first()
    unlike = next(one for one in observed if one.component != gene.component)
    for response, cause in (
        (edit(draft, "remove", gene, reason=" "), "reason"),
        (edit(draft, "remove"), "choose one gene"),
        (edit(draft, "remove", gene, modelled), "cannot be removed"),
        (edit(draft, "merge", gene, unlike), "different components"),
        (edit(draft, "trim", gene, first=38), "keep 8 letters"),
        (edit(draft, "relabel", gene), "choose a component"),
        (edit(draft, "enable", gene), "change nothing"),
        (edit(version, "remove", gene), "no longer a draft"),
    ):
        assert cause in response.json()["detail"]
    draft.refresh_from_db()
    assert (draft.revision, table(draft).keys()) == (0, table(version).keys())


def test_two_curators_collide_only_on_the_same_gene(draft, observed, edit, colleague):
    edit(draft, "trim", observed[0], first=5, reason="Starts with a tap change")
    late = edit(draft, "remove", observed[0], observed[1], by=colleague)
    assert late.status_code == 409
    assert "curator@example.com" in late.json()["detail"]
    assert "Starts with a tap change" in late.json()["detail"]
    assert edit(draft, "remove", observed[1], by=colleague).status_code == 201
    assert table(draft)[observed[0].key].letters == observed[0].letters[4:]


def test_retraining_encodes_anew_and_keeps_each_decision(draft, observed, twins, edit, retrain, admin):
    relabelled, trimmed, disabled, removed, corrected = [one for one in observed if one not in twins][:5]
    modelled = draft.genes.filter(origin="modelled").first()
    other = draft.grid.components.exclude(pk__in=[relabelled.component_id, corrected.component_id]).first()
    edit(draft, "relabel", relabelled, component=other.pk)
    edit(draft, "trim", trimmed, first=3, last=35)
    edit(draft, "disable", disabled, modelled, corrected)
    edit(draft, "remove", removed)
    edit(draft, "merge", *twins)
    correct_fault(draft.grid.faults.get(time=corrected.times[0]), actor=admin.actor, component=other.plain)
    admin.api.patch(f"/api/v1/grids/{draft.grid_id}/settings/", {"gene_length": 30})

    new = retrain(draft)
    genes = table(new)
    assert new.model_id != draft.model_id
    assert {key for key, gene in table(draft).items() if gene.origin == "modelled"} < genes.keys()
    assert genes[relabelled.key].component == other.plain
    assert (len(genes[relabelled.key].letters), len(genes[trimmed.key].letters)) == (30, 30 - 2 - 5)
    assert not {disabled.key, modelled.key, removed.key, twins[0].key, twins[1].key} & genes.keys()
    assert {gene.key for gene in new.genes.filter(standing="disabled")} == {disabled.key, modelled.key}
    [merged] = (gene for gene in genes.values() if gene.origin == "merged")
    assert set(merged.fault_times) == {*twins[0].times, *twins[1].times}
    assert [gene.component for gene in genes.values() if gene.fault_times == corrected.times] == [other.plain]
    assert any("corrected or removed" in caution for caution in new.model.cautions)


@pytest.mark.parametrize("method", ["classic"])
def test_a_decision_outlasts_a_training_that_cannot_encode_its_gene(
    draft, observed, edit, retrain, monkeypatch
):
    edit(draft, "trim", observed[0], first=3)
    with monkeypatch.context() as patch:
        patch.setattr("gridgene.warning.curation.merging.reencode", lambda *arguments: None)
        lapsed = retrain(draft)
    assert lapsed.genes.get(key=observed[0].key).standing == "lapsed"
    assert observed[0].key not in table(lapsed)
    assert len(table(retrain(lapsed))[observed[0].key].letters) == 38


def test_retention_keeps_the_faults_of_genes(version, observed):
    assert faults_of_genes in HOLDERS
    assert [start for start, _ in faults_of_genes(version.grid)] == [gene.times[0] for gene in observed]
