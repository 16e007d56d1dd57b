"""What a paper's protocol settles."""

from abc import abstractmethod
from typing import ClassVar, Literal

from pydantic import Field

from slipmap_core.models.model import Model
from slipmap_core.settings import Method

_STANDS_FOR = {
    "dem": "elevation",
    "elev": "elevation",
    "geology": "lithology",
    "landcover": "land_use",
    "land_cover": "land_use",
    "landuse": "land_use",
    "distance_to_streams": "distance_to_rivers",
}


class Preset(Method):
    """A paper's models on one random 70/30 split, with absences from anywhere and a map each."""

    weights_from: Literal["training", "all"] = Field(
        "training",
        description="Which landslides set the class weights. `all` repeats the paper exactly, "
        "and so leaks the held-out landslides into every score.",
    )

    factors: ClassVar[tuple[str, ...]]
    """The paper's factors, by the names that slipmap gives them."""

    @abstractmethod
    def models(self, factors: list[str]) -> tuple[Model, ...]:
        """Return the paper's models, at its budget, for an experiment with these factors."""

    def found(self, factors: list[str]) -> dict[str, str]:
        """Return the experiment's name for each of the paper's factors that it has."""
        ours = {name.lower().replace(" ", "_"): name for name in factors}
        ours = {same: ours[name] for name, same in _STANDS_FOR.items() if name in ours} | ours
        return {name: ours[name] for name in self.factors if name in ours}

    def warnings(self, factors: list[str]) -> list[str]:
        warnings = []
        if missing := [name for name in self.factors if name not in self.found(factors)]:
            warnings.append(
                f"{self.kind} also used {', '.join(missing)}, which this experiment lacks. "
                "If a factor here is one of them, give it that name."
            )
        if self.weights_from == "all":
            warnings.append(
                "Every score is leaked: as in the paper, the class weights were taken from all "
                "landslides, the held-out ones included."
            )
        return warnings
