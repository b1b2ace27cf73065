"""The third stage: how strongly the residuals speak for each gene, and so for each component.

A change that grows exponentially keeps its shape through the predictor. Its matched filter is therefore one
fading sum along one direction, whose value z is standard normal in health and gives the likelihood e^(z²/2).
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gridgene.errors import InputError
from gridgene.network.model import Component, Kind, Network
from gridgene.warning.matcher import Gene, Origin
from gridgene.warning.signature.baseline import Baseline, core_variances, unit
from gridgene.warning.signature.kernels import fade
from gridgene.warning.signature.modelled import Contact
from gridgene.warning.signature.observed import find_families
from gridgene.warning.signature.residual import Residuals

UNLOGGED_FAULTS = 20  # The prior spreads this many over all components, a quarter to each kind.
# While its name is in doubt, evidence counts for as little as this share. So a warning waits for the name to
# settle, but not for long.
DOUBTFUL_SHARE = 0.6
_LIGHTEST_TAILS = 200.0  # degrees of freedom


@dataclass(frozen=True, eq=False)
class Pattern:
    """One way for a component to fail: a modelled gene, or the consensus of a family of observed ones."""

    component: Component
    gene_key: str
    signature: np.ndarray
    faults: int = 0
    contact: Contact | None = None


@dataclass
class EvidenceState:
    sums: np.ndarray  # (scales, patterns)
    energies: np.ndarray  # (scales, contacts) fading sums of the squared currents, less those of usual ones
    views: np.ndarray  # (scales, channels) fading sums

    def clear(self) -> None:
        for sums in (self.sums, self.energies, self.views):
            sums[:] = 0


@dataclass(frozen=True, eq=False)
class Evidence:
    """A row per usable instant."""

    z: np.ndarray  # (rows, scales, patterns)
    views: np.ndarray  # (rows, scales, channels)
    scores: np.ndarray  # (rows,) log(1 + the odds of a fault against health), less for doubt
    shares: np.ndarray  # (rows, patterns) the posterior, given a fault
    posterior: np.ndarray  # (rows, components)


class Bank:
    """The matched filters of a gene table, under one configuration of the network."""

    def __init__(self, baseline: Baseline, genes: Sequence[Gene], network: Network | None) -> None:
        self._baseline = baseline
        self.patterns = _patterns(baseline, genes, network)
        self.components = tuple(sorted({gene.component for gene in genes}))
        places = {component: place for place, component in enumerate(self.components)}
        self.owners = np.array([places[pattern.component] for pattern in self.patterns], np.intp)
        self._ownership = np.eye(len(places), dtype=np.float32)[self.owners]
        signatures = np.array([pattern.signature for pattern in self.patterns]).reshape(
            -1, len(baseline.channels)
        )
        directions = [unit(baseline.responses(signatures, scale)) for scale in range(len(baseline.decays))]
        self._directions = np.ascontiguousarray(np.vstack(directions).T)  # (channels, scales × patterns)
        contacts = {place: pattern.contact for place, pattern in enumerate(self.patterns) if pattern.contact}
        self._contacts = np.array(list(contacts), np.intp)
        self._branches = np.array([contact.branch for contact in contacts.values()], np.intp)
        self._usual_currents = np.array([contact.usual_current for contact in contacts.values()], complex)
        views = baseline.healthy_views.astype(np.float32)
        healthy = np.stack(
            [views[:, scale] @ along.T.astype(np.float32) for scale, along in enumerate(directions)], 1
        )
        self.variances = core_variances(healthy)  # (scales, patterns) of z, in the history
        self._kinds = np.array([pattern.component.kind for pattern in self.patterns])
        self._lines = np.flatnonzero(self._kinds == Kind.LINE)
        self._freedoms = _tail_freedoms(healthy, self._kinds).astype(np.float32)
        self._log_priors = (np.log(self._priors()) - np.log(len(directions))).astype(np.float32)

    def _priors(self) -> np.ndarray:
        """(patterns,) By logged faults, plus a share for each component. Its patterns split that evenly."""
        kinds = Counter(component.kind for component in self.components)
        unlogged = [UNLOGGED_FAULTS / len(Kind) / kinds[component.kind] for component in self.components]
        faults = np.array([pattern.faults for pattern in self.patterns]) @ self._ownership + unlogged
        priors = (faults / self._ownership.sum(axis=0).clip(1))[self.owners]
        return priors / priors.sum()

    def start(self) -> EvidenceState:
        scales, channels = len(self._baseline.decays), len(self._baseline.channels)
        return EvidenceState(
            *(np.zeros((scales, size)) for size in (len(self.patterns), len(self._contacts), channels))
        )

    def advance(
        self, residuals: Residuals, resets: np.ndarray, variances: np.ndarray, state: EvidenceState
    ) -> Evidence:
        """`resets` (rows,) marks those before which the evidence is forgotten."""
        decays, norms, whitened = self._baseline.decays, self._baseline.norms, residuals.whitened
        terms = (whitened @ self._directions).reshape(len(whitened), len(decays), len(self.patterns))
        loadings = np.ones((len(whitened), 1, len(self._contacts)))
        if residuals.currents is not None:
            loadings[:, 0] = np.nan_to_num(
                (residuals.currents[:, self._branches] / self._usual_currents).real
            )
        terms[:, :, self._contacts] *= loadings
        z = fade(terms, decays, resets, state.sums) * norms
        excess = fade(loadings**2 - 1, decays**2, resets, state.energies)
        z[:, :, self._contacts] /= np.sqrt((1 + excess * norms**2).clip(1e-6))
        views = fade(whitened[:, None], decays, resets, state.views) * norms
        return Evidence(z, views, *self._weigh(z, variances))

    def _weigh(self, z: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if not self.patterns:
            return np.zeros(len(z)), np.zeros((len(z), 0)), np.zeros((len(z), 0))
        squares = np.maximum(z, 0, dtype=np.float32) ** 2
        # Whether: loads jump more often than Gaussian noise would, so health is Student's t.
        freedoms = self._freedoms
        odds = (freedoms + 1) / 2 * np.log1p(squares / ((freedoms - 2) * variances).astype(np.float32))
        evidence, _ = _total(odds + self._log_priors)
        # Which: lines differ only in detail, which uneven spreads would swamp.
        pooled = variances.astype(np.float32)
        if len(self._lines):
            pooled[:, self._lines] = pooled[:, self._lines].mean(axis=1, keepdims=True)
        _, shares = _total(squares / (2 * pooled) + self._log_priors)
        posterior = shares @ self._ownership
        certainty = DOUBTFUL_SHARE + (1 - DOUBTFUL_SHARE) * posterior.max(axis=1)
        return np.logaddexp(0, evidence) * certainty, shares, posterior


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


def _patterns(baseline: Baseline, genes: Sequence[Gene], network: Network | None) -> list[Pattern]:
    patterns, observed = [], defaultdict(list)
    physics = baseline.physics
    defects = {defect.gene.key: defect for defect in baseline.defects(network)} if physics else {}
    switched = physics is not None and network != physics.reference
    for gene in genes:
        signature, defect = signature_in(baseline, gene), defects.get(gene.key)
        if gene.origin is not Origin.MODELLED:
            observed[gene.component].append(gene)
        elif not switched or signature[: baseline.channels.drivers].any():
            patterns.append(
                Pattern(gene.component, gene.key, signature, 0, defect.contact if defect else None)
            )
        elif defect:  # What happens between the meters shows differently once the switches have moved.
            patterns.append(
                Pattern(gene.component, gene.key, signature_in(baseline, defect.gene), 0, defect.contact)
            )
    for component, members in observed.items():
        faults = np.array([max(1, len(gene.fault_times)) for gene in members])
        for family in find_families(baseline, np.array([gene.signature for gene in members]), faults):
            key = members[family.members[0]].key
            patterns.append(Pattern(component, key, family.signature, int(faults[family.members].sum())))
    return patterns


def signature_in(baseline: Baseline, gene: Gene) -> np.ndarray:
    signature = gene.signature
    if signature is None or signature.shape != (len(baseline.channels),) or not np.isfinite(signature).all():
        raise InputError(
            f"the gene of {gene.component} has no signature for this grid's meters; retrain the table"
        )
    return signature
