"""From a gene table to the patterns that are matched, each with its prior and its usual size."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from gridgene.errors import InputError
from gridgene.genes import Gene, Origin
from gridgene.network.model import Component, Kind, Network
from gridgene.warning.signature.baseline import Baseline, unit
from gridgene.warning.signature.modelled import Contact
from gridgene.warning.signature.observed import Family, find_families

UNLOGGED_FAULTS = 20  # The prior spreads this many over all components, a quarter to each kind.
# The share of a family's faults credited to whichever fits them better: its consensus or a modelled gene.
BETTER_SHARE = 0.9


class Pattern(NamedTuple):
    """One way for a component to fail: a modelled gene, or the consensus of a family of observed ones."""

    component: Component
    gene_key: str
    signature: np.ndarray
    faults: float = 0  # the prior, in faults
    contact: Contact | None = None
    weight: float = 1  # against its component's other patterns, before any fault is logged
    is_sized: bool = False  # logged faults show that the signature is as large as such faults get


def find_patterns(baseline: Baseline, genes: Sequence[Gene], network: Network | None) -> list[Pattern]:
    modelled = _modelled(baseline, [gene for gene in genes if gene.origin is Origin.MODELLED], network)
    twins, logged = defaultdict(list), defaultdict(list)
    for place, pattern in enumerate(modelled):
        twins[pattern.component].append(place)
    of_faults = sorted(
        (gene for gene in genes if gene.origin is not Origin.MODELLED),
        key=lambda gene: (gene.fault_times, gene.key),
    )
    for place, gene in enumerate(of_faults):
        logged[gene.component].append(place)
    counts = np.array([gene.weight for gene in of_faults])
    all_views = baseline.responses(signatures_of(baseline, of_faults))
    paired = [place for component in logged for place in twins[component]]
    signatures = np.array([modelled[place].signature for place in paired]).reshape(-1, len(baseline.channels))
    modelled_views = dict(zip(paired, baseline.responses(signatures), strict=True))
    credits, observed = np.zeros(len(modelled)), []
    sizes: dict[Kind, list[float]] = defaultdict(list)
    for component, members in logged.items():
        views, faults, places = all_views[members], counts[members], twins[component]
        responses = np.array([modelled_views[place] for place in places])
        for family in find_families(baseline, views, faults):
            count = own = float(faults[family.members].sum())
            if places:
                twin, share = _compare(family, views[family.members], faults[family.members], responses)
                credits[places[twin]] += share * count
                own -= share * count
                ratio = math.sqrt(family.view @ family.view / (responses[twin] @ responses[twin]))
                sizes[component.kind] += [ratio] * int(count)
            key = of_faults[members[family.members[0]]].key
            observed.append(Pattern(component, key, baseline.signatures(family.view), own, is_sized=True))
    # Components that never failed are expected to fail on the scale of those of their kind that did.
    scales = {kind: median(ratios) for kind, ratios in sizes.items()}
    modelled = [
        pattern._replace(
            signature=pattern.signature * scales.get(pattern.component.kind, 1),
            faults=credit,
            is_sized=pattern.component.kind in scales,
        )
        for pattern, credit in zip(modelled, credits.tolist(), strict=True)
    ]
    return _add_unlogged([*modelled, *observed])


def signatures_of(baseline: Baseline, genes: Sequence[Gene]) -> np.ndarray:
    """(genes, channels)"""
    size = len(baseline.channels)
    signatures = np.full((len(genes), size), np.nan)
    for place, gene in enumerate(genes):
        if gene.signature is not None and gene.signature.shape == (size,):
            signatures[place] = gene.signature
    usable = np.isfinite(signatures).all(axis=1)
    if not usable.all():
        component = genes[usable.argmin()].component
        raise InputError(f"a gene of {component} has no signature for this grid's meters; retrain the table")
    return signatures


def _modelled(baseline: Baseline, genes: Sequence[Gene], network: Network | None) -> list[Pattern]:
    defects = {defect.gene.key: defect for defect in baseline.defects(network)} if genes else {}
    # Ties go to the first pattern, so the order must not be that in which a table happens to be stored.
    places = {key: place for place, key in enumerate(defects)}
    genes = sorted(genes, key=lambda gene: (places.get(gene.key, len(places)), gene.key))
    switched = baseline.physics is not None and network != baseline.physics.reference
    patterns = []
    for gene, signature in zip(genes, signatures_of(baseline, genes), strict=True):
        defect = defects.get(gene.key)
        # What happens between the meters shows differently once the switches have moved, or not at all.
        if switched and not signature[: baseline.channels.drivers].any():
            if defect is None:
                continue
            signature = signatures_of(baseline, [defect.gene])[0]
        contact, weight = (defect.contact, defect.weight) if defect else (None, 1)
        patterns.append(Pattern(gene.component, gene.key, signature, 0, contact, weight))
    return patterns


def _compare(
    family: Family, views: np.ndarray, faults: np.ndarray, modelled: np.ndarray
) -> tuple[int, float]:
    """The `modelled` response that fits a family best, and its share of the faults, by Akaike's criterion."""
    fits = faults @ (views @ unit(modelled).T).clip(0) ** 2
    own = faults @ (views @ unit(family.view)) ** 2 - 2 * np.count_nonzero(family.view)
    return int(fits.argmax()), BETTER_SHARE if fits.max() > own else 1 - BETTER_SHARE


def _add_unlogged(patterns: list[Pattern]) -> list[Pattern]:
    totals: dict[Component, float] = defaultdict(float)
    for pattern in patterns:
        totals[pattern.component] += pattern.weight
    kinds = Counter(component.kind for component in totals)
    each = {
        component: UNLOGGED_FAULTS / 4 / kinds[component.kind] / totals[component] for component in totals
    }
    return [
        pattern._replace(faults=pattern.faults + each[pattern.component] * pattern.weight)
        for pattern in patterns
    ]
