"""Choosing files, and saying how they are read."""

import hashlib
import re
from datetime import datetime
from typing import Any

from django import forms
from django.conf import settings

from apps.core.fields import FilesField, FilesInput, LocalTime
from apps.history.models import Import
from apps.history.serializers.readings import POWER_UNITS, VOLTAGE_UNITS
from apps.history.vocabularies import ROLES
from apps.tenants.models import time_zones
from gridgene.formats import limits
from gridgene.formats.options import Layout, Role

Kind = Import.Kind
COLUMNS_SHOWN = 200  # Four fields each, within Django's thousand to a form.
LAYOUTS: dict[str, str] = {
    Layout.LONG: "A row per meter and time",
    Layout.WIDE: "Columns for each meter",
    Layout.TAGS: "A row per tag and time",
    Layout.ONE_METER: "A file per meter",
}
_AUTOMATIC = "", "As the file shows"
_TIMES = "zone", "day_first", "repeated_hour"
_TABLE = "decimal", "encoding", "sheet"
_VALUES = "voltage_unit", "power_unit", "nominal_volts", "missing", "good_quality", "loads_positive"
_OPTIONS = {
    Kind.HISTORY: (*_TIMES, "layout", "meter", *_VALUES, *_TABLE),
    Kind.FAULTS: (*_TIMES, *_TABLE),
    Kind.ONBOARDING: ("zone", *_TABLE),
}
_COLUMN_PARTS = "role", "unit", "meter", "phase"


def _choice(label: str, *choices: tuple[str, str], **options: Any) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, choices=[_AUTOMATIC, *choices], required=False, **options)


class CodeList(forms.CharField):
    """Separated by semicolons, since a code may hold a comma."""

    def prepare_value(self, value: Any) -> str | None:
        return value if isinstance(value, str) or value is None else "; ".join(value)

    def clean(self, value: Any) -> list[str]:
        return list(filter(None, map(str.strip, super().clean(value).split(";"))))


class FilesForm(forms.Form):
    uploads = FilesField(
        label="Files",
        max_length=255,
        widget=FilesInput(
            {"data-most-bytes": limits.FILE_BYTES, "data-most-files": settings.DATA_UPLOAD_MAX_NUMBER_FILES}
        ),
    )


class OnboardingForm(FilesForm):
    zone = forms.ChoiceField(label="Time zone of new grids", choices=time_zones, initial="UTC")


class DatedNetworkForm(forms.Form):
    """For a grid that has a network already."""

    corrects = forms.TypedChoiceField(
        label="This network",
        choices=[("no", "is a change to the grid"), ("yes", "corrects the present model, for all its time")],
        coerce="yes".__eq__,
        widget=forms.RadioSelect,
    )
    valid_from = LocalTime(
        label="A change is in force from", required=False, help_text="Left empty, from now."
    )


class LaterNetworkForm(DatedNetworkForm, FilesForm):
    pass


