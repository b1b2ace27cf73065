"""A trained signature model, as its callers use it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from itertools import compress

import numpy as np

from gridgene import archive
from gridgene.faults import Fault
from gridgene.genes import Gene, Origin, gene_key
from gridgene.readings import to_datetime
from gridgene.samples import Samples
from gridgene.warning.goals import GoalScale
from gridgene.warning.matcher import UNFORESEEABLE, Alert, Basis, Deviation, Step
from gridgene.warning.signature import findings
from gridgene.warning.signature.detector import Detector, State
from gridgene.warning.signature.hypotheses import Hypothesis
from gridgene.warning.signature.library import Geometry, Library
from gridgene.warning.signature.observed import LEARNT_SIZES, VIEW_DECAY, VIEW_GAIN, unit
from gridgene.warning.signature.setup import Setup
from gridgene.warning.signature.standby import Standby, States, WithStandby
from gridgene.warning.signature.timing import HORIZON

_NOISE_MARGIN = 1.15  # Innovations are not quite white.


@dataclass(frozen=True, eq=False)
class Model:
    setup: Setup
    state: State  # as the history left the detector
    scale: GoalScale
    standby: Standby | None = None

    @property
    def basis(self) -> Basis:
        return self.setup.basis

    def letters(self, samples: Samples) -> str:
        genes = [one.gene for one in self._modelled.values()]
        return "".join(step.letters for step in self._replay(samples, genes))

    def goals(self, samples: Samples) -> np.ndarray:
        return self.scale.goals(samples)

    def encode(self, samples: Samples, faults: Sequence[Fault]) -> list[Gene | None]:
        return [encode(self.setup, samples, fault) for fault in faults]

    @cached_property
    def _modelled(self) -> dict[str, Hypothesis]:
        hypotheses = self.setup.configuration(self.setup.last_network).hypotheses
        return {one.gene_key: one for one in hypotheses if one.component}

    @cached_property
    def _geometry(self) -> Geometry:
        """Of the modelled genes."""
        library = Library(
            list(self._modelled.values()), self.setup.layout.noise.shapes, self.setup.neighbourhoods
        )
        return Geometry(library, self.setup.views.baseline)

    def _are_modelled(self, genes: Sequence[Gene]) -> np.ndarray:
        """(genes,) those that have a hypothesis in this model's network and meter table."""
        return np.array([one.origin is Origin.MODELLED and one.key in self._modelled for one in genes], bool)

    def _signatures(self, genes: Sequence[Gene]) -> np.ndarray:
        """(genes, channels) A modelled gene's is its defect's at a typical size, or none if it is unknown."""
        views = self.setup.views
        modelled = self._modelled
        is_observed = np.array([gene.origin is not Origin.MODELLED for gene in genes], bool)
        is_known = self._are_modelled(genes)
        signatures = np.zeros((len(genes), len(self.setup.channels)), np.float32)
        signatures[is_observed] = views.signatures(
            [gene for gene in genes if gene.origin is not Origin.MODELLED]
        )
        signatures[is_known] = views.typical([modelled[gene.key] for gene in compress(genes, is_known)])
        return signatures

    def deviations(self, gene: Gene) -> tuple[Deviation, ...]:
        return self.setup.channels.largest(self._signatures([gene])[0] * self.setup.views.baseline.sharpness)

    def likeness(self, genes: Sequence[Gene], others: Sequence[Gene]) -> np.ndarray:
        """The cosine between the genes' whitened signatures."""
        views = self.setup.views
        first = unit(views.of(self._signatures(genes)))
        is_known = self._are_modelled(others)
        cosines = np.empty((len(genes), len(others)), np.float32)
        cosines[:, ~is_known] = first @ unit(views.of(self._signatures(list(compress(others, ~is_known))))).T
        if is_known.any():  # There are thousands of these, so they are not whitened one by one.
            library = self._geometry.library
            (products,) = library.table.project(views.baseline.scores(first), library.everything)
            columns = [library.index[one.key] for one in compress(others, is_known)]
            cosines[:, is_known] = (products / self._geometry.norms)[:, columns]
        return cosines.clip(-1, 1)

    def rehearse(self, samples: Samples, tables: Sequence[Sequence[Gene]]) -> list[tuple[Alert, ...]]:
        return [
            tuple(alert for step in self._replay(samples, genes) for alert in step.alerts) for genes in tables
        ]

    def _replay(self, samples: Samples, genes: Sequence[Gene]) -> list[Step]:
        """Past samples, from the whole history's baseline and with training's last thresholds."""
        state = State.first(self.setup)
        state.inquiry.inherit(self.state.inquiry)
        detector = Detector(self.setup, genes, state)
        detector.inquiry.is_calibrating = False
        return replay(self.setup, detector, samples, np.ones(len(samples), bool))

    def start(self, genes: Sequence[Gene], checkpoint: bytes | None = None) -> Detector | WithStandby:
        if self.standby is None:
            state = archive.unpack(checkpoint, State) if checkpoint else self.state.copy()
            return Detector(self.setup, genes, state)
        states = (
            archive.unpack(checkpoint, States)
            if checkpoint
            else States(self.state.copy(), self.standby.state.copy())
        )
        modelled = [gene for gene in genes if gene.origin is Origin.MODELLED]
        return WithStandby(
            Detector(self.setup, genes, states.main), Detector(self.standby.setup, modelled, states.standby)
        )


