"""What is wrong with the data is gathered here, so that one run reports all of it."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from .errors import InputError

MAX_LISTED = 50

logger = logging.getLogger(__name__)


@dataclass
class Notes:
    """The `problems` stop the work; `warnings` do not."""

    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @contextmanager
    def collect(self) -> Iterator[None]:
        """Note an InputError in the block as a problem, and go on after it."""
        try:
            yield
        except InputError as error:
            self.problems.append(str(error))

    def extend(self, other: "Notes") -> None:
        self.problems += other.problems
        self.warnings += other.warnings

    def drop_repeats(self) -> None:
        """Splits that share photos find the same things."""
        self.problems = list(dict.fromkeys(self.problems))
        self.warnings = list(dict.fromkeys(self.warnings))

    def report(self) -> None:
        """Raise one InputError with the problems, or else log the warnings."""
        self.drop_repeats()
        if len(self.problems) == 1:
            raise InputError(self.problems[0])
        if self.problems:
            lines = [f"{len(self.problems)} problems in the data:", *self.problems[:MAX_LISTED]]
            if len(self.problems) > MAX_LISTED:
                lines.append(f"and {len(self.problems) - MAX_LISTED} more.")
            raise InputError("\n  ".join(lines))
        for warning in self.warnings:
            logger.warning(warning)


def some(names: Sequence[str], limit: int = 10) -> str:
    """The text has the first few names, and how many more there are."""
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")
