"""The one rule of tenancy: a row is visible to whoever can see the row that it belongs to."""

import uuid
from typing import Any, ClassVar, Self

from django.db import models
from django.forms import BaseForm, ModelChoiceField

from apps.core.access import Actor


class Scoped(models.Model):
    """The base of every model that a page or an endpoint shows. Without `belongs_to`, `visible_to` raises."""

    belongs_to: ClassVar[str]  # the name of a foreign key to another scoped model

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)

    class Meta:
        abstract = True

    @classmethod
    def scope(cls, actor: Actor) -> models.Q:
        return cls.owner_is_visible(cls.belongs_to, actor)

    @classmethod
    def owner_is_visible(cls, field: str, actor: Actor) -> models.Q:
        if field == "utility":
            return models.Q(utility=actor.utility)
        owner: Any = cls._meta.get_field(field).related_model
        return models.Q(**{f"{field}__in": owner.visible_to(actor)})

    @classmethod
    def visible_to(cls, actor: Actor) -> models.QuerySet[Self]:
        return cls._default_manager.filter(cls.scope(actor))


class UtilityOrGridScoped(Scoped):
    """A row about one grid, or, with no grid, about the whole utility."""

    utility = models.ForeignKey("tenants.Utility", models.CASCADE, related_name="+")
    grid = models.ForeignKey("grids.Grid", models.CASCADE, null=True, blank=True, related_name="%(class)ss")

    class Meta:
        abstract = True

    @classmethod
    def scope(cls, actor: Actor) -> models.Q:
        scope = models.Q(utility=actor.utility)
        if actor.sees_every_grid:
            return scope
        return scope & (models.Q(grid=None) | cls.owner_is_visible("grid", actor))


def narrow(rows: models.QuerySet[Any], actor: Actor) -> models.QuerySet[Any]:
    """Those of `rows` that the actor may see. A model that is not scoped raises."""
    return rows.filter(rows.model.scope(actor))


def narrow_choices(form: BaseForm, actor: Actor) -> None:
    """Offer and accept, in each of a form's relation fields, only rows that the actor may see."""
    for field in form.fields.values():
        if isinstance(field, ModelChoiceField) and field.queryset is not None:
            field.queryset = narrow(field.queryset, actor)
