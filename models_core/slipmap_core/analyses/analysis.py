"""The contract that every analysis meets: settings that give an answer, and perhaps files."""

from abc import abstractmethod
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import Field

from slipmap_core.ground import Workspace, workspace
from slipmap_core.inputs.reference import Text
from slipmap_core.library import LOCAL_FILES, Library
from slipmap_core.progress import Progress, Tick, silent, stage
from slipmap_core.publishing import publishing
from slipmap_core.settings import Method, Record

Run = Annotated[
    Text, Field(description="An experiment's or a map's id; on the command line, its folder.")
]


class Answer(Record):
    """What `result.json` holds."""

    warnings: tuple[str, ...] = ()


class Analysis(Method):
    run_fields: ClassVar[tuple[str, ...]] = ("map",)
    """The settings that name a finished run."""

    def runs(self) -> list[str]:
        return [run for field in self.run_fields if (run := getattr(self, field))]

    @abstractmethod
    def answer(self, space: Workspace, folder: Path, tick: Tick) -> Answer:
        """Work out the answer, and write any other files to `folder`."""


def run_analysis(
    spec: Analysis, folder: Path, progress: Progress = silent, library: Library = LOCAL_FILES
) -> Answer:
    """Run an analysis, and put `result.json` and its other files in `folder`."""
    with workspace(library) as space, publishing(folder, "analysis") as draft:
        answer = spec.answer(space, draft, stage(progress, "working", 0, 1))
        (draft / "result.json").write_bytes(answer.model_dump_json().encode())
    progress("done", 1)
    return answer