class OptionsForm(DatedNetworkForm):
    """Built from an import's preview. Of the columns, only what the user changes becomes an option."""

    zone = forms.CharField(
        label="Time zone", required=False, max_length=64, help_text="Left empty, the grid's."
    )
    day_first = _choice("01/02/2025 is", ("yes", "1 February (day first)"), ("no", "January 2 (month first)"))
    repeated_hour = _choice("In the repeated hour", ("first", "Summer time"), ("second", "Winter time"))
    layout = _choice("Layout", *LAYOUTS.items())
    meter = forms.CharField(label="Meter, if the file has one", required=False, max_length=200)
    voltage_unit = _choice("Voltages with no unit", *((unit, unit) for unit in VOLTAGE_UNITS))
    power_unit = _choice("Powers with no unit", *((unit, unit) for unit in POWER_UNITS))
    nominal_volts = forms.FloatField(
        label="Volts that are 1 pu", required=False, min_value=1e-3, max_value=2e6
    )
    missing = CodeList(label="More markers of missing values", required=False, help_text="As in -9999; n.a.")
    good_quality = CodeList(label="Quality codes of good readings", required=False, help_text="As in 192; A.")
    loads_positive = forms.BooleanField(label="Consumption is positive in the file", required=False)
    decimal = _choice("Decimal mark", (".", "Point: 1.5"), (",", "Comma: 1,5"))
    encoding = forms.CharField(required=False, max_length=40, help_text="As in cp1250.")
    sheet = forms.CharField(required=False, max_length=100)

    def __init__(self, *, row: Import, grid_names: list[str], **options: Any) -> None:
        options["initial"] = _initial(row.options)
        super().__init__(**options)
        self.row, self.shown = row, row.preview or {}
        scripts = self.shown.get("scripts", ())
        self.fields["master"] = _choice("Master file", *zip(scripts, scripts, strict=True))
        self.names = self._option_names()
        self.fields = {name: self.fields[name] for name in self.names}
        self.columns = [(column, self._add_column(column)) for column in self._columns()]
        self.feeders = [
            (feeder, self._add(feeder["feeder"], "grid", feeder["grid"], forms.CharField(required=False)))
            for feeder in self.shown.get("feeders", ())
        ]
        for _, field in self.feeders:
            field.field.widget.attrs["list"] = "grid-names"
        self.grid_names = grid_names

    @property
    def asked(self) -> str:
        """The option that settles the preview's question, if one does."""
        field = (self.shown.get("question") or {}).get("field")
        return field if field in self.names else ""

    @property
    def question(self) -> str:
        """Without the API's name for the option, which means nothing on a page."""
        question = self.shown.get("question") or {}
        detail, field = question.get("detail", ""), question.get("field")
        if field in (*self.names, "columns", "feeders"):
            detail = re.sub(f"(^|, ){field}: ", lambda match: match[1] and ": ", detail, count=1)
        return str(detail)

    def prominent(self) -> list[forms.BoundField]:
        return [self[name] for name in self.names if name in (self.asked, "master", "corrects", "valid_from")]

    def others(self) -> list[forms.BoundField]:
        prominent = {field.name for field in self.prominent()}
        return [self[name] for name in self.names if name not in prominent]

    def has_options(self) -> bool:
        return any(field.name in self.row.options for field in self.others())

    def options(self) -> dict[str, Any]:
        values = self.cleaned_data
        columns = {column["name"]: column for column in self.row.options.get("columns", ())}
        for column, fields in self.columns:
            if any(field.name in self.changed_data for field in fields):
                parts = zip(_COLUMN_PARTS, fields, strict=False)
                columns[column["name"]] = {
                    "name": column["name"],
                    **{part: values[f.name] for part, f in parts},
                }
        feeders = self.row.options.get("feeders", {}) | {
            feeder["feeder"]: values[field.name]
            for feeder, field in self.feeders
            if field.name in self.changed_data
        }
        chosen = {name: values[name] for name in self.names}
        return plain_options(chosen | {"columns": list(columns.values()), "feeders": feeders})

    def _option_names(self) -> tuple[str, ...]:
        if self.row.kind != Kind.NETWORK:
            return _OPTIONS.get(Kind(self.row.kind), _TABLE)
        dated = ("corrects", "valid_from") if self.row.grid and self.row.grid.network_changes.exists() else ()
        return (*dated, *(("master",) if self.shown.get("scripts") else _TABLE))

    def _columns(self) -> list[dict[str, str]]:
        """Of too many to show, those that are ignored come first, as they are the likeliest to be wrong."""
        files = self.shown.get("files", ()) if self.row.kind in ROLES else ()
        columns = list({column["name"]: column for file in files for column in file["columns"]}.values())
        self.columns_hidden = max(0, len(columns) - COLUMNS_SHOWN)
        if self.columns_hidden:
            columns.sort(key=lambda column: column["role"] != Role.IGNORED)
        return columns[:COLUMNS_SHOWN]

    def _add_column(self, column: dict[str, str]) -> list[forms.BoundField]:
        roles = [(role, role.replace("_", " ")) for role in ROLES[self.row.kind]]
        fields: dict[str, forms.Field] = {"role": forms.ChoiceField(choices=roles)}
        if self.row.kind == Kind.HISTORY:
            fields |= {part: forms.CharField(required=False, max_length=200) for part in _COLUMN_PARTS[1:]}
        return [self._add(column["name"], part, column[part], field) for part, field in fields.items()]

    def _add(self, subject: str, part: str, initial: str, field: forms.Field) -> forms.BoundField:
        """Named after its subject, not its place, in case another tab has changed the preview since."""
        name = f"{part}-{hashlib.sha256(subject.encode()).hexdigest()[:12]}"
        field.initial, field.label = initial, f"{part.capitalize()} of {subject}"
        field.widget.attrs["aria-label"] = field.label
        self.fields[name] = field
        return self[name]


def plain_options(values: dict[str, Any]) -> dict[str, Any]:
    """A form's values as an import's options."""
    options = {name: value for name, value in values.items() if value}
    if "day_first" in options:
        options["day_first"] = options["day_first"] == "yes"
    if "valid_from" in options:
        options["valid_from"] = options["valid_from"].isoformat()
    return options


def _initial(options: dict[str, Any]) -> dict[str, Any]:
    return options | {
        "day_first": {True: "yes", False: "no", None: ""}[options.get("day_first")],
        "corrects": "yes" if options.get("corrects") else "no",
        "valid_from": datetime.fromisoformat(options["valid_from"]) if options.get("valid_from") else None,
    }
