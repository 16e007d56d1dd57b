import shutil
import subprocess
import sys
from pathlib import Path

from slipmap_core import compiled

KERNEL = "from slipmap_core.compiled import kernel\n{}\n@kernel\ndef {}():\n    return {}\n"


def test_a_cached_kernel_follows_a_change_to_code_that_it_inlines(tmp_path):
    package = tmp_path / "slipmap_core"
    package.mkdir()
    (package / "__init__.py").touch()
    shutil.copy(Path(compiled.__file__), package)
    (package / "outer.py").write_text(KERNEL.format("from .inner import inner", "outer", "inner()"))

    def answer_and_cache_hits(value):
        (package / "inner.py").write_text(KERNEL.format("", "inner", value))
        script = "from slipmap_core.outer import outer; print(outer(), len(outer.stats.cache_hits))"
        return subprocess.check_output([sys.executable, "-Bc", script], cwd=tmp_path).split()

    assert answer_and_cache_hits(1) == [b"1", b"0"]
    assert answer_and_cache_hits(1) == [b"1", b"1"]
    assert answer_and_cache_hits(2) == [b"2", b"0"]
