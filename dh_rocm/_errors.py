"""Every error that dh-rocm reports to a person, and wording that messages share."""


class Error(Exception):
    """A step failed. The message names the cause and the remedy."""

    exit_status = 1

    def __init__(self, message: str, details: str = "") -> None:
        super().__init__(message)
        self.details = details  # lines to show before the message, such as a diff


class InputError(Error):
    """The call is wrong, or an input cannot be opened."""

    exit_status = 2


class FormatError(Error):
    """Bytes are truncated, corrupt, past a limit, or in a format version that is not known."""


def suggestion(word: str, valid: list[str]) -> str:
    """A sentence that offers the nearest valid spelling, or lists them all."""
    import difflib

    by_lower_case = {spelling.lower(): spelling for spelling in valid}
    nearest = difflib.get_close_matches(word.lower(), list(by_lower_case), n=1, cutoff=0.6)
    if nearest:
        return f"Did you mean {by_lower_case[nearest[0]]}?"
    return f"Use one of: {', '.join(valid)}."


def size_text(size: float) -> str:
    """Returns a size as every message gives it: in powers of 1000, as apt does."""
    for unit in ("B", "kB", "MB"):
        if size < 1000:
            return f"{size:.0f} {unit}" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.2f} GB"
