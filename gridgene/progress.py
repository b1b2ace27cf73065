"""How long work tells its caller where it is."""

from collections.abc import Callable

Progress = Callable[[float, str], None]
"""Called with the share done, 0 to 1, and the present step. It may raise, which cancels the work."""


def silent(share: float, step: str) -> None:
    """Report to no one."""


def part(progress: Progress, start: float, end: float) -> Progress:
    """The progress of a step that runs from `start` to `end` of the whole."""
    return lambda share, step: progress(start + share * (end - start), step)
