"""Names are sorted as people count, with P2 before P10."""

import re


def natural_key(name: str) -> tuple[list[str | int], str]:
    """The key ignores case and reads runs of digits as numbers. The name itself settles ties."""
    parts = re.split(r"(\d{1,18})", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name
