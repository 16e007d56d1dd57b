"""Gaussian maximum-likelihood classification of pixels, with equal prior odds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from slipmap_core.arrays import Floats, Ints
from slipmap_core.compiled import kernel

_FOLDS = 5
_CHUNK = 256


@dataclass(frozen=True)
class Signatures:
    """Each class as a normal distribution over the bands."""

    means: Floats
    whiteners: Floats
    """For each class, the inverse of its covariance's lower Cholesky factor."""
    log_determinants: Floats

    @classmethod
    def fit(cls, pixels: Floats, classes: Ints, count: int) -> Self:
        """Learn from (bands, cells) pixels, among which each of `count` classes must occur."""
        # Water or shadow can be constant in a band, which would leave no inverse.
        spread = pixels.var(axis=1, dtype=np.float64)
        ridge = np.diag(np.where(spread > 0, spread * 1e-6, 1))
        members = [pixels[:, classes == index].astype(np.float64) for index in range(count)]
        covariances = [np.cov(own, ddof=min(1, own.shape[1] - 1)) + ridge for own in members]
        return cls(
            np.array([own.mean(axis=1) for own in members], np.float32),
            np.linalg.inv(np.linalg.cholesky(covariances)).astype(np.float32),
            np.linalg.slogdet(covariances).logabsdet.astype(np.float32),
        )

    def classify(self, pixels: Floats) -> Floats:
        """Return the likeliest class of each of (bands, cells) pixels; NaN if a band is missing."""
        out = np.full(pixels.shape[1], np.nan, np.float32)
        _classify(
            np.ascontiguousarray(pixels), self.means, self.whiteners, self.log_determinants, out
        )
        return out


def held_out_accuracy(
    pixels: Floats, classes: Ints, areas: Ints, names: Sequence[str]
) -> tuple[str, ...]:
    """Cross-validate, and say how it went.

    Whole training areas are held out, because neighbouring cells are near copies of each other.
    """
    folds, lone = np.empty(len(classes), np.int64), []
    for index, name in enumerate(names):
        own = np.flatnonzero(classes == index)
        distinct, rank = np.unique(areas[own], return_inverse=True)
        if len(distinct) == 1:
            rank = np.arange(len(own)) * _FOLDS // len(own)
            lone.append(name)
        folds[own] = (rank + index) % _FOLDS
    guessed = np.empty_like(classes)
    for fold in np.unique(folds):
        held = folds == fold
        signatures = Signatures.fit(pixels[:, ~held], classes[~held], len(names))
        guessed[held] = signatures.classify(pixels[:, held])

    right, counts = guessed == classes, np.bincount(classes)
    chance = counts @ np.bincount(guessed, minlength=len(names)) / len(classes) ** 2
    shares = zip(names, np.bincount(classes, right) / counts, strict=True)
    kappa = (right.mean() - chance) / (1 - chance)
    notes = (
        f"Held-out accuracy {right.mean():.1%} (kappa {kappa:.2f}) on {len(classes):,} cells, "
        f"leaving out whole training areas in {_FOLDS} folds.",
        f"By class: {', '.join(f'{name} {share:.0%}' for name, share in shares)}.",
    )
    caution = f"That flatters the classes with only one training area: {', '.join(lone)}."
    return (*notes, caution) if lone else notes


@kernel
def _classify(
    pixels: Floats, means: Floats, whiteners: Floats, log_determinants: Floats, out: Floats
) -> None:
    best, cost, whitened = np.empty(_CHUNK, "f4"), np.empty(_CHUNK, "f4"), np.empty(_CHUNK, "f4")
    for start in range(0, len(out), _CHUNK):
        chosen = out[start : start + _CHUNK]
        best[:] = np.inf
        for index in range(len(means)):
            cost[:] = log_determinants[index]
            for axis in range(len(pixels)):
                whitened[:] = 0
                for band in range(axis + 1):
                    values = pixels[band, start : start + _CHUNK]
                    weight, mean = whiteners[index, axis, band], means[index, band]
                    for cell in range(len(values)):
                        whitened[cell] += weight * (values[cell] - mean)
                for cell in range(_CHUNK):
                    cost[cell] += whitened[cell] * whitened[cell]
            for cell in range(len(chosen)):
                better = cost[cell] < best[cell]
                best[cell] = cost[cell] if better else best[cell]
                chosen[cell] = np.float32(index) if better else chosen[cell]
