"""Versions whose model is retired, as those of release 0.2.0's signature method are."""

import importlib
import io
import json

import numpy as np
import pytest

from apps.genes.models import ModelData, TrainedModel, Version
from apps.genes.services import storage, versions
from apps.history.services.readings import store
from apps.monitoring.models import EarlyWarning
from apps.monitoring.services.status import status_of
from gridgene.warning import methods


@pytest.fixture
def retire():
    def retire():
        storage.retire(TrainedModel.objects.all())
        storage.load_model.cache_clear()

    return retire


def test_its_pages_and_files_still_open(version, observed, curator, retire):
    retire()
    for path in "", f"genes/{observed[0].key}/", "json/":
        assert curator.client.get(f"/gene-tables/{version.pk}/{path}").status_code == 200
        assert curator.api.get(f"/api/v1/gene-tables/{version.pk}/{path}").status_code == 200
    assert status_of(version.grid).watch != "watching"
    assert "is being refitted" in curator.client.get(version.grid.get_absolute_url()).text


def test_a_live_one_is_refitted_with_its_decisions_and_its_open_warning(
    version, draft, observed, feeder, edit, admin, retire, run_jobs
):
    modelled = version.genes.filter(origin="modelled", kind="generator").first()
    assert (
        edit(draft, "disable", modelled).status_code == edit(draft, "remove", observed[0]).status_code == 201
    )
    versions.publish(draft, actor=admin.actor)
    training = feeder.training()
    first = training.model.start(training.genes).feed(feeder.live).alerts[0]
    row = feeder.live.count_before(first.at) + 1
    store(version.grid, feeder.live[:row].to_readings())
    run_jobs()
    warning = EarlyWarning.objects.get(cleared_at=None)

    retire()
    store(version.grid, feeder.live[row : row + 4].to_readings())
    run_jobs()
    live = Version.objects.get(is_live=True)
    assert (live.parent, live.published_by) == (draft, "GridGene")
    assert live.genes.get(key=modelled.key).standing == "disabled"
    assert not live.genes.filter(key=observed[0].key).exists()
    assert [(one.pk, one.version, one.cleared_at) for one in EarlyWarning.objects.all()] == [
        (warning.pk, live, None)
    ]


@pytest.mark.parametrize("method", ["classic"])
def test_a_classic_model_of_the_last_release_matches_as_before(version, feeder):
    arrays = dict(np.load(io.BytesIO(bytes(ModelData.objects.get().data))))
    stored = json.loads(arrays["json"].tobytes())
    catalogue = stored["value"]["basis"].pop("catalogue")
    stored["value"]["basis"] |= {"meters": feeder.live.meters, "sampling": catalogue["sampling"]}
    old = io.BytesIO()
    np.savez(old, **arrays | {"json": np.frombuffer(json.dumps(stored).encode(), np.uint8)})

    migration = importlib.import_module("apps.genes.migrations.0003_convert_models")
    model = methods.load_model("classic", migration.with_catalogue(old.getvalue(), {}))
    training = feeder.training("classic")
    assert model.basis == training.model.basis
    expected = training.model.start(training.genes).feed(feeder.live).alerts
    assert model.start(training.genes).feed(feeder.live).alerts == expected
