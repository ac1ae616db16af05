"""Users see this one exception without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something the user can mend. The message names the file, the cause and the remedy."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Returns a sentence with the nearest matches to append to a message, or nothing."""
    matches = get_close_matches(word, list(known), n=3, cutoff=0.5)
    return f" Did you mean {', '.join(matches)}?" if matches else ""
