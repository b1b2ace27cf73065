"""State and type, by SVMs on the superimposed features."""

from dataclasses import dataclass

import numpy as np

from gridgene.diagnosis.examples import Examples
from gridgene.diagnosis.superimposed import Changes, state_features, type_features
from gridgene.diagnosis.svm import Machine

# No switching does this, and an RBF machine knows nothing of events far from those it has seen.
_CERTAIN_FAULT_PU = 0.3
_CLEAR_MARGIN = 1.0


@dataclass(frozen=True, eq=False)
class Detector:
    state: Machine
    kind: Machine

    @classmethod
    def fit(cls, examples: Examples, weights: np.ndarray) -> "Detector":
        changes = Changes(examples)
        faults = examples.types > 0
        state = Machine.fit(
            state_features(changes), faults, penalty=100, gamma=2, standardise=False, weights=weights
        )
        features = type_features(changes)[faults]
        kind = Machine.fit(
            features, examples.types[faults], penalty=30, gamma=3, standardise=False, weights=weights[faults]
        )
        return cls(state, kind)

    def types(self, changes: Changes) -> list[int]:
        """For one event: nothing if it is no fault, or else its type and then those that came close."""
        if (
            not self.state.predict(state_features(changes))[0]
            and abs(changes.deepest()).max() < _CERTAIN_FAULT_PU
        ):
            return []
        (margins,) = self.kind.margins(type_features(changes))
        best = np.argmax((margins > 0).sum(axis=1) + np.arctan(margins.sum(axis=1)) / 4)
        return [
            int(self.kind.classes[at])
            for at in np.argsort(abs(margins[best]))
            if margins[best, at] < _CLEAR_MARGIN
        ]
