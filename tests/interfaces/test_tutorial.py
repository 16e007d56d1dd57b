import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.xdist_group("interfaces")

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"


def test_the_tutorial_runs_as_it_is_written(embedded, tmp_path):
    def blocks(language):
        return "".join(re.findall(rf"```{language}\n(.*?)```", TUTORIAL.read_text(), re.DOTALL))

    (tmp_path / "spec.toml").write_text(blocks("toml"))
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "SLIPMAP_SERVER": embedded.url,
        "SLIPMAP_DATA_DIR": str(embedded.data_dir),
    }
    for command in (["sh", "-ec", blocks("sh")], [sys.executable, "-c", blocks("python")]):
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
    for name in ("results/report.html", "change/change.tif", "scored/scored.csv", "served/map.png"):
        assert (tmp_path / name).is_file()
