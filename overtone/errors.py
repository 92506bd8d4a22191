"""Error messages that name the next step."""

from collections.abc import Iterable
from difflib import get_close_matches


def unknown_name(kind: str, name: object, valid: Iterable[str]) -> ValueError:
    """The error for a misspelt name, with the nearest valid one."""
    choices = sorted(valid)
    lowered = {choice.lower(): choice for choice in choices}
    nearest = lowered[get_close_matches(str(name).lower(), lowered, n=1, cutoff=0)[0]]
    return ValueError(
        f"Unknown {kind} {name!r}. Did you mean {nearest!r}? Valid: {', '.join(choices)}."
    )
