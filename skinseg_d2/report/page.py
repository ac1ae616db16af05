"""Pages are rendered from the templates here."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from ..utils.files import atomic_write

MISSING = "—"


def figure(value: float | None, digits: int = 1, unit: str = "") -> str:
    """Formats a number for reading. One that would round to zero says that it is not zero."""
    if value is None:
        return MISSING
    step = 10**-digits
    text = f"<{step:.{digits}f}" if 0 < value < step / 2 else f"{value:,.{digits}f}"
    return f"{text}\xa0{unit}" if unit else text


def percent(share: float | None, digits: int = 1) -> str:
    return figure(None if share is None else 100 * share, digits, "%")


@cache
def environment() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(figure=figure, percent=percent, words=lambda name: name.replace("_", " "))
    return templates


def write_page(path: Path, template: str, **context: Any) -> None:
    """The page is streamed, so that hundreds of photos are never in memory."""
    with atomic_write(path) as file:
        for text in environment().get_template(template).generate(**context):
            file.write(text.encode(errors="replace"))
