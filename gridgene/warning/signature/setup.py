"""What training settles once: the channels, the variables and their neighbourhoods, and a first baseline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from itertools import pairwise

import numpy as np

from gridgene.faults import Defect
from gridgene.genes import Gene, Origin
from gridgene.network.components import grid_components
from gridgene.network.model import Kind, Network
from gridgene.samples import Samples
from gridgene.warning.matcher import Basis, Verdict
from gridgene.warning.quality import QualityMonitor
from gridgene.warning.signature.baseline import Baseline, Moments, Neighbourhood
from gridgene.warning.signature.channels import Channels
from gridgene.warning.signature.hypotheses import Hypothesis, meter_errors, secondary_hypotheses, with_priors
from gridgene.warning.signature.library import Library
from gridgene.warning.signature.neighbourhoods import MAX_EXACT_CHANNELS
from gridgene.warning.signature.observed import Views, with_observed
from gridgene.warning.signature.physics import Jacobians, Physics
from gridgene.warning.signature.primary import PrimaryHypotheses
from gridgene.warning.signature.regulators import RegulatorFit
from gridgene.warning.signature.residuals import Layout, Rows
from gridgene.warning.signature.timing import Timing

_BATCH_CELLS = 1_000_000
_KEPT_CONFIGURATIONS = 3
_VERDICT_FACTOR = 2.0  # A confirmed warning doubles its hypothesis's prior, and a false one halves it,
_MAX_VERDICTS = 3  # up to this many times.


class Configuration:
    """A grid's physics and modelled hypotheses, with its switches in one position."""

    def __init__(self, layout: Layout, physics: Physics | None, trusts_lines: bool) -> None:
        self.physics = physics
        self._layout = layout
        self._trusts_lines = trusts_lines

    @cached_property
    def hypotheses(self) -> list[Hypothesis]:
        channels = self._layout.channels
        known = grid_components(self.physics.network if self.physics else None, channels.meters)
        by_name = {one.name.lower(): one for one in known if one.kind is Kind.TRANSFORMER}
        transformers = {name: by_name[name.lower()] for name in channels.by_transformer}
        found = [*secondary_hypotheses(self._layout, transformers), *meter_errors(self._layout, self.physics)]
        if self.physics:
            found += PrimaryHypotheses(self._layout, self.physics).find(with_lines=self._trusts_lines)
        return with_priors(found)


@dataclass(frozen=True, eq=False)
class Setup:
    basis: Basis
    layout: Layout
    neighbourhoods: tuple[Neighbourhood, ...]
    moments: Moments  # of stretches from all over the history
    networks: tuple[
        tuple[datetime, Network], ...
    ] = ()  # each in force from its time on; none without a model
    trusts_lines: bool = True  # the readings bear the model's impedances out, or cannot check them
    regulators: tuple[RegulatorFit, ...] = ()
    verdicts: tuple[Verdict, ...] = ()
    jacobians: Jacobians | None = None  # of the last network

    @property
    def channels(self) -> Channels:
        return self.layout.channels

    @cached_property
    def timing(self) -> Timing:
        return Timing.of(self.basis.sampling.interval, self.basis.settings.horizon)

    @property
    def is_small(self) -> bool:
        """Whether it has so few meters that any outage may have shown in them all."""
        return len(self.channels) <= MAX_EXACT_CHANNELS

    def baseline(self, moments: Moments) -> Baseline:
        return Baseline(self.neighbourhoods, len(self.channels), moments)

    @cached_property
    def views(self) -> Views:
        return Views(self.layout, self.baseline(self.moments))

    @property
    def last_network(self) -> Network | None:
        return self.networks[-1][1] if self.networks else None

    @cached_property
    def lengths(self) -> dict[str, float]:
        """Of each line, in km."""
        return {
            branch.name: branch.length_km or 0 for _, network in self.networks for branch in network.branches
        }

    @cached_property
    def configurations(self) -> dict[Network | None, Configuration]:
        """The latest few, since each is factorised."""
        return {}

    def configuration(self, network: Network | None) -> Configuration:
        if (found := self.configurations.get(network)) is None:
            known = self.jacobians if network == self.last_network else None
            physics = Physics(network, self.channels, known) if network else None
            found = Configuration(self.layout, physics, self.trusts_lines)
            if len(self.configurations) >= _KEPT_CONFIGURATIONS:
                del self.configurations[next(iter(self.configurations))]
            self.configurations[network] = found
        return found

    def stretches(self, samples: Samples) -> Iterator[tuple[slice, Network | None]]:
        """The rows of past samples under each configuration."""
        edges = [0, *(samples.count_before(time) for time, _ in self.networks[1:]), len(samples)]
        for (start, end), (_, network) in zip(pairwise(edges), self.networks or [(None, None)], strict=True):
            if start < end:
                yield slice(start, end), network

    def batches(self, rows: int) -> list[slice]:
        """So many rows, cut so that the arrays of each part take little memory."""
        size = max(_BATCH_CELLS // len(self.channels), 1)
        return [slice(start, start + size) for start in range(0, rows, size)]

    def excerpt(self, samples: Samples) -> "Excerpt":
        """Past samples by themselves, from the start of the last configuration among them."""
        part, network = list(self.stretches(samples))[-1]
        quality = QualityMonitor.start(samples.catalogue).check(samples[part])
        judged = np.flatnonzero(~quality.outage)
        fresh = (quality.after_gap | np.r_[True, quality.outage[:-1]])[judged]
        values = self.channels.select(quality.values[judged])
        physics = self.configuration(network).physics
        state = self.layout.start()
        parts = self.batches(len(judged)) or [slice(0)]
        rows = Rows.join(
            [
                self.layout.advance(values[one], quality.dark[judged[one]], fresh[one], physics, state)
                for one in parts
            ]
        )
        return Excerpt(rows, part.start + judged, fresh, np.asarray(quality.dark[judged].any(axis=1)))

    def modelled(self, network: Network | None, genes: Sequence[Gene]) -> list[Hypothesis]:
        """The harmless hypotheses, and those whose genes are in the table."""
        keys = {gene.key for gene in genes}
        return [
            one for one in self.configuration(network).hypotheses if not one.component or one.gene_key in keys
        ]

    def library(self, network: Network | None, genes: Sequence[Gene]) -> Library:
        modelled = [one for one in self.modelled(network, genes) if one.cause is not Defect.STUCK_REGULATOR]
        observed = [gene for gene in genes if gene.origin is not Origin.MODELLED]
        hypotheses = with_observed(self.views, modelled, observed)
        return Library(
            [self._with_verdicts(one) for one in hypotheses] if self.verdicts else hypotheses,
            self.layout.noise.shapes,
            self.neighbourhoods,
        )

    def _with_verdicts(self, hypothesis: Hypothesis) -> Hypothesis:
        balance = sum(
            1 if verdict.was_right else -1
            for verdict in self.verdicts
            if verdict.component == hypothesis.component
            and verdict.defect in (hypothesis.cause, Defect.LEARNT)
        )
        return replace(
            hypothesis,
            prior=hypothesis.prior * _VERDICT_FACTOR ** np.clip(balance, -_MAX_VERDICTS, _MAX_VERDICTS),
        )


@dataclass(frozen=True, eq=False)
class Excerpt:
    rows: Rows
    indices: np.ndarray  # of each row among the samples
    fresh: np.ndarray  # (rows,) with no row just before it
    has_dark: np.ndarray  # (rows,) some meter was without supply
