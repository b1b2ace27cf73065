"""The one error that means "the input is wrong", whichever interface it came through."""


class InputError(ValueError):
    """Something that the user can mend. Pages, the API and the commands show it without a traceback.

    `row` counts as the user's editor does, from 1. `field` is a column, a setting or a parameter.
    """

    def __init__(self, cause: str, *, file: str = "", row: int | None = None, field: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.file = file
        self.row = row
        self.field = field

    @property
    def sentence(self) -> str:
        """The cause, to stand by itself."""
        return f"{self.cause[:1].upper()}{self.cause[1:].rstrip('.')}."

    def __str__(self) -> str:
        place = [self.file, f"row {self.row}" if self.row is not None else "", self.field]
        prefix = ", ".join(part for part in place if part)
        return f"{prefix}: {self.cause}" if prefix else self.cause
