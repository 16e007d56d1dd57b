"""Fill numba's cache ahead of the first job, as the image's build does."""

import os
import tempfile
from pathlib import Path

from slipmap_core.experiment import run_experiment
from slipmap_core.models.model import Model
from slipmap_core.options import spec_from_options
from slipmap_core.synthetic import generate


def compile_kernels() -> None:
    """Run small synthetic experiments, with every model and optimizer and the common factors."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SLIPMAP_CACHE_DIR"] = f"{scratch}/cache"
        area = generate(Path(scratch, "area"), rows=100, columns=100, landslides=100)
        hybrids = ("anfis-pso", "anfis-gwo", "anfis-woa", "anfis-da", "mlp-bbo")
        spec = spec_from_options(
            dem=str(area.dem),
            inventory=str(area.inventory),
            boundary=str(area.boundary),
            factors=[str(area.rainfall)],
            categorical=[str(area.geology)],
            distance_to=[str(area.faults)],
            models=[*(model.model_fields["kind"].default for model in Model.kinds()), *hybrids],
        )
        run_experiment(spec, Path(scratch, "result"))
        resampled = {"grid": {"cell_size_m": 25}, "factors": ["slope", "relief"]}
        layers = {"dem": str(area.dem), "inventory": str(area.inventory)}
        spec = spec_from_options(resampled | layers, models=["logistic"])
        run_experiment(spec, Path(scratch, "resampled"))


if __name__ == "__main__":
    compile_kernels()
