"""The forms of diagnosis. Each one's values are its service's arguments."""

from typing import Any, cast

from django import forms

from apps.cases.forms import RemarkForm
from apps.core.fields import FilesField, LocalTime, NameList, Suggesting
from apps.diagnoses.models import Diagnosis, Recording
from apps.diagnoses.models.events import FAULT_TYPES
from apps.diagnoses.models.genes import REASON_LENGTH
from apps.diagnoses.models.training import MAX_PLACED, METHODS
from apps.diagnoses.services.files import choice_of
from apps.grids.models import NAME_LENGTH, Grid
from apps.grids.services.equipment import equipment
from gridgene import archive
from gridgene.diagnosis.channels import VoltageChoice
from gridgene.diagnosis.settings import Settings
from gridgene.errors import InputError

WIRINGS = {"A B C": "Phase to earth: A, B, C", "AB BC CA": "Between phases: AB, BC, CA"}
CURRENTS = ("current_a", "current_b", "current_c")
RESIDUALS = {"3V0": "Open delta, 3V0", "V0": "Zero sequence, V0"}


class EventsForm(forms.Form):
    grid = forms.ModelChoiceField(Grid.objects.all())
    files: Any = FilesField(
        help_text="COMTRADE records (.cfg with .dat, or .cff) or a phasor table, zipped or not. Records are "
        "sorted into events by their times."
    )
    meter = forms.CharField(
        required=False, max_length=NAME_LENGTH, help_text="Left empty, each record goes by its station name."
    )
    time = LocalTime(
        label="Time of the event",
        required=False,
        help_text="If one event's files give a wrong one, or none. An event with no time is dated now.",
    )


class RecordsForm(forms.Form):
    files: Any = FilesField(
        help_text="COMTRADE records, zipped or not. They join this event, whatever their clocks say."
    )
    meter = forms.CharField(
        required=False, max_length=NAME_LENGTH, help_text="Left empty, each record goes by its station name."
    )


class JoinForm(forms.Form):
    other = forms.ModelChoiceField(Diagnosis.objects.all())


class SiteGeneForm(forms.Form):
    is_active = forms.BooleanField(required=False)
    reason = forms.CharField(max_length=REASON_LENGTH)


class CluesForm(forms.Form):
    operated = NameList(
        label="Devices that operated",
        required=False,
        help_text="Blown fuses and tripped reclosers, or their lines, separated by commas.",
    )
    not_operated = NameList(label="Devices that did not", required=False)
    dark = NameList(
        label="Meters that went dark",
        required=False,
        widget=forms.Textarea({"rows": 3}),
        help_text="Smart meters, or buses.",
    )


class ReviewForm(RemarkForm):
    fault_type = forms.ChoiceField(choices=FAULT_TYPES)
    section = forms.CharField(required=False, max_length=NAME_LENGTH)

    def arguments(self) -> dict[str, Any]:
        """The section was filled in beforehand, and need not be emptied for "no fault"."""
        values = super().arguments()
        return values | ({"section": ""} if values["fault_type"] == "NONE" else {})


class RecordingForm(forms.Form):
    meter = forms.CharField(max_length=NAME_LENGTH)
    time = LocalTime(label="Time of the event", help_text="Records within 15 s are of one event.")
    wiring = forms.ChoiceField(label="The channels measure", choices=WIRINGS)
    first = forms.ChoiceField(label="A, or AB", required=False)
    second = forms.ChoiceField(label="B, or BC", required=False)
    third = forms.ChoiceField(label="C, or CA", required=False)
    residual = forms.ChoiceField(required=False, help_text="Only with voltages between phases.")
    residual_kind = forms.ChoiceField(label="The residual is", choices=RESIDUALS)
    current_a = forms.ChoiceField(label="Current A", required=False)
    current_b = forms.ChoiceField(label="Current B", required=False)
    current_c = forms.ChoiceField(
        label="Current C", required=False, help_text="Of this feeder, into its line."
    )
    remember = forms.BooleanField(
        label="Use this meter and these channels for this recorder's other records", required=False
    )

    def __init__(self, recording: Recording, **options: Any) -> None:
        super().__init__(**options)
        channels = [("", "None"), *((name, name) for name in recording.description["channels"])]
        for name in "first", "second", "third", "residual", *CURRENTS:
            cast(forms.ChoiceField, self.fields[name]).choices = channels
        self.fields["meter"].widget = Suggesting(meter.name for meter in equipment(recording.grid).meters)
        self.initial = {
            "meter": recording.meter,
            "time": recording.time,
            "remember": True,
            **_shown(recording),
        }

    def clean(self) -> dict[str, Any]:
        """What was not touched is not corrected."""
        if self.errors:
            return {}
        given, changed = self.cleaned_data, set(self.changed_data)
        values = {"meter": given["meter"], "remember": given["remember"]}
        if "time" in changed:
            values["time"] = given["time"]
        if changed - {"meter", "time", "remember"}:
            terminals = [*given["wiring"].split(), given["residual_kind"]]
            names = [given["first"], given["second"], given["third"], given["residual"]]
            chosen = {terminal: name for terminal, name in zip(terminals, names, strict=True) if name}
            currents = tuple(given[name] for name in CURRENTS)
            try:
                values["choice"] = VoltageChoice(
                    tuple(chosen.values()), tuple(chosen), currents * any(currents)
                )
            except InputError as error:
                raise forms.ValidationError(error.sentence) from error
        return values


def _shown(recording: Recording) -> dict[str, str]:
    """The channels that it is read by."""
    found = (archive.from_plain(one, VoltageChoice) for one in recording.description["voltage_sets"])
    choice = choice_of(recording) or next(found, None)
    wiring = "AB BC CA" if choice and choice.line_to_line else "A B C"
    names = dict(zip(choice.terminals, choice.channels, strict=True)) if choice else {}
    kind = "V0" if "V0" in names else "3V0"
    fields = zip(("first", "second", "third", "residual"), [*wiring.split(), kind], strict=True)
    sets = recording.description.get("current_sets", [])  # Of several, none is used until one is chosen.
    currents = (choice and choice.currents) or (sets[0] if len(sets) == 1 else ())
    return {"wiring": wiring, "residual_kind": kind, **dict(zip(CURRENTS, currents, strict=False))} | {
        name: names.get(terminal, "") for name, terminal in fields
    }


class TrainingForm(forms.Form):
    method = forms.ChoiceField(
        choices=METHODS,
        help_text="Fitted locates by a fit to the network model. Classic is the SVM method, and its report "
        "compares it with a BP network.",
    )
    meters = NameList(
        label="Meters that record events",
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text="Separated by commas. Left empty, all of the grid's or, if it has over 200, those that "
        "have sent an event or have a line.",
    )
    most_resistance_ohm = forms.FloatField(
        label="Highest fault resistance, Ω",
        initial=Settings.most_resistance_ohm,
        help_text="Of the faults simulated.",
    )
    training_events = forms.IntegerField(
        label="Events to simulate for training", initial=Settings.training_events
    )
    test_events = forms.IntegerField(label="Events to simulate for the report", initial=Settings.test_events)


class LabelledForm(forms.Form):
    files: Any = FilesField(
        label="Events", help_text="A phasor table, or a zip with a folder of COMTRADE records for each event."
    )
    labels = forms.FileField(
        help_text="A table of event, fault_type (NONE, AG … ABC) and section. A folder names its event."
    )


class PlacementForm(forms.Form):
    count = forms.IntegerField(label="Most meters to add", min_value=1, max_value=MAX_PLACED, initial=8)
    sites = NameList(
        label="Buses that could take one",
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text="Separated by commas. Left empty, any.",
    )
