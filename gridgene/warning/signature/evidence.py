"""The third stage: how strongly the residuals speak for each gene.

A change that grows exponentially keeps its shape through the predictor. Its matched filter is therefore one
fading sum along one direction, whose value z is standard normal in health and gives the likelihood e^(z²/2).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gridgene.compiling import finite_kernel, kernel
from gridgene.genes import Gene
from gridgene.network.model import Kind, Network
from gridgene.warning.signature.baseline import Baseline, unit
from gridgene.warning.signature.kernels import fade
from gridgene.warning.signature.odds import Odds
from gridgene.warning.signature.patterns import find_patterns
from gridgene.warning.signature.projection import Projection
from gridgene.warning.signature.residual import Residuals
from gridgene.warning.signature.spreads import Spreads

# Where health has heavy tails, they are harmless events, whose size owes nothing to the noise. There a fault
# of the usual size counts as no more spreads than this many times the tails' degrees of freedom.
SPREADS_PER_FREEDOM = 3
_LIGHTEST_TAILS = 200.0  # degrees of freedom


@dataclass
class EvidenceState:
    sums: np.ndarray  # (scales, patterns)
    energies: np.ndarray  # (scales, contacts) fading sums of the squared currents, less those of usual ones
    views: np.ndarray  # (scales, channels) fading sums


@dataclass(frozen=True, eq=False)
class Evidence:
    """A row per usable instant."""

    z: np.ndarray  # (rows, scales, patterns)
    views: np.ndarray  # (rows, scales, channels)


class Bank:
    """The matched filters of a gene table, under one configuration of the network."""

    def __init__(self, baseline: Baseline, genes: Sequence[Gene], network: Network | None) -> None:
        self._baseline = baseline
        self.patterns = patterns = find_patterns(baseline, genes, network)
        self.components = components = tuple(sorted({gene.component for gene in genes}))
        self.places = {component: place for place, component in enumerate(components)}
        contacts = {place: pattern.contact for place, pattern in enumerate(patterns) if pattern.contact}
        self._contacts = np.array(list(contacts), np.uint64)
        self._branches = np.array([contact.branch for contact in contacts.values()], np.uint64)
        self._per_usual_current = 1 / np.array(
            [contact.usual_current for contact in contacts.values()], complex
        )

        scales = len(baseline.decays)
        signatures = np.array([pattern.signature for pattern in patterns]).reshape(-1, len(baseline.channels))
        responses = (
            baseline.normal.dynamics.response(signatures, baseline.decays) / baseline.norms[:, None, None]
        )
        directions = unit(responses).astype(np.float32)
        self._directions = Projection(np.concatenate(directions).T)  # (channels, scales × patterns)
        healthy = Spreads.along(baseline.healthy_views, directions)
        self.variances = healthy.variances  # (scales, patterns) of z, in the history
        kinds = np.array([pattern.component.kind for pattern in patterns])
        freedoms = _tail_freedoms(healthy.kurtoses, kinds)
        usual_squares = (responses**2).sum(axis=2) * [pattern.is_sized for pattern in patterns]
        faults = np.array([pattern.faults for pattern in patterns])
        unmetered = ~signatures[:, : baseline.channels.drivers].any(axis=1)
        self.odds = Odds(
            np.tile(np.log(faults / (faults.sum() * scales)), (scales, 1)),
            freedoms,
            usual_squares / (SPREADS_PER_FREEDOM * freedoms) ** 2,
            unmetered | (kinds == Kind.LINE) | (kinds == Kind.BREAKER),
            np.array([self.places[pattern.component] for pattern in patterns], np.intp),
            len(components),
        )

    def start(self) -> EvidenceState:
        sizes = len(self.patterns), len(self._contacts), len(self._baseline.channels)
        return EvidenceState(*(np.zeros((len(self._baseline.decays), size)) for size in sizes))

    def steady_z(self, offsets: np.ndarray) -> np.ndarray:
        """(scales, patterns) where z settles under lasting `offsets` (channels,) of the residuals."""
        terms = self._directions.of(offsets[None].astype(np.float32))
        return terms.reshape(self.variances.shape) * self._baseline.steady_gains[:, None]

    def advance(self, residuals: Residuals, resets: np.ndarray, state: EvidenceState) -> Evidence:
        """`resets` (rows,) marks those before which the evidence is forgotten."""
        decays, norms, whitened = self._baseline.decays, self._baseline.norms, residuals.whitened
        terms = self._directions.of(whitened).reshape(len(whitened), *state.sums.shape)
        excess = np.zeros((len(whitened), 1, len(self._contacts)), np.float32)
        if residuals.currents is not None:
            _load(terms, residuals.currents, self._contacts, self._branches, self._per_usual_current, excess)
        z = fade(terms, decays, norms, resets, state.sums)
        variances = 1 + fade(excess, decays**2, norms**2, resets, state.energies)
        _rescale(z, self._contacts, np.sqrt(np.maximum(variances, 1e-6)))
        return Evidence(z, fade(whitened[:, None], decays, norms, resets, state.views))


@kernel
def _load(
    terms: np.ndarray,
    currents: np.ndarray,
    contacts: np.ndarray,
    branches: np.ndarray,
    per_usual_current: np.ndarray,
    excess: np.ndarray,
) -> None:
    """Weigh each contact's `terms` by its branch's loading, and put that squared, less 1, in `excess`."""
    for row in range(len(terms)):
        for place in range(len(contacts)):
            loading = np.float32((currents[row, branches[place]] * per_usual_current[place]).real)
            loading = np.float32(0) if np.isnan(loading) else loading
            excess[row, 0, place] = loading**2 - 1
            for scale in range(terms.shape[1]):
                terms[row, scale, contacts[place]] *= loading


@finite_kernel
def _rescale(z: np.ndarray, contacts: np.ndarray, spreads: np.ndarray) -> None:
    """Bring the contacts' `z` back to unit variance from the `spreads` that their loadings have given it."""
    for row in range(len(z)):
        for scale in range(z.shape[1]):
            for place in range(len(contacts)):
                z[row, scale, contacts[place]] /= spreads[row, scale, place]


def _tail_freedoms(kurtoses: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """(scales, patterns) those of Student's t with the kurtosis of each kind's healthy z."""
    freedoms = np.empty_like(kurtoses)
    for kind in np.unique(kinds):
        excess = kurtoses[:, kinds == kind].mean(axis=1, keepdims=True) - 3
        freedoms[:, kinds == kind] = 4 + 6 / excess.clip(6 / _LIGHTEST_TAILS)
    return freedoms
