"""Training and loading, whichever method a grid uses."""

from importlib import import_module
from types import ModuleType

from gridgene import archive
from gridgene.errors import InputError
from gridgene.progress import Progress, part, silent
from gridgene.warning.matcher import History, Model, Training
from gridgene.warning.settings import Method, Settings

MIN_INSTANTS = 100  # The paper trained on 166.


def train(history: History, settings: Settings, progress: Progress = silent) -> Training:
    _check_readings(history)
    _check_faults(history, settings.method)
    training: Training = _module(settings.method).train(history, settings, progress)
    progress(1, "Trained")
    return training


def train_for_live(history: History, settings: Settings, progress: Progress = silent) -> Training:
    """The model also warns provisionally while smart meters are late. In a backtest they never are."""
    training = train(history, settings, part(progress, 0, 0.8))
    if settings.method == Method.SIGNATURE:
        training = _module(settings.method).with_standby(training, history, part(progress, 0.8, 1))
    return training


def load_model(method: Method | str, data: bytes) -> Model:
    """The model that `gridgene.archive.pack` stored."""
    model: Model = archive.unpack(data, _module(method).Model)
    return model


def _module(method: Method | str) -> ModuleType:
    return import_module(f"gridgene.warning.{Method(method)}")


def _check_readings(history: History) -> None:
    samples = history.included_samples
    if len(samples) < MIN_INSTANTS:
        raise InputError(
            f"too little history: training needs readings at {MIN_INSTANTS} instants, not {len(samples)}"
        )


def _check_faults(history: History, method: Method) -> None:
    meters = (*history.meters, *history.samples.catalogue.meters)
    can_model = history.network or any(meter.transformer for meter in meters)
    if history.learnable_faults or (method == Method.SIGNATURE and can_model):
        return
    reason = (
        "none of the logged faults names a component, lies within the history, and could have been foreseen"
        if history.faults
        else "the fault log has none in the training period"
    )
    remedy = (
        ""
        if method == Method.CLASSIC
        else "; add faults, or a network or the customers' transformers to model genes from"
    )
    raise InputError(f"no faults to learn from: {reason}{remedy}")
