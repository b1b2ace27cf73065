"""Progress on standard error, so that standard output holds results alone."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from gridgene.progress import Progress


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar that shows on a terminal only, and goes when the work ends."""
    console = Console(stderr=True)
    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TimeElapsedColumn()
    with bars.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda share, step: bar.update(task, completed=share, description=step)
