"""The default method: match the direction in which a failing component moves the readings.

One pipeline serves training, backtests and live matching, and observed and modelled genes alike:
`screening` ▸ `residual` ▸ `evidence` ▸ `odds` ▸ `judging`, run by `watch` and worded by `live`.
docs/methods/signature.md explains each stage.
"""

from gridgene.warning.signature.model import Model
from gridgene.warning.signature.training import train

__all__ = ["Model", "train"]
