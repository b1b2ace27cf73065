"""The jobs of gene tables, the events that they follow, and the readings that they need kept."""

from datetime import datetime

from apps.events import services as events
from apps.events.models import Event
from apps.genes.models import Gene, Study, Version
from apps.genes.services import learning, records, studies, training
from apps.grids.models import Grid
from apps.history.models import Fault
from apps.history.services.holds import holder
from apps.jobs import services as jobs
from apps.jobs.kinds import Queue, job
from apps.jobs.runner import Run


@job("train", "Training", Queue.HEAVY)
def train(run: Run) -> None:
    training.run_training(run)


@job("learn", "Learning from faults and verdicts", Queue.QUICK)
def learn(run: Run) -> None:
    learning.run_learning(run)


for kind in Study.Kind:
    job(kind.value, str(kind.label), Queue.HEAVY)(studies.run_study)


@events.on("fault.logged", "fault.corrected", "fault.removed", "faults.changed", "gene_table.published")
def learn_soon(event: Event) -> None:
    jobs.wake("learn", utility_id=event.utility_id, grid_id=event.grid_id)


@events.on("warning.raised", "warning.revised", "warning.cleared")
def keep_the_record(event: Event) -> None:
    records.note_warning(event)
    # Matching may lag behind the log, so a warning can follow the entry of the fault that it foretold.
    later = Fault.objects.filter(grid=event.grid_id, time__gt=event.data["raised_at"])
    if event.kind != "warning.cleared" and later.exists():
        learn_soon(event)


@events.on("case.verdict")
def keep_the_verdict(event: Event) -> None:
    if event.data["kind"] == "warning":
        records.note_warning(event)
        learn_soon(event)


@holder
def faults_of_genes(grid: Grid) -> list[tuple[datetime, datetime]]:
    """Retraining encodes these again."""
    links = Version.genes.through.objects.filter(version__grid=grid, version__discarded_at=None)
    genes = Gene.objects.filter(pk__in=links.values("gene")).values_list("fault_times", flat=True)
    times = {time for fault_times in genes.iterator() for time in fault_times}
    return [(time, time) for time in map(datetime.fromisoformat, sorted(times))]
