"""The third stage: how strongly the residuals speak for each gene, and so for each component.

A change that grows exponentially keeps its shape through the predictor. Its matched filter is therefore one
fading sum along one direction, whose value z is standard normal in health and gives the likelihood e^(z²/2).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gridgene.network.model import Kind, Network
from gridgene.warning.matcher import Gene
from gridgene.warning.signature.baseline import Baseline, core_variances, unit
from gridgene.warning.signature.kernels import fade
from gridgene.warning.signature.patterns import find_patterns
from gridgene.warning.signature.residual import Residuals

# While its name is in doubt, evidence counts for as little as this share. So a warning waits for the name to
# settle, but not for long.
DOUBTFUL_SHARE = 0.25
# Where health has heavy tails, they are harmless events, whose size owes nothing to the noise. There a fault
# of the usual size counts as no more spreads than this many times the tails' degrees of freedom.
SPREADS_PER_FREEDOM = 3
_DECIMALS = 4  # of a score. Rounding errors, which vary with the size of a batch, stay far below.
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
    strengths: np.ndarray  # (rows,) log(1 + the odds of a fault against health)
    scores: np.ndarray  # (rows,) the same, less for doubt about the name
    shares: np.ndarray  # (rows, patterns) the posterior, given a fault
    posterior: np.ndarray  # (rows, components)


class Bank:
    """The matched filters of a gene table, under one configuration of the network."""

    def __init__(self, baseline: Baseline, genes: Sequence[Gene], network: Network | None) -> None:
        self._baseline = baseline
        self.patterns = patterns = find_patterns(baseline, genes, network)
        self.components = tuple(sorted({gene.component for gene in genes}))
        places = {component: place for place, component in enumerate(self.components)}
        self.owners = np.array([places[pattern.component] for pattern in patterns], np.intp)
        self._ownership = sparse.eye_array(len(places) or 1, format="csc")[:, self.owners].tocsr()
        contacts = {place: pattern.contact for place, pattern in enumerate(patterns) if pattern.contact}
        self._contacts = np.array(list(contacts), np.intp)
        self._branches = np.array([contact.branch for contact in contacts.values()], np.intp)
        self._usual_currents = np.array([contact.usual_current for contact in contacts.values()], complex)

        scales = len(baseline.decays)
        signatures = np.array([pattern.signature for pattern in patterns]).reshape(-1, len(baseline.channels))
        responses = np.array([baseline.responses(signatures, scale) for scale in range(scales)])
        directions = unit(responses).astype(np.float32)
        self._directions = np.concatenate(directions).T.astype(float)  # (channels, scales × patterns)
        healthy = (baseline.healthy_views.swapaxes(0, 1).astype(np.float32) @ directions.mT).swapaxes(0, 1)
        self.variances = core_variances(healthy)  # (scales, patterns) of z, in the history
        kinds = np.array([pattern.component.kind for pattern in patterns])
        unmetered = ~signatures[:, : baseline.channels.drivers].any(axis=1)
        self._lookalikes = np.flatnonzero(unmetered | (kinds == Kind.LINE) | (kinds == Kind.BREAKER))
        self._freedoms = _tail_freedoms(healthy, kinds)
        usual_squares = (responses**2).sum(axis=2) * [pattern.is_sized for pattern in patterns]
        self._least_variances = usual_squares / (SPREADS_PER_FREEDOM * self._freedoms) ** 2
        faults = np.array([pattern.faults for pattern in patterns])
        self._log_priors = np.log(faults / (faults.sum() * scales))

    def start(self) -> EvidenceState:
        sizes = len(self.patterns), len(self._contacts), len(self._baseline.channels)
        return EvidenceState(*(np.zeros((len(self._baseline.decays), size)) for size in sizes))

    def steady_z(self, offsets: np.ndarray) -> np.ndarray:
        """(scales, patterns) where z settles under lasting `offsets` (channels,) of the residuals."""
        decays = self._baseline.decays[:, None]
        return (offsets @ self._directions).reshape(len(decays), -1) * self._baseline.norms / (1 - decays)

    def advance(
        self, residuals: Residuals, resets: np.ndarray, variances: np.ndarray, state: EvidenceState
    ) -> Evidence:
        """`resets` (rows,) marks those before which the evidence is forgotten."""
        decays, norms, whitened = self._baseline.decays, self._baseline.norms, residuals.whitened
        terms = (whitened @ self._directions).reshape(len(whitened), len(decays), len(self.patterns))
        loadings = np.ones((len(whitened), 1, len(self._contacts)))
        if residuals.currents is not None:
            loadings[:, 0] = (residuals.currents[:, self._branches] / self._usual_currents).real
            loadings[np.isnan(loadings)] = 0
        terms[:, :, self._contacts] *= loadings
        z = fade(terms, decays, resets, state.sums) * norms
        excess = fade(loadings**2 - 1, decays**2, resets, state.energies)
        z[:, :, self._contacts] /= np.sqrt(np.maximum(1 + excess * norms**2, 1e-6))
        views = fade(whitened[:, None], decays, resets, state.views) * norms
        return Evidence(z, views, *self._weigh(z, variances))

    def _weigh(self, z: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, ...]:
        if not self.patterns:
            return np.zeros(len(z)), np.zeros(len(z)), np.zeros((len(z), 0)), np.zeros((len(z), 0))
        squares, freedoms = np.maximum(z, 0) ** 2, self._freedoms
        # Whether: loads jump more often than Gaussian noise would, so health is Student's t.
        widths = (freedoms - 2) * np.maximum(variances, self._least_variances)
        evidence, _ = _total((freedoms + 1) / 2 * np.log1p(squares / widths) + self._log_priors)
        # Which: faults between the meters differ only in detail, which uneven spreads would swamp.
        pooled = variances.copy()
        if len(self._lookalikes):
            pooled[:, self._lookalikes] = pooled[:, self._lookalikes].mean(axis=1, keepdims=True)
        _, shares = _total(squares / (2 * pooled) + self._log_priors)
        posterior = (self._ownership @ shares.T).T
        strengths = np.logaddexp(0, evidence)
        certainty = DOUBTFUL_SHARE + (1 - DOUBTFUL_SHARE) * posterior.max(axis=1) ** 2
        return strengths.round(_DECIMALS), (strengths * certainty).round(_DECIMALS), shares, posterior


def _total(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of (rows, scales, patterns): the log of each row's sum, and each pattern's share of it."""
    peaks = logs.max(axis=(1, 2))
    terms = np.exp(np.maximum(logs - peaks[:, None, None], -60)).sum(axis=1)  # Subnormal numbers are slow.
    totals = terms.sum(axis=1)
    return np.log(totals) + peaks, terms / totals[:, None]


def _tail_freedoms(healthy: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """(scales, patterns) those of Student's t with the kurtosis of each kind's healthy z."""
    squares = healthy**2
    kurtoses = (squares**2).mean(axis=0) / (squares.mean(axis=0) ** 2).clip(1e-30)
    freedoms = np.empty_like(kurtoses)
    for kind in set(kinds):
        excess = kurtoses[:, kinds == kind].mean(axis=1, keepdims=True) - 3
        freedoms[:, kinds == kind] = 4 + 6 / excess.clip(6 / _LIGHTEST_TAILS)
    return freedoms
