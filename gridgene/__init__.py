"""The engine: arrays in, results out. It imports no Django or Celery."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gridgene.warning.alignment import Aligner

__all__ = ["Aligner"]


def __getattr__(name: str) -> object:
    # numba takes longer to import than `gridgene --help` may take to run.
    if name == "Aligner":
        from gridgene.warning.alignment import Aligner

        return Aligner
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
