"""What training tells its user: the facts, and what the history cannot support."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from gridgene.faults import Defect
from gridgene.genes import Gene, Origin
from gridgene.warning.matcher import Correction, Fact, History
from gridgene.warning.scoring import WEEK
from gridgene.warning.signature.channels import MIN_PRESENCE
from gridgene.warning.signature.model import Model
from gridgene.warning.signature.threshold import NEEDED_WARNINGS

_NAMED = 5
_UNITS = (("week", 604_800), ("day", 86_400), ("hour", 3_600), ("minute", 60), ("second", 1))


def facts(
    model: Model,
    genes: Sequence[Gene],
    history: History,
    misfit: float | None,
    corrections: Sequence[Correction],
) -> tuple[Fact, ...]:
    budget = model.state.inquiry.budget
    observed = sum(gene.origin is Origin.OBSERVED for gene in genes)
    raised = ", ".join(f"{family} ×{factor:.2f}" for family, factor in sorted(budget.factors.items()))
    found = [
        Fact("Faults that became genes", f"{observed} of {len(history.faults)}"),
        Fact("Modelled genes", str(len(genes) - observed)),
        Fact("Channels used", f"{len(model.setup.channels):,}"),
        Fact("Healthy history", _spoken(budget.weeks * WEEK)),
        Fact("Thresholds raised to keep to the budget", raised or "none"),
    ]
    if model.setup.channels.by_transformer:
        found.append(Fact("Meters under the wrong transformer or phase", str(len(corrections))))
    if misfit is not None:
        found.append(Fact("Variation that the network model explains", f"{1 - misfit:.1%}"))
    return tuple(found)


def cautions(
    model: Model, genes: Sequence[Gene], misfit: float | None, problem: str, corrections: Sequence[Correction]
) -> tuple[str, ...]:
    """`problem` says why a network model that was given is not used."""
    return (*_on_history(model), *_on_network(model, genes, misfit, problem), *_on_meters(model, corrections))


def _on_history(model: Model) -> Iterator[str]:
    budget = model.state.inquiry.budget
    needed = NEEDED_WARNINGS / budget.per_week
    if budget.weeks < needed:
        yield (
            f"The healthy history is too short for a budget of {budget.per_week:g} a week: it has "
            f"{_spoken(budget.weeks * WEEK)}, and {_spoken(needed * WEEK)} are needed. Until live "
            "readings make that up, the thresholds may miss the budget."
        )


def _on_network(model: Model, genes: Sequence[Gene], misfit: float | None, problem: str) -> Iterator[str]:
    setup = model.setup
    physics = setup.configuration(setup.last_network).physics
    if problem:
        yield f"The network model is not used, because {problem}."
    if physics is None:
        named = (
            "service transformers, services and components that have failed with a precursor"
            if setup.channels.by_transformer
            else f"the {len({gene.component for gene in genes})} components that have failed with a precursor"
        )
        yield f"Without a network model, only {named} can be named. A network adds genes for all the others."
        return
    if misfit is not None and not setup.trusts_lines:
        yield (
            f"The network model does not explain the healthy history (only {1 - misfit:.0%} of its "
            "variation), so lines and breakers have no modelled genes. Check the impedances and their base, "
            "the switch states, and the bus and units of each meter."
        )
    elif physics.sensitivity.unmetered_share > 0:
        yield (
            "Not every load is metered, so the network model could not be checked against the history, and "
            "defects of lines are harder to see and to place than with full metering."
        )
    watched = {gene.component.name for gene in genes if gene.defect is Defect.STUCK_REGULATOR}
    if unwatched := [one.name for one in physics.model.circuit.regulators if one.name not in watched]:
        yield (
            f"These regulators are not watched: {_listed(unwatched)}. That takes a voltage meter on each "
            "side, some days of readings, and a control that is set as the model says."
        )
    placed = set(setup.channels.meter_index[physics.model.is_placed].tolist())
    if unplaced := [
        setup.channels.meters[one].name for one in sorted(set(setup.channels.meter_index.tolist()) - placed)
    ]:
        yield f"These meters have no place in the network model: {_listed(unplaced)}."


def _on_meters(model: Model, corrections: Sequence[Correction]) -> Iterator[str]:
    channels = model.setup.channels
    used = set(channels.meter_index.tolist())
    if unused := [meter.name for index, meter in enumerate(channels.meters) if index not in used]:
        yield (
            f"These meters are not used, since they never vary or report under {MIN_PRESENCE:.0%} of the "
            f"time: {_listed(unused)}."
        )
    if corrections:
        moves = [f"{one.meter} (on {one.transformer}, phase {one.phase or 'ABC'})" for one in corrections]
        yield f"The readings belie the meter table, and the model goes by them, for: {_listed(moves)}."


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")


def _spoken(duration: timedelta) -> str:
    """In the largest unit of which it holds at least two."""
    seconds = duration.total_seconds()
    name, size = next((unit for unit in _UNITS if seconds >= 2 * unit[1]), _UNITS[-1])
    return f"{round(seconds / size, 1):g} {name}s"
