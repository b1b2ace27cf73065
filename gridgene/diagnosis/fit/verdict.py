"""From one event to a verdict: whether it is a fault, whether on this feeder, of which type, and where."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri, logsumexp

from gridgene.diagnosis.examples import Examples
from gridgene.diagnosis.fit import magnitudes
from gridgene.diagnosis.fit.direction import Flows, judge_flows
from gridgene.diagnosis.fit.location import Location
from gridgene.diagnosis.fit.locator import Evidence, Fit, Locator
from gridgene.diagnosis.fit.takagi import takagi_km
from gridgene.diagnosis.recordings.overcurrent import type_by_currents
from gridgene.diagnosis.results import Verdict
from gridgene.errors import InputError
from gridgene.formats.names import quoted
from gridgene.phasors import BALANCED, FaultType
from gridgene.simulation.faults import TYPES
from gridgene.simulation.probes import ABSENT

_MISFIT_CHANCE = 1e-6  # that a fault which the model does describe has a χ² above the limit
_MAX_TYPES_FITTED = 3
# A deep sag at every meter is upstream unless a section explains it better, by this much χ². A shallow one
# is seldom more than a step in the supply, so there it is the upstream fault that must be the better.
_DEEP_PU, _DEEP_MARGIN, _SHALLOW_MARGIN = 0.05, 2.0, -25.0
_CLEAR_MARGIN = 15.0  # The upstream sag has five more unknowns, which seldom gain this much by chance.
_THREE_PHASE_OHM_SHARE = 0.1  # Of the highest resistance. No tree or soil loads three phases evenly.
_CLEAR_EARTH_SHARE = 0.15  # Below this share of residual current, the fit says whether earth is involved.
_DIP_PU = 0.1  # the standard threshold of a voltage dip
_MISFIT_NOTE = "Check the switch states, the short-circuit level, and each meter's bus, line and phases."
_BARE_NOTE = (
    "Only the size of the fault current is known, so a nearer fault through more resistance fits too."
)


@dataclass(frozen=True, eq=False)
class Finding:
    verdict: Verdict
    fault_type: FaultType = FaultType.NONE
    location: Location | None = None
    resistance_ohm: float | None = None
    misfit: float | None = None  # χ² per measurement
    takagi_km: float | None = None
    notes: tuple[str, ...] = ()


def judge(locator: Locator, example: Examples, kinds: list[int] | None, support: np.ndarray) -> Finding:
    """Currents decide where they can, and voltages where they cannot.

    Args:
        example: One event.
        kinds: The types that its voltages suggest, the likeliest first: none for no fault, and None if they
            cannot say.
        support: (sections,) the likelihood of the clues.
    """
    flows = judge_flows(locator, example)
    found = _judge(locator, flows, kinds, support)
    unplaced = np.isfinite(example.currents[0, :, 1]).any(axis=1) & (locator.feeder.probes.line == ABSENT)
    names = ", ".join(quoted(locator.feeder.meters[at].name) for at in np.flatnonzero(unplaced)[:5])
    notes = [f"The currents of {names} are not used: give each meter its line."] * bool(names)
    return replace(found, notes=(*found.notes, *flows.notes, *notes))


def _judge(locator: Locator, flows: Flows, kinds: list[int] | None, support: np.ndarray) -> Finding:
    example = flows.example
    bare = magnitudes.bare_currents(locator, example)
    if flows.forward.any():
        return _by_currents(locator, flows, bare, support)
    is_head = flows.measured & locator.routes.behind.all(axis=1)
    if is_head.any() and not _is_neutral_shift(sags := example.ratios[0, is_head.argmax()] - 1):
        if kinds or np.nanmin(abs(sags + 1)) < 1 - _DIP_PU:
            kind = TYPES[kinds[0]] if kinds else type_by_currents(sags * BALANCED)
            return Finding(Verdict.UPSTREAM, kind)
        return Finding(Verdict.NO_FAULT)
    over_load = np.nan_to_num(abs(bare)).max(axis=1) / (flows.rated_amps + 1)
    if over_load.max() > 1:
        kind = _bare_type(bare[over_load.argmax()], example.currents[0, over_load.argmax(), 0])
        if not kinds or np.isfinite(example.ratios).sum() < 2:
            return _by_magnitudes(locator, flows, bare, kind, support)
    if kinds is None:
        raise InputError("no current above the feeder's load, and no voltage, says whether this was a fault")
    return _by_voltages(locator, flows, bare, kinds, support) if kinds else Finding(Verdict.NO_FAULT)


def _is_neutral_shift(sags: np.ndarray) -> bool:
    """An earth fault on an isolated network draws too little current to show its direction."""
    changes = sags * BALANCED
    return bool(abs(changes.mean()) > max(_DIP_PU, 3 * abs(changes - changes.mean()).max()))


def _bare_type(changes: np.ndarray, before: np.ndarray) -> FaultType:
    """With no angles, two phases are taken not to have touched earth."""
    if np.isfinite(before).any():
        return type_by_currents(changes * BALANCED)
    return FaultType.of(type_by_currents(changes).phases, grounded=False)


def _by_currents(locator: Locator, flows: Flows, bare: np.ndarray, support: np.ndarray) -> Finding:
    """A current that switched load could draw too is a fault only if one explains it."""
    (carriers,) = np.nonzero(flows.forward)
    by_reach = carriers[np.argsort(locator.routes.behind[carriers].sum(axis=1))]
    nearest = by_reach[0]
    first = by_reach[-1]
    kind = type_by_currents(flows.fault_amps[nearest])
    is_certain = abs(flows.fault_amps[first]).max() > flows.rated_amps.max()
    if not locator.permits(TYPES.index(kind)):
        return _no_such_phases(kind) if is_certain else Finding(Verdict.NO_FAULT)
    evidence = locator.observe(flows.example)
    kinds = [TYPES.index(kind)]
    amps = flows.fault_amps[nearest]
    if len(kind.phases) == 2 and abs(amps.sum()) < _CLEAR_EARTH_SHARE * abs(amps).max():
        kinds = [TYPES.index(FaultType.of(kind.phases, grounded)) for grounded in (False, True)]
    index, fit = _best_fit(locator, evidence, kinds, support, flows, bare, tries_again=is_certain)
    kind = TYPES[index]
    misfit = fit.misfit / evidence.observation.size
    fits = fit.misfit <= _limit(evidence)
    max_ohm = locator.max_ohm * (_THREE_PHASE_OHM_SHARE if kind is FaultType.ABC else 1)
    if not is_certain and not (fits and fit.resistance_ohm <= max_ohm):
        return Finding(Verdict.NO_FAULT)
    if not fits:
        return Finding(Verdict.MISFIT, kind, misfit=misfit, notes=(_MISFIT_NOTE,))
    supply = evidence.supply
    is_trusted = not flows.example.distortion.any()  # A saturated CT makes the source look weaker.
    notes = (supply.note,) if supply and is_trusted and not supply.is_as_modelled else ()
    takagi = takagi_km(locator, flows.example, first, kind, fit.location.sections[0])
    return Finding(Verdict.LOCATED, kind, fit.location, fit.resistance_ohm, misfit, takagi, notes)


def _by_magnitudes(
    locator: Locator, flows: Flows, bare: np.ndarray, kind: FaultType, support: np.ndarray
) -> Finding:
    index = TYPES.index(kind)
    if not locator.permits(index):
        return _no_such_phases(kind)
    (sections,) = np.nonzero(locator.feeder.sections.permits[:, index])
    likelihood = magnitudes.log_likelihood(locator, bare, index, flows.rated_amps)[sections]
    location = Location.of(sections, likelihood, (locator.routes.prior[:, index] * support)[sections])
    return Finding(Verdict.LOCATED, kind, location, notes=(_BARE_NOTE,))


def _by_voltages(
    locator: Locator, flows: Flows, bare: np.ndarray, kinds: list[int], support: np.ndarray
) -> Finding:
    evidence = locator.observe(flows.example)
    size = evidence.observation.size
    likeliest = TYPES[kinds[0]]
    if size < 4:
        return Finding(
            Verdict.UNLOCATED, likeliest, notes=("One phase of one meter is too little to locate a fault.",)
        )
    if not (permitted := [kind for kind in kinds[:_MAX_TYPES_FITTED] if locator.permits(kind)]):
        return _no_such_phases(likeliest)
    kind, fit = _best_fit(locator, evidence, permitted, support, flows, bare, tries_again=True)
    was_carried = (np.nan_to_num(abs(bare)).max(axis=1) > flows.rated_amps + 1).any()
    if _may_be_upstream(fit, flows.example) and fit.upstream_misfit <= _limit(evidence) and not was_carried:
        misfit = fit.upstream_misfit / size
        if fit.misfit > fit.upstream_misfit + _CLEAR_MARGIN or locator.is_at_head(fit.location):
            return Finding(Verdict.UPSTREAM, likeliest, misfit=misfit)
        sections = fit.location.sections[fit.location.candidates(locator.routes)[:10]]
        names = ", ".join(locator.routes.names[section] for section in sections)
        note = f"These meters cannot tell a sag from upstream from a fault on {names}."
        return Finding(Verdict.UNLOCATED, likeliest, misfit=misfit, notes=(note,))
    if fit.misfit > _limit(evidence):
        return Finding(Verdict.MISFIT, likeliest, misfit=fit.misfit / size, notes=(_MISFIT_NOTE,))
    return Finding(Verdict.LOCATED, TYPES[kind], fit.location, fit.resistance_ohm, fit.misfit / size)


def _best_fit(
    locator: Locator,
    evidence: Evidence,
    kinds: list[int],
    support: np.ndarray,
    flows: Flows,
    bare: np.ndarray,
    *,
    tries_again: bool,
) -> tuple[int, Fit]:
    """With `tries_again`, an event that nothing fits is fitted once more with every meter's angle free."""
    if np.isfinite(bare).any():
        by_section = logsumexp(magnitudes.log_likelihood(locator, bare, kinds[0], flows.rated_amps), axis=1)
        support = support * np.exp(by_section - by_section.max()).clip(1e-6)
    fits = {kind: locator.locate(evidence, kind, support) for kind in kinds}
    kind, fit = min(fits.items(), key=lambda entry: entry[1].cost)
    if tries_again and min(fit.misfit, fit.upstream_misfit) > _limit(evidence):
        fit = locator.locate(locator.without_clocks(evidence, kind, support), kind, support)
    return kind, fit


def _limit(evidence: Evidence) -> float:
    return float(chdtri(evidence.observation.size, _MISFIT_CHANCE))


def _no_such_phases(kind: FaultType) -> Finding:
    return Finding(Verdict.MISFIT, kind, notes=("No section has the faulted phases.",))


def _may_be_upstream(fit: Fit, example: Examples) -> bool:
    deep = np.nanmax(abs(abs(example.ratios) - 1)) > _DEEP_PU
    return fit.upstream_misfit < fit.misfit + (_DEEP_MARGIN if deep else _SHALLOW_MARGIN)
