"""Gradient boosting (Friedman, 2001), with penalised Newton steps in the leaves."""

from typing import Literal

import numpy as np
from pydantic import Field

from slipmap_core.models.additive import sigmoid
from slipmap_core.models.bins import Bins
from slipmap_core.models.model import Model
from slipmap_core.models.thinning import MEMBER_ROWS, draw_rows, thinned
from slipmap_core.models.training import Training
from slipmap_core.models.tree_walk import MAX_TREES, STEP, tree_steps
from slipmap_core.models.trees import LeafRows, TrainedTrees, TreeRows, leaf_ratios, tree_grower
from slipmap_core.progress import Tick

_NO_CHANGE = 127
"""The byte of a leaf that leaves the log-odds as they are."""
_LONGEST_STEP = 4
"""The Newton step, in log-odds, that the highest byte stands for."""


class Boosting(Model):
    """Gradient boosting: small trees in turn, each correcting the errors of those before it."""

    kind: Literal["boosting"] = "boosting"
    trees: int = Field(30, ge=1, le=MAX_TREES, description="Trees in each of the five members.")
    rate: float = Field(0.2, ge=0.001, le=1, description="The share of each correction to keep.")
    depth: int = Field(3, ge=1, le=8, description="The most splits from a tree's root to a leaf.")
    penalty: float = Field(3, ge=0.001, le=1e6, description="The L2 penalty on a leaf's value.")
    leaf_rows: LeafRows = 10
    tree_rows: TreeRows = 2000

    def learn(self, training: Training, rng: np.random.Generator, tick: Tick) -> TrainedTrees:
        bins = Bins.fit(training.variables, training.rows)
        grow = tree_grower(
            rng, max_features=0.5, max_depth=self.depth, min_samples_leaf=self.leaf_rows
        )
        unit = self.rate * _LONGEST_STEP / _NO_CHANGE
        members, offsets = [], []
        for member, member_rows in enumerate(training.members):
            rows, counts = thinned(member_rows, max(MEMBER_ROWS, self.tree_rows), rng)
            ranks, labels = bins.to_learn_from(rows, rng), rows.landslide.astype(np.float64)
            prior = np.log((counts @ labels + 0.5) / (counts @ (1 - labels) + 0.5))
            log_odds = np.full(len(labels), prior, np.float32)
            steps = []
            for number in range(self.trees):
                scores = sigmoid(log_odds)
                errors = labels - scores
                drawn, stands_for = draw_rows(rows.landslide, self.tree_rows, rng)
                weights = None if stands_for is None else stands_for * counts[drawn]
                tree = grow(ranks[drawn], errors[drawn], weights)
                # The drawn rows shape the tree, but all of them set its leaves.
                leaf = tree.apply(ranks)
                curvature = counts * scores * (1 - scores)
                newton = leaf_ratios(tree, leaf, counts * errors, curvature, self.penalty)
                change = np.rint((newton / _LONGEST_STEP).clip(-1, 1) * _NO_CHANGE)
                log_odds += unit * change[leaf]
                steps += tree_steps(tree, (change + _NO_CHANGE).astype(np.uint8))
                tick((member + (number + 1) / self.trees) / len(training.members))
            members.append(np.array(steps, STEP))
            offsets.append(prior - unit * _NO_CHANGE * self.trees)
        return TrainedTrees.of(bins, members, unit=unit, log_odds=offsets)
