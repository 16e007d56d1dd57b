"""The evidence in each class of each factor: counts, frequency ratios and SWARA weights."""

from collections.abc import Sequence

import numpy as np

from slipmap_core.arrays import Doubles, Ints, Mask
from slipmap_core.models.classes import Classes, Schemes
from slipmap_core.models.training import Training
from slipmap_core.settings import Record

MAX_STEP = 8
"""The most that an item may outweigh the next; it gives Chen et al.'s (2019) printed weights."""


def frequency_ratio(landslides: Ints, cells: Ints) -> Doubles:
    """Return each class's share of the landslides divided by its share of the area.

    Above 1, a class fails more often than the area as a whole. A class with no cells has no
    evidence and gets 1.
    """
    expected = landslides.sum() * cells / cells.sum()
    return np.divide(landslides, expected, out=np.ones(len(cells)), where=expected > 0)


def swara(steps: Sequence[float] | Doubles) -> Doubles:
    """Return the weights of items in falling order of importance (Kersuliene et al., 2010).

    `steps` holds s for the second item on: how much the item before outranks it.
    """
    standing = np.cumprod([1, *(1 / (1 + np.asarray(steps)))])
    return standing / standing.sum()


def ratio_rule(importance: Doubles) -> Doubles:
    """Return SWARA weights with steps taken from the data, in the order of `importance`.

    Each item outweighs the next by the ratio of their importance, up to `MAX_STEP`, so an item
    of no importance keeps a little weight.
    """
    order = np.argsort(-importance, kind="stable")
    above, below = importance[order[:-1]], importance[order[1:]]
    ratios = np.divide(above, below, out=np.where(above > 0, np.inf, 1), where=below > 0)
    return swara(np.minimum(ratios, MAX_STEP) - 1)[np.argsort(order)]


class Evidence(Record):
    """One factor's classes, with the cells and landslides in each."""

    classes: Classes
    cells: tuple[int, ...]
    landslides: tuple[int, ...]

    @property
    def seen(self) -> Mask:
        """Which classes occur in the training data."""
        return np.array(self.cells) > 0

    def ratios(self) -> Doubles:
        """Return each class's frequency ratio; an unseen class gets 1."""
        return frequency_ratio(np.array(self.landslides), np.array(self.cells))

    def weights(self) -> Doubles:
        """Return each class's SWARA weight by the ratio rule; an unseen class gets the mean."""
        seen = self.seen
        weights = np.full(len(seen), 1 / seen.sum())
        weights[seen] = ratio_rule(self.ratios()[seen])
        return weights


def gather_evidence(training: Training, schemes: Schemes) -> tuple[Evidence, ...]:
    """Cut every factor into classes, and count the cells and landslides in each."""
    rows = training.rows
    area = rows.values[:, ~rows.landslide] if training.area is None else training.area
    slides = rows.values[:, rows.landslide] if training.leaked is None else training.leaked
    evidence = []
    for variable, everywhere, failed in zip(training.variables, area, slides, strict=True):
        ordered = np.sort(everywhere)
        classes = schemes.cut(variable, ordered)
        landslides = classes.count(np.sort(failed))
        # The area is a sample, which may miss a small class that holds a landslide.
        cells = np.maximum(classes.count(ordered), landslides > 0)
        evidence.append(
            Evidence(classes=classes, cells=cells.tolist(), landslides=landslides.tolist())
        )
    return tuple(evidence)


def class_notes(evidence: Sequence[Evidence]) -> tuple[str, ...]:
    """Return what the user should know about how the classes were made."""
    return tuple(factor.classes.note for factor in evidence if factor.classes.note)
