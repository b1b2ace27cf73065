"""Training diagnosis models: on request, and by itself for each configuration that events need."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from apps.core import blobs
from apps.core.access import Actor
from apps.diagnoses.models import DiagnosisModel, ModelData
from apps.diagnoses.serializers.training import DiagnosisModelSerializer
from apps.diagnoses.services import labelled, queue
from apps.diagnoses.services.versions import Configuration, InUse, follow_change
from apps.grids.models import Grid
from apps.grids.services.equipment import equipment
from apps.grids.services.grids import announce, lock
from apps.jobs import services as jobs
from apps.jobs.models import Job
from apps.jobs.runner import Run
from apps.tenants.services.audit import audit
from gridgene import archive
from gridgene.diagnosis.settings import Method, Settings
from gridgene.errors import InputError
from gridgene.formats.names import Names

if TYPE_CHECKING:
    from gridgene.diagnosis.model import Model


@transaction.atomic
def start_training(grid: Grid, *, actor: Actor, meters: Sequence[str] = (), **settings: Any) -> Job:
    """`meters` are those that record events, if not all do. `settings` are fields of the engine's."""
    chosen = Settings(**settings)
    chosen = replace(chosen, method=Method(chosen.method), compare=chosen.method == Method.CLASSIC)
    known = Names((meter.name for meter in equipment(lock(grid)).meters), "meter")
    values = {"settings": archive.to_plain(chosen), "meters": known.require_all(meters, "meters")}
    audit(actor, "diagnosis_model.requested", grid, **values)
    return jobs.request("train_diagnosis", actor=actor, grid_id=grid.pk, **values)


def run_training(run: Run) -> None:
    settings = run.job.arguments["settings"]
    chosen = run.job.arguments["meters"]
    configuration = Configuration.at(run.grid, timezone.now(), chosen)
    model = _train(run, configuration, settings)
    with run.finishing():
        row = store_model(
            run.grid, model, configuration, chosen_meters=chosen, created_by=run.job.requested_by
        )
        run.result = {
            "summary": f"Version {row.number} is in use",
            "diagnosis_model": str(row.pk),
            "url": row.get_absolute_url(),
        }


def run_retraining(run: Run) -> None:
    """One configuration a run: first those that events wait for, then the present one.

    It writes outside `Run.finishing`: others wake this job while they hold the grid's lock, so taking that
    lock while holding the job's would deadlock.
    """
    grid = run.grid
    in_use = InUse.of(run.grid)
    origin = in_use.origin
    waiting = queue.of_grid(grid).filter(awaits_model=True, obstacle="")
    times = dict(waiting.order_by("-raised_at").values_list("pk", "raised_at"))
    wanted = map(in_use.configuration_at, [*times.values(), *([timezone.now()] if origin else [])])
    configuration = next((one for one in wanted if one.digest not in in_use.models), None)
    if configuration is None:
        return
    try:
        model = _train(run, configuration, origin.settings if origin else {})
    except InputError as error:
        blocked = [pk for pk, time in times.items() if in_use.configuration_at(time) == configuration]
        if not blocked:
            raise
        with transaction.atomic():
            queue.enqueue(lock(grid), waiting.filter(pk__in=blocked), obstacle=error.cause)
    else:
        with transaction.atomic():
            if InUse.of(lock(grid)) == in_use:  # Otherwise someone trained or chose another meanwhile.
                chosen = origin.chosen_meters if origin else []
                store_model(grid, model, configuration, origin=origin, chosen_meters=chosen)
    run.again_at = timezone.now()


def _train(run: Run, configuration: Configuration, settings: dict[str, Any]) -> "Model":
    from gridgene.diagnosis.training import train

    run.progress(0, "Gathering labelled events")
    network = configuration.network
    events = labelled.training_events(run.grid, network)
    return train(network, configuration.meters, archive.from_plain(settings, Settings), events, run.progress)


def store_model(grid: Grid, model: "Model", configuration: Configuration, **values: Any) -> DiagnosisModel:
    grid = lock(grid)
    row = DiagnosisModel.objects.create(
        grid=grid,
        number=grid.diagnosis_models.aggregate(last=Max("number", default=0))["last"] + 1,
        chosen_at=None if values.get("origin") else timezone.now(),
        method=model.settings.method,
        settings=archive.to_plain(model.settings),
        meters=[meter.name for meter in model.meters],
        network_id=configuration.network_id,
        configuration=configuration.digest,
        report=archive.to_plain(model.report),
        **values,
    )
    blobs.insert(ModelData(model=row, data=archive.pack(model)))
    announce(grid, "diagnosis_model.trained", DiagnosisModelSerializer(row).data)
    follow_change(grid)
    return row
