"""Text files, in whichever encoding they were saved."""

from pathlib import Path

from charset_normalizer import from_bytes

from slipmap_core.errors import InputError
from slipmap_core.inputs import limits

# Unicode, and what Excel's "CSV" means on each region's Windows.
_ENCODINGS = [
    *("ascii", "utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252", "cp1250", "cp1251", "cp1253"),
    *("cp1254", "cp1256", "cp874", "cp932", "cp949", "cp950", "gb18030"),
]


def read_text(path: Path) -> str:
    size = path.stat().st_size
    limits.require_within(limits.TABLE_BYTES, size, "bytes of text", "keep only what is needed")
    decoded = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS).best()
    if decoded is None:
        raise InputError("it is not text in any usual encoding; save it as UTF-8")
    return str(decoded)
