"""Counts in the summaries of imports."""


def counted(count: int, noun: str) -> str:
    """`1 reading`, `2,500 readings`, `3 buses`."""
    if count != 1:
        noun += "es" if noun.endswith(("s", "ch")) else "s"
    return f"{count:,} {noun}"
