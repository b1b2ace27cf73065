import numpy as np
import pytest
from django.db import transaction

from apps.core.errors import Conflict
from apps.genes.models import Version
from apps.grids.services.networks import set_network
from apps.history.services.entries import add_faults
from apps.history.services.readings import store

pytestmark = pytest.mark.parametrize("method", ["classic"])


def test_a_published_version_cannot_change(version):
    gene = version.genes.first()
    for change in gene.save, version.model.save, version.genes.clear, gene.versions.clear:
        with pytest.raises(Conflict), transaction.atomic():
            change()


@pytest.mark.parametrize(
    ("rows", "flat", "has_faults", "cause"),
    [
        (50, False, True, "too little history"),
        (999, True, True, "never varies"),
        (999, False, False, "no faults"),
    ],
)
def test_training_says_what_the_history_lacks(grid, feeder, curator, run_jobs, rows, flat, has_faults, cause):
    samples = feeder.history[:rows]
    set_network(grid, feeder.network)
    store(grid, (samples.with_totals(np.ones_like(samples.totals)) if flat else samples).to_readings())
    add_faults(grid, feeder.faults if has_faults else [])
    job = curator.api.post(f"/api/v1/grids/{grid.pk}/training/")["Location"]
    run_jobs()
    assert cause in curator.api.get(job).json()["error"]["detail"]
    assert not Version.objects.exists()
