"""Fills a deployment through its services. Import it once Django is set up."""

from apps.genes.services import storage, versions
from apps.grids.models import Grid
from apps.grids.services.grids import create_grid
from apps.grids.services.networks import set_network
from apps.history.services.readings import store
from apps.tenants.models import Membership
from benchmarks import feeder
from gridgene.readings import Samples
from gridgene.warning import methods
from gridgene.warning.matcher import History
from gridgene.warning.settings import Settings, parse_budget

SETTINGS = Settings(budget_per_week=parse_budget("2/hour"))  # What hours of history can support.


def monitored_grids(count: int, history: Samples) -> list[Grid]:
    """Only the first holds the history."""
    actor = Membership.objects.get().actor
    network = feeder.CASE.network
    training = methods.train(History(history, network=network, meters=network.default_meters), SETTINGS)
    grids = []
    for number in range(count):
        grid = create_grid(
            actor=actor, name=f"Feeder {number}", settings={"budget_per_week": SETTINGS.budget_per_week}
        )
        set_network(grid, network)
        model, genes = storage.store_model(grid, training), storage.store_genes(grid, training.genes)
        versions.publish(versions.create_draft(model, genes, author=actor.name), actor=actor)
        grids.append(grid)
    store(grids[0], history.to_readings())
    return grids
