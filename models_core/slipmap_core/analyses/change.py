"""What changed between two maps."""

from pathlib import Path
from typing import Literal

from slipmap_core.analyses.analysis import Analysis, Answer, Run
from slipmap_core.ground import Workspace
from slipmap_core.mapping.change import Change, write_change
from slipmap_core.progress import Tick
from slipmap_core.spreadsheet import write_csv


class ChangeAnswer(Change, Answer):
    pass


class CompareMaps(Analysis):
    """The km2 that moved between classes from one map to another, and `change.tif`."""

    kind: Literal["change"] = "change"
    before: Run
    after: Run
    run_fields = ("before", "after")

    def answer(self, space: Workspace, folder: Path, tick: Tick) -> ChangeAnswer:
        before, after = (space.file(run, "classes.tif") for run in self.runs())
        change = write_change(before, after, folder / "change.tif", tick)
        keys = ("before", "after", "km2")
        write_csv(folder / "change.csv", {k: [getattr(m, k) for m in change.moves] for k in keys})
        return ChangeAnswer(**dict(change), warnings=change.notes)
