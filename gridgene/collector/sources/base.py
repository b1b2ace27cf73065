"""What every kind of source does."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator

from gridgene.collector.outbox import Outbox


class Source(ABC):
    place: str  # where it reads, with no password

    def __init__(self, outbox: Outbox) -> None:
        self.outbox = outbox
        self.held_back: list[str] = []  # what the last round found but could not take, and why

    @abstractmethod
    def collect(self) -> Generator[None, None, None]:
        """Put what is new in the outbox. It yields after each parcel, and may be closed there."""

    @abstractmethod
    def preview(self) -> Iterator[str]:
        """Lines that say what `collect` would take. Nothing is noted as read."""
