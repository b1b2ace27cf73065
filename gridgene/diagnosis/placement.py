"""Where meters would locate faults best: forward and backward selection over whole meters.

A set of meters is judged by how sure it would be of the right section, for faults of one loop on the
unloaded impedances. The sums that this needs add up meter by meter, so trying a meter is cheap. Each set that
is kept is then trained and tested in full.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gridgene.diagnosis.fit.locator import impedances_among_ends
from gridgene.diagnosis.report import Scores
from gridgene.diagnosis.settings import Settings
from gridgene.diagnosis.training import DEFAULTS, train
from gridgene.errors import InputError
from gridgene.formats.names import Names
from gridgene.network.model import Network
from gridgene.network.solver import Operation, Solver, end_shares, thevenin
from gridgene.network.topology import Tree, other_end
from gridgene.progress import Progress, part, silent
from gridgene.readings import Meter
from gridgene.simulation.deviations import log_uniform
from gridgene.simulation.disturbances import RESISTANCE_OHM, Feeder
from gridgene.simulation.faults import FAULTED, GROUNDED, find_sections

MAX_COUNT = 30
MAX_SITES = 150
_SPARE = 4  # Forward selection goes this far past the count, for backward selection to return from.
_POSITIONS = np.array([1, 3, 5]) / 6
_FAULTS_PER_TYPE = 60
_NOISE_PU, _SAG_ERROR, _CURRENT_ERROR = 0.0015, 0.01, 0.04
_TRAINING_EVENTS, _TEST_EVENTS = 2500, 400


@dataclass(frozen=True)
class Step:
    meters: tuple[str, ...]  # the buses of those to add
    scores: Scores  # with the installed ones too
    indistinguishable: tuple[tuple[str, ...], ...]
    gain_m: float | None = None  # less line to patrol than with the installed ones alone


@dataclass(frozen=True)
class Placement:
    """`steps[k - 1]` has the best k to add, which need not include the best k − 1. Plain values only."""

    sites: tuple[str, ...]
    steps: tuple[Step, ...]
    installed: Step | None = None  # with none added


def place_meters(
    network: Network,
    count: int,
    sites: Sequence[str] = (),
    settings: Settings = DEFAULTS,
    progress: Progress = silent,
    installed: Sequence[Meter] = (),
) -> Placement:
    """Ranks the voltage meters to add to a feeder.

    Args:
        network: A three-phase model, with its switches as in force.
        count: The most meters to add.
        sites: The buses that could take one; by default those of the sections.
        installed: The meters that record faults already. They stay, and their buses are not proposed.
    """
    if not 1 <= count <= MAX_COUNT:
        raise InputError(f"must be from 1 to {MAX_COUNT}", field="count")
    if len(sites) > MAX_SITES:
        raise InputError(f"name at most {MAX_SITES} buses", field="sites")
    if settings.short_circuit_mva:
        network = network.with_short_circuit(settings.short_circuit_mva)
    metered = {meter.bus for meter in installed}
    buses = Names(network.bus_index, "bus").require_all(sites, "sites") or _usual_sites(network)
    if not (names := tuple(bus for bus in buses if bus not in metered)):
        raise InputError("every bus that could take a meter has one already", field="sites")
    count = min(count, len(names))
    judge = _Judge(Feeder(network, [*names, *sorted(metered)]), settings, len(names))
    chosen = _select(judge, len(names), count, part(progress, 0, 0.3))
    quick = replace(
        settings,
        training_events=min(settings.training_events, _TRAINING_EVENTS),
        test_events=min(settings.test_events, _TEST_EVENTS),
    )

    def step(added: tuple[str, ...], number: int) -> Step:
        share = part(progress, 0.3 + 0.7 * number / (count + 1), 0.3 + 0.7 * (number + 1) / (count + 1))
        new = [Meter(f"new at {bus}", bus) for bus in added]
        report = train(network, [*installed, *new], quick, progress=share).report
        return Step(added, report.scores, report.indistinguishable)

    baseline = step((), 0) if installed else None
    steps = [step(tuple(names[site] for site in picks), len(picks)) for picks in chosen]
    if baseline and (before := baseline.scores.patrol_m):
        steps = [replace(one, gain_m=before - (one.scores.patrol_m or before)) for one in steps]
    return Placement(names, tuple(steps), baseline)


def _usual_sites(network: Network) -> list[str]:
    """On a large feeder, its head and the far ends of its longest laterals."""
    tree = Tree(network)
    sections = find_sections(network, Solver(network)).names
    buses = sorted({bus for name in sections for bus in tree.ends(name)}, key=tree.rank)
    if len(buses) <= MAX_SITES:
        return buses
    longest = {bus: (0, bus) for bus in buses}  # the run from each bus: its branches, and where it ends
    laterals = []
    for bus in reversed(tree.order[1:]):
        if bus in longest:
            near = other_end(tree.feeding[bus], bus)
            run = (longest[bus][0] + 1, longest[bus][1])
            shorter, longest[near] = sorted([run, longest.get(near, (0, near))])
            laterals.append(shorter)
    runs = sorted([longest[tree.order[0]], *laterals], reverse=True)
    return list(dict.fromkeys([buses[0], *(end for length, end in runs if length)]))[:MAX_SITES]


def _select(judge: "_Judge", sites: int, count: int, progress: Progress) -> list[list[int]]:
    """For each size, the better of the set that forward selection passed and the one on the way back."""
    chosen: list[int] = []
    best = []
    most = min(count + _SPARE, sites)
    for _ in range(most):
        progress(len(chosen) / (most + 1), "Choosing meters")
        sums = judge.sums(chosen)
        trials = ((judge.merit(sums, site), -site) for site in range(sites) if site not in chosen)
        merit, site = max(trials)
        chosen = [*chosen, -site]
        best.append((merit, chosen))
    while len(chosen) > 1:
        sums = judge.sums(chosen)
        merit, site = max((judge.merit(sums, site, -1), site) for site in chosen)
        chosen = [other for other in chosen if other != site]
        best[len(chosen) - 1] = max(best[len(chosen) - 1], (merit, chosen))
    return [picks for _, picks in best[:count]]


@dataclass(frozen=True, eq=False)
class _Loop:
    """Faults of one type, and the places at which each could be thought to be."""

    sags: np.ndarray  # (sites, places, 3) per unit, for one ampere
    own: np.ndarray  # (places,) Thevenin impedance
    voltage: np.ndarray  # (places,)
    truth: np.ndarray  # (faults,) index of the place
    currents: np.ndarray  # (faults,)
    weights: np.ndarray  # (faults,) one over the variance of a sag

    def terms(self, site: int) -> tuple[np.ndarray, np.ndarray]:
        """One meter's part in the products of the true sags with each place's, and in each place's square."""
        sags = self.sags[site]
        return sags[self.truth] @ sags.conj().T, (abs(sags) ** 2).sum(axis=1)

    def sureness(self, products: np.ndarray, squares: np.ndarray) -> float:
        """The mean probability of the true section."""
        squares = np.maximum(squares, 1e-30)
        size = abs(self.currents)[:, None]
        fitted = self.currents[:, None] * products / squares + 1e-9  # the best current at each place
        left = size**2 * (squares[self.truth, None] - abs(products) ** 2 / squares)
        resistive = self.voltage / (self.own + np.maximum((self.voltage / fitted - self.own).real, 0))
        doubt = 1 / (self.weights[:, None] * squares) + (_CURRENT_ERROR * size) ** 2
        misfit = self.weights[:, None] * np.maximum(left, 0) + abs(fitted - resistive) ** 2 / doubt
        # Noise draws a rival nearer by as much as it is expected to be off, hence 4 and not 2.
        likelihoods = np.exp(-misfit / 4).reshape(len(self.truth), -1, len(_POSITIONS)).sum(axis=2) + 1e-30
        right = likelihoods[np.arange(len(self.truth)), self.truth // len(_POSITIONS)]
        return float((right / likelihoods.sum(axis=1)).mean())


class _Judge:
    def __init__(self, feeder: Feeder, settings: Settings, sites: int) -> None:
        """The feeder's meters after the first `sites` are installed, and so are in every set."""
        self._installed = range(sites, len(feeder.meters))
        solver = feeder.solver
        random = np.random.default_rng(settings.seed)
        shares = end_shares(_POSITIONS)
        lines = feeder.circuit.lines
        among_ends = impedances_among_ends(feeder)
        (voltages,) = solver.solve(Operation.rated(feeder.circuit), None).voltages
        to_sites = solver.impedance(feeder.nodes.ravel()).T / solver.base_voltage[feeder.nodes.ravel()]
        self._loops = []
        for kind in np.flatnonzero(
            (FAULTED.sum(axis=1) + GROUNDED == 2) & feeder.sections.permits.any(axis=0)
        ):
            (sections,) = np.nonzero(feeder.sections.permits[:, kind])
            loop = np.zeros(3)
            loop[FAULTED[kind]] = (1, -1)[: FAULTED[kind].sum()]
            line = feeder.sections.line[sections]
            ends = lines.nodes[line, :, :3].reshape(-1, 6)
            along = loop @ shares
            own = (
                loop
                @ thevenin(among_ends[sections, None], lines.impedance[line, None, :3, :3], _POSITIONS)
                @ loop
            )
            sags = (along @ to_sites[ends]).reshape(own.size, -1, 3).transpose(1, 0, 2)
            voltage = (voltages[ends] @ along.T).ravel()
            truth = random.integers(own.size, size=_FAULTS_PER_TYPE)
            ohms = log_uniform(random, (RESISTANCE_OHM[0], settings.most_resistance_ohm), len(truth))
            currents = voltage[truth] / (own.ravel()[truth] + ohms)
            deepest = abs(sags[:, truth]).max(axis=(0, 2)) * abs(currents)
            weights = 1 / (_NOISE_PU**2 + (_SAG_ERROR * deepest) ** 2)
            self._loops.append(_Loop(sags.copy(), own.ravel(), voltage, truth, currents, weights))

    def sums(self, sites: list[int]) -> list[list[np.ndarray]]:
        sums = [[0 * term for term in loop.terms(0)] for loop in self._loops]
        for site in (*self._installed, *sites):
            sums = self._with(sums, site, 1)
        return sums

    def merit(self, sums: list[list[np.ndarray]], site: int, sign: int = 1) -> float:
        """Of the meters in `sums`, with `site` added or taken away."""
        changed = zip(self._loops, self._with(sums, site, sign), strict=True)
        return float(np.mean([loop.sureness(*terms) for loop, terms in changed]))

    def _with(self, sums: list[list[np.ndarray]], site: int, sign: int) -> list[list[np.ndarray]]:
        return [
            [total + sign * term for total, term in zip(totals, loop.terms(site), strict=True)]
            for loop, totals in zip(self._loops, sums, strict=True)
        ]
