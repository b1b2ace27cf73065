"""A grid's policy, the stretch of its history to draw, and what reliability is counted from."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from django import forms
from django.utils import timezone
from django.utils.dateparse import parse_datetime

from apps.grids.services.equipment import equipment
from apps.monitoring.models import POLICY_FIELDS, Policy
from apps.monitoring.services.reliability import FIRST_YEAR, LAST_YEAR, RANKINGS
from apps.monitoring.services.status import Status
from apps.tenants.models import time_zones

SPANS = {
    "hour": timedelta(hours=1),
    "day": timedelta(days=1),
    "week": timedelta(weeks=1),
    "month": timedelta(days=31),
    "year": timedelta(days=366),
}
READINGS_AT_FIRST = 1000  # of each meter
MAX_READINGS_AT_FIRST = 250_000  # of all meters, so that a large feeder's page opens as quickly


class PolicyForm(forms.ModelForm[Policy]):
    class Meta:
        model = Policy
        fields = POLICY_FIELDS


@dataclass(frozen=True)
class Stretch:
    start: datetime
    end: datetime
    span: str  # one of `SPANS`, or empty after a zoom
    meter: str | None

    @property
    def earlier(self) -> datetime:
        return self.start - (self.end - self.start)

    @property
    def later(self) -> datetime:
        return self.end + (self.end - self.start)

    @property
    def narrower(self) -> tuple[datetime, datetime]:
        return self.start + (self.end - self.start) / 4, self.end - (self.end - self.start) / 4

    @property
    def wider(self) -> tuple[datetime, datetime]:
        return self.start - (self.end - self.start) / 2, self.end + (self.end - self.start) / 2


class StretchForm(forms.Form):
    """The address comes from a zoom or a link, so whatever in it makes no sense is left out."""

    span = forms.ChoiceField(choices=[(name, name) for name in SPANS])
    meter = forms.CharField(strip=False)
    zone = forms.ChoiceField(choices=time_zones)  # of whoever zoomed, who may have shared the link
    date = forms.DateField()  # a day to show, in place of `start` and `end`
    start = forms.CharField()
    end = forms.CharField()

    def __init__(self, query: Any, status: Status) -> None:
        super().__init__(query)
        self.status = status
        self.full_clean()

    def stretch(self) -> Stretch:
        meter = self.cleaned_data.get("meter")
        names = equipment(self.status.grid).meter_names
        meter = meter if meter in names else None
        start = self._time("start")
        end = self._time("end")
        if (date := self.cleaned_data.get("date")) and date.year < 2200:
            start = datetime.combine(date, datetime.min.time(), timezone.get_current_timezone())
            end = start + SPANS["day"]
        if start and end and 1900 <= start.year <= end.year < 2200 and start < end:
            return Stretch(start, end, "", meter)
        live = self.status.live
        each = min(READINGS_AT_FIRST, MAX_READINGS_AT_FIRST // max(len(names), 1))
        suited = each * live.sampling.interval if live else SPANS["week"]
        span = self.cleaned_data.get("span") or min(SPANS, key=lambda name: abs(SPANS[name] - suited))
        newest = self.status.newest_at or self.status.now
        return Stretch(newest - SPANS[span], newest + SPANS[span] / 100, span, meter)

    def _time(self, name: str) -> datetime | None:
        zone = self.cleaned_data.get("zone")
        try:
            time = parse_datetime(self.cleaned_data.get(name, ""))
        except ValueError:
            return None
        local = ZoneInfo(zone) if zone else timezone.get_current_timezone()
        return time and time.replace(tzinfo=time.tzinfo or local)


class ReliabilityForm(forms.Form):
    year = forms.IntegerField(min_value=FIRST_YEAR, max_value=LAST_YEAR, required=False)
    without_planned = forms.BooleanField(required=False)
    ranking = forms.ChoiceField(choices=RANKINGS.items(), required=False)

    def chosen(self) -> dict[str, Any]:
        """What the address asks for, less what makes no sense."""
        self.full_clean()
        return {name: value for name, value in self.cleaned_data.items() if value}


class CustomersForm(forms.Form):
    file = forms.FileField(
        help_text="CSV or Excel, with the columns “feeder” and “customers served”. Feeders that it does not "
        "list keep their numbers."
    )
