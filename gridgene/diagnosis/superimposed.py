"""Features of the change that an event makes, d = during / before − 1, in which fixed meter errors cancel.

The features for state and type pool the meters, so that any of them may be missing.
"""

import numpy as np

from gridgene.diagnosis.examples import Examples

_KNEE_PU = 0.005  # asinh(x / this) is linear for noise and logarithmic for sags
_VIEWS = ("strongest", "mean", "weakest")
_PARTS = tuple(f"{part} {phase}" for part in ("magnitude", "angle") for phase in "ABC")
STATE_FEATURES = (
    *(f"{view} {part}" for view in _VIEWS for part in ("low", "middle", "high", "zero", "negative", "jump")),
    "spread of jumps",
    "line to line",
)
TYPE_FEATURES = (
    *(f"{view} {part}" for view in ("strongest", "mean") for part in _PARTS),
    *(f"deepest {phase}" for phase in "ABC"),
    "size",
    "line to line",
)


class Changes:
    """Each meter's change, with its own mean phase jump set apart, since a drifting clock adds to that."""

    def __init__(self, examples: Examples) -> None:
        self.present = np.isfinite(examples.ratios)
        self.ratios = np.where(self.present, examples.ratios, 0)
        self.jumps = np.angle(self.ratios.sum(axis=2))
        self.changes = (self.ratios * np.exp(-1j * self.jumps)[..., None] - 1) * self.present
        self.sizes = np.linalg.norm(self.changes, axis=2)
        # A meter with every phase says more about a pattern, so the others serve only in its absence.
        phases = self.present.sum(axis=2)
        self.whole = phases == phases.max(axis=1, keepdims=True)
        self.weights = _normalised(self.whole * (self.sizes**2 + 1e-12))
        self.line_to_line = (self.weights * examples.line_to_line).sum(axis=1)

    def pooled(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.einsum("em,emp->ep", weights, self.changes), (weights * self.jumps).sum(axis=1)

    def deepest(self) -> np.ndarray:
        """(events, 3): each phase's greatest change of magnitude, at any meter."""
        change = (abs(self.ratios) - 1) * self.present
        return np.take_along_axis(change, abs(change).argmax(axis=1)[:, None], axis=1)[:, 0]


def state_features(changes: Changes) -> np.ndarray:
    """The same whichever phase is faulted."""
    weakest = _only(np.where(changes.whole, changes.sizes, np.inf).argmin(axis=1), changes.sizes.shape[1])
    columns = []
    for view, weights in zip(_VIEWS, (changes.weights, _normalised(changes.whole), weakest), strict=True):
        change, jump = changes.pooled(weights)
        magnitudes = changes.deepest() if view == "strongest" else abs(1 + change) - 1
        columns += [np.sort(magnitudes, axis=1), abs(np.fft.fft(change)[:, [2, 1]]) / 3, jump[:, None]]
    mean_jump = (_normalised(changes.whole) * changes.jumps).sum(axis=1, keepdims=True)
    spread = np.sqrt(
        (_normalised(changes.whole) * (changes.jumps - mean_jump) ** 2).sum(axis=1, keepdims=True)
    )
    return np.column_stack([np.arcsinh(np.hstack([*columns, spread]) / _KNEE_PU), changes.line_to_line])


def type_features(changes: Changes) -> np.ndarray:
    """Patterns of unit size, and the logarithm of the size."""
    strongest, mean = (
        changes.pooled(weights)[0] for weights in (changes.weights, _normalised(changes.whole))
    )
    size = np.log10(np.linalg.norm(strongest, axis=1) + 1e-4)
    patterns = [_unit(np.hstack([change.real, change.imag])) for change in (strongest, mean)]
    return np.column_stack([*patterns, _unit(changes.deepest()), size / 2, changes.line_to_line / 2])


def location_features(changes: Changes) -> np.ndarray:
    """Each meter's change as a share of the strongest's, which is much the same for every type.

    Beyond the last meter all sections share those, and differ in the impedance seen from it: −1 / d.
    """
    events = np.arange(len(changes.sizes))
    strongest = changes.sizes.argmax(axis=1)
    change = (changes.ratios - 1) * changes.present
    pattern = change[events, strongest][:, None] * changes.present
    energy = (abs(pattern) ** 2).sum(axis=2)
    usable = energy > 0.1 * energy.max(axis=1, keepdims=True)
    shares = np.where(usable, (change * pattern.conj()).sum(axis=2) / np.maximum(energy, 1e-12), np.nan)
    deepest = change[events, strongest, abs(change[events, strongest]).argmax(axis=1)]
    seen = -1 / np.where(abs(deepest) > 1e-4, deepest, 1e-4) - 1
    impedance = np.arcsinh(np.column_stack([seen.real, seen.imag])) / 10
    return np.hstack([shares.real, np.where(usable, shares.imag, np.nan), impedance])


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=1, keepdims=True)


def _only(chosen: np.ndarray, count: int) -> np.ndarray:
    return (np.arange(count) == chosen[:, None]).astype(float)


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)
