"""A trained signature model, as its callers use it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gridgene import archive
from gridgene.faults import Fault
from gridgene.genes import Gene, Origin, gene_key
from gridgene.samples import Samples
from gridgene.warning.matcher import UNFORESEEABLE, Alert, Deviation
from gridgene.warning.signature.baseline import unit
from gridgene.warning.signature.live import Matcher
from gridgene.warning.signature.observed import final_views, has_precursor, lead_up, signature_of
from gridgene.warning.signature.patterns import signatures_of
from gridgene.warning.signature.state import State, Trained


@dataclass(frozen=True, eq=False)
class Model(Trained):
    latest: Samples  # the end of the history, so that a fault already under way is not met cold

    def letters(self, samples: Samples) -> str:
        return self.states.letters(samples)

    def goals(self, samples: Samples) -> np.ndarray:
        return self.states.goals(samples)

    def encode(self, samples: Samples, faults: Sequence[Fault]) -> list[Gene | None]:
        return [self._encode(samples, fault) for fault in faults]

    def _encode(self, samples: Samples, fault: Fault) -> Gene | None:
        if fault.component is None or fault.onset in UNFORESEEABLE:
            return None
        views = final_views(self.baseline, lead_up(self.baseline, samples, fault.time))
        if not has_precursor(self.baseline, views):
            return None
        return Gene(
            gene_key(Origin.OBSERVED, fault.component, [fault.time]),
            fault.component,
            Origin.OBSERVED,
            self.states.letters_before(samples, fault.time, self.basis.settings.gene_length),
            signature_of(self.baseline, views),
            (fault.time,),
        )

    def deviations(self, gene: Gene) -> tuple[Deviation, ...]:
        return self.baseline.channels.deviations(self.responses([gene])[0])

    def likeness(self, genes: Sequence[Gene], others: Sequence[Gene]) -> np.ndarray:
        """The cosine between the genes' responses."""
        return (unit(self.responses(genes)) @ unit(self.responses(others)).T).clip(-1, 1).astype(np.float32)

    def responses(self, genes: Sequence[Gene]) -> np.ndarray:
        """(genes, channels) how far each moves each channel from what is expected, in spreads."""
        return self.baseline.responses(signatures_of(self.baseline, genes))

    def rehearse(self, samples: Samples, tables: Sequence[Sequence[Gene]]) -> list[tuple[Alert, ...]]:
        return [Matcher(self, genes).replay(samples).alerts for genes in tables]

    def start(self, genes: Sequence[Gene], checkpoint: bytes | None = None) -> Matcher:
        if checkpoint:
            return Matcher(self, genes, archive.unpack(checkpoint, State))
        matcher = Matcher(replace(self, peaks=None), genes)
        matcher.replay(self.latest)
        matcher.arm(self)
        if self.baseline.physics:
            matcher.reconfigure(self.baseline.physics.configurations[-1][1])
        return matcher
