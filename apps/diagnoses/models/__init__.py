"""What diagnosis learns, and the events that it judges."""

from apps.diagnoses.models.events import Channels, Diagnosis, Finding, RecordFiles, Recording, Station
from apps.diagnoses.models.training import DiagnosisModel, LabelledFile, LabelledSet, ModelData, Placement

__all__ = [
    "Channels", "Diagnosis", "DiagnosisModel", "Finding", "LabelledFile", "LabelledSet", "ModelData",
    "Placement", "RecordFiles", "Recording", "Station",
]  # fmt: skip
