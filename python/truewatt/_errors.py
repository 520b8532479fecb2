class Error(RuntimeError):
    """What went wrong, and what can be done about it."""

    def __init__(self, cause: str, remedy: str) -> None:
        remedy = remedy.replace("with --force", "with force=True")  # as a call spells it
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause}\nto fix: {self.remedy}"


class UsageError(Error, ValueError):
    """An error in a call's arguments, rather than in what they point to."""
