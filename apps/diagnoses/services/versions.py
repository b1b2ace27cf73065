"""Which of a grid's diagnosis models serves an event, and keeping that so as the grid changes."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING
from uuid import UUID

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from apps.core import blobs
from apps.core.access import Actor
from apps.diagnoses.models import Diagnosis, DiagnosisModel, Finding, ModelData
from apps.diagnoses.services import queue
from apps.grids.models import Grid
from apps.grids.services.equipment import equipment, load_network
from apps.grids.services.grids import lock
from apps.tenants.services.audit import audit
from gridgene import archive
from gridgene.diagnosis.metering import recording_meters
from gridgene.formats.names import Names
from gridgene.network.model import Network
from gridgene.readings import Meter

if TYPE_CHECKING:
    from gridgene.diagnosis.model import Model


def heard_meters(grid: Grid) -> Iterator[str]:
    """The grid's meters that have sent an event. Nothing is fetched until one is asked for."""
    names = Names((meter.name for meter in equipment(grid).meters), "meter")
    yield from filter(None, map(names.find, grid.recorders.values_list("meter", flat=True)))


@dataclass(frozen=True)
class Configuration:
    """What a model is trained for."""

    network_id: UUID | None
    meters: tuple[Meter, ...]

    @classmethod
    def at(cls, grid: Grid, time: datetime, chosen_meters: list[str]) -> "Configuration":
        equipped = equipment(grid)
        chosen = set(chosen_meters)
        meters = tuple(meter for meter in equipped.meters if meter.name in chosen)
        return cls(
            equipped.network_id_at(time), meters or recording_meters(equipped.meters, heard_meters(grid))
        )

    @property
    def network(self) -> Network | None:
        return load_network(self.network_id) if self.network_id else None

    @property
    def can_simulate(self) -> bool:
        return bool(self.network and self.network.three_phase)

    @property
    def digest(self) -> str:
        places = sorted(
            (meter.name, meter.bus, meter.phase, *[meter.line] * bool(meter.line)) for meter in self.meters
        )
        return hashlib.sha256(repr((str(self.network_id), places)).encode()).hexdigest()


@dataclass(frozen=True)
class InUse:
    """The origin that was chosen last, and it and its variants by their configurations."""

    grid: Grid
    origin: DiagnosisModel | None
    models: dict[str, DiagnosisModel]

    @classmethod
    def of(cls, grid: Grid) -> "InUse":
        rows = grid.diagnosis_models.defer("report")
        origin = rows.filter(origin=None).order_by("chosen_at").last()
        family = rows.filter(Q(pk=origin.pk) | Q(origin=origin)) if origin else ()
        return cls(grid, origin, {row.configuration: row for row in family})

    def configuration_at(self, time: datetime) -> Configuration:
        return Configuration.at(self.grid, time, self.origin.chosen_meters if self.origin else [])

    def can_train_for(self, time: datetime) -> bool:
        """By itself: from the settings in use or, for a grid's first event, from its OpenDSS model."""
        return bool(self.origin) or self.configuration_at(time).can_simulate

    def model_at(self, time: datetime) -> DiagnosisModel | None:
        return self.models.get(self.configuration_at(time).digest)


@lru_cache(maxsize=16)
def load_model(model_id: UUID) -> "Model":
    from gridgene.diagnosis.model import Model

    data = blobs.read(ModelData.objects.filter(pk=model_id))
    if data is None:
        raise ModelData.DoesNotExist
    return archive.unpack(data, Model)


@transaction.atomic
def use(model: DiagnosisModel, *, actor: Actor) -> None:
    """Go back to a version, or to the one that it is a variant of. Diagnoses already made stay."""
    grid = lock(model.grid)
    DiagnosisModel.objects.filter(pk=model.origin_id or model.pk).update(chosen_at=timezone.now())
    audit(actor, "diagnosis_model.chosen", model, grid=grid.name)
    follow_change(grid)


def follow_change(grid: Grid) -> None:
    """After a change to the network, the meters or the models. The caller holds the grid's lock.

    An event is diagnosed anew if another network turns out to have been in force at its time, or if it had
    no good answer and the meters or the models are no longer those that it met.
    """
    in_use = InUse.of(grid)
    equipped = equipment(grid)

    def is_stale(event: Diagnosis) -> bool:
        if event.awaits_model:
            return in_use.can_train_for(event.raised_at)
        if event.network_id != equipped.network_id_at(event.raised_at):
            return True
        if event.finding not in (Finding.MISFIT, Finding.UNLOCATED, Finding.UNDIAGNOSED):
            return False
        model = in_use.model_at(event.raised_at)
        return model is None or model.pk != event.model_id

    events = queue.revisable(grid).only("raised_at", "awaits_model", "network", "model", "finding")
    stale = Q(pk__in=[event.pk for event in events if is_stale(event)]) | Q(awaits_model=True, obstacle="")
    queue.enqueue(grid, queue.of_grid(grid).filter(stale))
    if in_use.origin and not in_use.model_at(timezone.now()):
        queue.wake(grid, "retrain_diagnosis", urgent=False)
