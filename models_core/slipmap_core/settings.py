"""Frozen, checked data: what users set, and what we record."""

import importlib
import inspect
import pkgutil
from typing import Annotated, Any, Self, Union

from pydantic import BaseModel, ConfigDict, Field


class Settings(BaseModel):
    """Something a user writes. An unknown key is a typo, so it is refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Record(BaseModel):
    """Something we write. Unknown keys are ignored, so an older client reads a newer reply."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Method(Settings):
    """A factor, model, optimizer or the like: its settings and its code, under a `kind` tag."""

    kind: str

    @classmethod
    def kinds(cls) -> list[type[Self]]:
        """Return every method of this family. To add one, add a file beside the family's own."""
        package = importlib.import_module(cls.__module__.rpartition(".")[0])
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
        return sorted(cls._concrete(), key=lambda method: method.model_fields["kind"].default)

    @classmethod
    def _concrete(cls) -> set[type[Self]]:
        below = {method for child in cls.__subclasses__() for method in child._concrete()}
        tagged = not cls.model_fields["kind"].is_required() and not inspect.isabstract(cls)
        return below | {cls} if tagged else below


def one_of(family: type[Method]) -> Any:
    """Return the tagged union of a family, which validation, OpenAPI and the forms all read."""
    return Annotated[Union[*family.kinds()], Field(discriminator="kind")]
