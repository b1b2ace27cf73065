"""When a warning opens and clears. Hysteresis keeps a score that hovers at the threshold to one warning."""

import math
from dataclasses import dataclass

CALM_LEVEL = 0.6
CALM_SAMPLES = 4


@dataclass
class Trigger:
    is_open: bool = False
    calm_samples: int = 0

    def advance(self, level: float, calm_level: float = CALM_LEVEL) -> bool:
        """Take a score ÷ threshold, or NaN for an interruption. True if a warning opened or cleared."""
        was_open = self.is_open
        self.calm_samples = self.calm_samples + 1 if was_open and level < calm_level else 0
        if math.isnan(level) or self.calm_samples >= CALM_SAMPLES:
            self.is_open = False
        elif level >= 1:
            self.is_open = True
        return self.is_open != was_open
