"""Text files, in whichever encoding they were saved."""

from pathlib import Path

from charset_normalizer import from_bytes

from slipmap_core.errors import InputError
from slipmap_core.inputs import limits

# Unicode, and what Excel's "CSV" means on each region's Windows, the commonest first.
_ENCODINGS = [
    *("ascii", "utf_8", "utf_16", "utf_32", "cp1252", "cp1251", "cp1250", "gb18030", "cp932"),
    *("cp949", "cp1254", "cp1253", "cp1256", "cp874"),
]


def read_text(path: Path) -> str:
    size = path.stat().st_size
    limits.require_within(limits.TABLE_BYTES, size, "bytes of text", "keep only what is needed")
    readings = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=1)
    if not readings:
        raise InputError("it is not text in any usual encoding; save it as UTF-8")
    # No other encoding is valid UTF-8 by chance, and a few words often fit several code pages.
    return str(
        min(
            readings,
            key=lambda one: (one.encoding != "utf_8", one.chaos, _ENCODINGS.index(one.encoding)),
        )
    )