def replay(setup: Setup, detector: Detector, samples: Samples, learn: np.ndarray) -> list[Step]:
    """Feed past samples, under the configurations that training was told of."""
    steps = []
    for rows, network in setup.stretches(samples):
        if network:
            detector.reconfigure(network)
        steps.append(detector.replay(samples[rows], learn[rows]))
    return steps


def encode(setup: Setup, samples: Samples, fault: Fault) -> Gene | None:
    """The observed gene of a fault; None if it could not be foreseen, or the readings show no precursor."""
    end = samples.count_before(fault.time)
    horizon = setup.timing.samples(HORIZON)
    if fault.component is None or fault.onset in UNFORESEEABLE or not end:
        return None
    recent = samples[max(0, end - 2 * horizon) : end]
    excerpt = setup.excerpt(recent)
    # The log's time may be a little late, or the last readings lost.
    live = np.flatnonzero(
        ~excerpt.has_dark | (np.arange(len(excerpt.rows)) < len(excerpt.rows) - horizon // 4)
    )
    live = live if len(live) else np.arange(len(excerpt.rows))
    lateness: timedelta = horizon / 4 * samples.sampling.interval
    if not len(live) or fault.time - to_datetime(recent.times[excerpt.indices[live[-1]]]) > lateness:
        return None
    rows = excerpt.rows[: live[-1] + 1]
    views = setup.views
    innovations = setup.layout.innovations(views.baseline, rows.variables, rows.missing)
    first = max(np.flatnonzero(excerpt.fresh[: len(rows)]).max(), len(rows) - horizon)
    if len(rows) > horizon:  # Some of what went before is slow drift.
        innovations -= np.median(innovations[: -horizon // 2], axis=0) / 2
    run = innovations[first:]
    view = VIEW_DECAY ** np.arange(len(run))[::-1] @ run * (1 - VIEW_DECAY) * VIEW_GAIN
    if not views.has_precursor(view / _NOISE_MARGIN):
        return None
    u = run @ unit(view)
    age = np.cumsum(u[::-1] - u[-8:].mean() / 8).argmax()  # since it passed an eighth of its last size
    u = u[-(age * 5 // 4 + 3) :]
    letters = findings.spell(
        u, np.ones(len(u)), np.linalg.norm(view) / VIEW_GAIN, LEARNT_SIZES, setup.basis.settings.gene_length
    )
    key = gene_key(Origin.OBSERVED, fault.component, [fault.time])
    return Gene(
        key, fault.component, Origin.OBSERVED, letters, views.signature(view), (fault.time,), fault.phase
    )
