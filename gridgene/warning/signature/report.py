"""What training tells its user: the facts, and what the history cannot support."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from gridgene.genes import Gene, Origin
from gridgene.warning.matcher import Fact, History
from gridgene.warning.signature.budget import NEEDED_WARNINGS
from gridgene.warning.signature.channels import LEAST_PRESENCE
from gridgene.warning.signature.confidence import FEWEST_OUTCOMES
from gridgene.warning.signature.model import Model

_NAMED_METERS = 5
_UNITS = (("week", 604_800), ("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1))


def facts(
    model: Model, genes: Sequence[Gene], history: History, right: np.ndarray, horizon_measured: bool
) -> tuple[Fact, ...]:
    baseline, budget, physics = model.baseline, model.budget, model.baseline.physics
    observed = sum(gene.origin is Origin.OBSERVED for gene in genes)
    source = "measured" if horizon_measured else "as set" if model.basis.settings.horizon else "assumed"
    found = [
        Fact("Faults that became genes", f"{observed} of {len(history.faults)}"),
        Fact("Modelled genes", str(len(genes) - observed)),
        Fact(
            "Horizon", f"{baseline.horizon} samples, {_spoken(baseline.horizon * budget.interval)} ({source})"
        ),
    ]
    if model.peaks:
        found.append(Fact("Healthy history", _spoken(model.peaks.samples * budget.interval)))
        found.append(Fact("Threshold", f"{model.peaks.threshold(budget):.1f}"))
    if physics and physics.misfit is not None:
        found.append(Fact("Variation that the network model explains", f"{1 - physics.misfit:.1%}"))
    if len(right):
        found.append(Fact("First names right in cross-validation", f"{right.sum()} of {len(right)} warnings"))
    return tuple(found)


def cautions(model: Model, genes: Sequence[Gene], history: History) -> tuple[str, ...]:
    found = [_on_history(model), _on_network(model, genes), _on_meters(model)]
    if model.confidence is None:
        found.append(
            f"Warnings show no confidence until at least {FEWEST_OUTCOMES} logged faults with a precursor "
            "are there to check it against."
        )
    return tuple(caution for caution in found if caution)


def _on_history(model: Model) -> str:
    budget = model.budget
    healthy, needed = model.peaks.samples if model.peaks else 0, NEEDED_WARNINGS * budget.samples_per_warning
    if healthy >= needed:
        return ""
    return (
        f"The healthy history is too short for a budget of {budget.per_week:g} a week: it has "
        f"{_spoken(healthy * budget.interval)}, and {_spoken(needed * budget.interval)} are needed. "
        "Until live readings make that up, the threshold is extrapolated and may miss the budget."
    )


def _on_network(model: Model, genes: Sequence[Gene]) -> str:
    physics = model.baseline.physics
    if physics is None:
        return (
            f"Without a network model, only the {len({gene.component for gene in genes})} components that "
            "have failed with a precursor can be named. A network adds genes for all the others."
        )
    if physics.misfit is None:
        return (
            "Not every load and generator has its P and Q metered, so the network model could not be checked "
            "against the history, and faults are harder to see and to place than with full metering."
        )
    if physics.is_refuted:
        return (
            f"The network model does not explain the healthy history (only {1 - physics.misfit:.0%} of its "
            "variation), so lines and breakers have no modelled genes. Check the impedances and their base, "
            "the switch states, and the bus and units of each meter."
        )
    return ""


def _on_meters(model: Model) -> str:
    channels = model.baseline.channels
    used = set(channels.meter_index.tolist())
    unused = [meter for place, meter in enumerate(channels.meters) if place not in used]
    if not unused:
        return ""
    more = f" and {len(unused) - _NAMED_METERS} more" if len(unused) > _NAMED_METERS else ""
    return (
        f"These meters are not used, since they never vary or report under {LEAST_PRESENCE:.0%} of the time: "
        f"{', '.join(unused[:_NAMED_METERS])}{more}."
    )


def _spoken(duration: timedelta) -> str:
    """In the largest unit of which it holds at least two."""
    seconds = duration.total_seconds()
    name, size = next((unit for unit in _UNITS if seconds >= 2 * unit[1]), _UNITS[-1])
    return f"{round(seconds / size, 1):g} {name}s"
