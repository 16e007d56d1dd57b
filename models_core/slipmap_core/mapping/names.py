"""Users' names where letter case is ignored: in file systems, and in a GeoPackage's columns."""

import re
from collections.abc import Iterable

_DEVICES = [
    "con",
    "prn",
    "aux",
    "nul",
    *(f"{port}{n}" for port in ("com", "lpt") for n in range(10)),
]
"""Names that no file may have on Windows."""


def distinct(names: Iterable[str], reserved: Iterable[str]) -> list[str]:
    """Number the names that would clash with an earlier or a reserved one."""
    taken, chosen = {name.casefold() for name in reserved}, []
    for wanted in names:
        name, copy = wanted, 1
        while name.casefold() in taken:
            copy += 1
            name = f"{wanted}_{copy}"
        taken.add(name.casefold())
        chosen.append(name)
    return chosen


def file_stems(names: Iterable[str]) -> list[str]:
    """Return a different file name for each name, that is safe on every system."""
    stems = (re.sub(r"[^\w.-]+", "_", name)[:60].strip(".-") or "unnamed" for name in names)
    return distinct(stems, _DEVICES)
