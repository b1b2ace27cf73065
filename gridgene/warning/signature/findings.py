"""From a suspect to what a warning says: the components, the finding in physical terms, and its letters."""

from collections.abc import Mapping

import numpy as np

from gridgene.faults import Defect
from gridgene.genes import LETTERS, NO_LETTER
from gridgene.network.model import Component
from gridgene.warning.matcher import CANDIDATES, Candidate, Finding, Priority
from gridgene.warning.signature.hypotheses import Hypothesis, Sizes
from gridgene.warning.signature.library import Library
from gridgene.warning.signature.pursuit import Suspect
from gridgene.warning.signature.review import Review

_SHOWN_METERS = 6
# The odds that a warned defect is real grow as this power of its z-score. From simulated feeders.
_ODDS_POWER = 4
_MAX_CHANCE = 0.98
_MANY_CUSTOMERS = 20
_FAST_GROWTH = 2.0  # since the warning was raised
_SIGNIFICANT = 2.5  # standard deviations
_WORDS = {
    Defect.SHORTED_TURNS: "secondary voltage up {size:.1f}%, likely shorted turns",
    Defect.SERVICE_CONNECTION: "{size:.2g} Ω more in its path, likely a bad connection",
    Defect.BLOWN_FUSE: "{size:.0f} kvar missing{phase}, likely a blown fuse",
    Defect.STUCK_REGULATOR: "{size:.1f} V outside its band with no tap change, likely stuck",
    Defect.BAD_CONTACT: "a drop of {size} V{phase}, likely a bad contact",
    Defect.LEAKAGE: "{size} {unit} unaccounted for{phase}, likely leakage to earth",
    Defect.EXTRA_LOAD: "{size} kW more load than expected",
    Defect.OVER_EXCITATION: "{size} kvar more than expected, likely over-excitation",
    Defect.UNDER_EXCITATION: "{size} kvar less than expected, likely under-excitation",
    Defect.LEARNT: "the readings are moving as they did before its past faults",
}
_NEVER_URGENT = (Defect.BLOWN_FUSE, Defect.STUCK_REGULATOR)  # They interrupt nobody.


def rank(library: Library, suspect: Suspect, lengths: Mapping[str, float]) -> tuple[Candidate, ...]:
    """The likeliest components. Of lines that no reading tells apart, the longest comes first."""
    shares: dict[Component, float] = {}
    genes: dict[Component, str] = {}
    for column, posterior in suspect.review.posterior:
        hypothesis = library.hypotheses[column]
        if hypothesis.component:
            shares[hypothesis.component] = shares.get(hypothesis.component, 0) + posterior
            genes.setdefault(hypothesis.component, hypothesis.gene_key)
    order = sorted(shares, key=lambda one: (-round(shares[one], 2), -lengths.get(one.name, 0)))
    odds = (suspect.significance / library.hypotheses[suspect.column].trait.even_odds) ** _ODDS_POWER
    real_chance = min(odds / (1 + odds), _MAX_CHANCE)
    return tuple(
        Candidate(one, round(shares[one], 3), genes[one], round(real_chance * shares[one], 2))
        for one in order[:CANDIDATES]
    )


def certainty(library: Library, review: Review) -> float:
    """The posterior of the suspect's component, with that of any which no reading tells from it."""
    same = {library.hypotheses[column].component for column in review.lookalikes}
    return review.reality * sum(
        share for column, share in review.posterior if library.hypotheses[column].component in same
    )


def priority(defect: Defect, sizes: Sizes, size: float, growth: float, customers: int | None) -> Priority:
    """By how near the defect is to failure, how fast it grows, and how many would lose supply."""
    if defect in _NEVER_URGENT:
        return Priority.MEDIUM if size >= sizes.serious else Priority.LOW
    # Where the meter table counts no customers, the component is a whole bus or line.
    has_many = customers is None or customers >= _MANY_CUSTOMERS
    points = (size >= sizes.serious / 4) + 2 * (size >= sizes.serious) + (growth >= _FAST_GROWTH) + has_many
    return Priority.HIGH if points >= 3 or customers is None else Priority.MEDIUM if points else Priority.LOW


def describe(
    hypothesis: Hypothesis,
    component: Component,
    size: float,
    growth: float,
    meters: tuple[str, ...],
    neighbours: tuple[str, ...],
    stretch: tuple[Component, ...] = (),
) -> Finding:
    """`growth` is the size over what it was when the warning was raised."""
    defect = hypothesis.cause
    assert isinstance(defect, Defect)
    unit = hypothesis.sizes.unit
    template = _WORDS[defect]
    rounded = float(f"{size:.3g}")
    words = template.format(
        size=size if "{size:" in template else f"{float(f'{size:.2g}'):,g}",
        unit=unit,
        phase=f" on phase {hypothesis.phase}" if hypothesis.phase else "",
    )
    customers = hypothesis.customers
    affected = f", {customers:,} customer{'s' * (customers > 1)}" if customers else ""
    return Finding(
        defect,
        f"{component.kind.capitalize()} {component.name}: {words}{affected}",
        hypothesis.phase,
        rounded if unit else None,
        unit,
        customers,
        priority(defect, hypothesis.sizes, size, growth, customers),
        meters[:_SHOWN_METERS],
        neighbours[:_SHOWN_METERS],
        stretch if len(stretch) > 1 else (),
    )


def spell(u: np.ndarray, drivers: np.ndarray, norm: float, sizes: Sizes, length: int) -> str:
    """The course of a defect's severity, in up to `length` letters that share the rows evenly.

    E is nothing that stands out of the noise, G is under a quarter of a serious size, M is under it, and B
    is serious. A size of 1 is `norm` standard deviations of `u`, where the driver is 1.
    """
    if not len(u):
        return ""
    starts = np.unique(np.linspace(0, len(u), min(length, len(u)), endpoint=False).astype(int))
    matched = np.add.reduceat(u * drivers, starts)
    energy = np.add.reduceat(drivers**2, starts)
    size = matched / (energy * norm).clip(1e-30)
    grades = (matched > _SIGNIFICANT * np.sqrt(energy)) * (
        1 + (size >= sizes.serious / 4).astype(int) + (size >= sizes.serious)
    )
    return "".join(
        LETTERS[grade] if seen else NO_LETTER for grade, seen in zip(grades, energy > 0, strict=True)
    )
