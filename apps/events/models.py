"""What happened, in each utility's own order."""

from django.core.serializers.json import DjangoJSONEncoder
from django.db import models

from apps.core.scoping import UtilityOrGridScoped
from apps.tenants.models import Utility


class Event(UtilityOrGridScoped):
    kind = models.CharField(max_length=60)
    data = models.JSONField(encoder=DjangoJSONEncoder)
    created_at = models.DateTimeField(auto_now_add=True)
    number = models.PositiveBigIntegerField(null=True)  # given after the event has committed

    class Meta:
        constraints = [models.UniqueConstraint(fields=["utility", "number"], name="event_number_unique")]

    def __str__(self) -> str:
        return self.kind


class Counter(models.Model):
    """The last number given to a utility's events."""

    utility = models.OneToOneField(Utility, models.CASCADE, primary_key=True, related_name="+")
    last = models.PositiveBigIntegerField(default=0)

    def __str__(self) -> str:
        return str(self.last)
