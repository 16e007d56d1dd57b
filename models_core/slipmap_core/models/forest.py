"""The random forest (Breiman, 2001)."""

from typing import Literal

import numpy as np
from pydantic import Field

from slipmap_core.models.bins import Bins
from slipmap_core.models.model import Model
from slipmap_core.models.thinning import MEMBER_ROWS, draw_rows, thinned
from slipmap_core.models.training import MEMBERS, Training
from slipmap_core.models.tree_walk import MAX_TREES, STEP, tree_steps
from slipmap_core.models.trees import LeafRows, TrainedTrees, TreeRows, leaf_ratios, tree_grower
from slipmap_core.progress import Tick

_ALL_LANDSLIDES = 255
"""The byte of a leaf that holds nothing else."""


class Forest(Model):
    """Random forest: the mean of many trees, each on its own draw of the rows and the factors."""

    kind: Literal["forest"] = "forest"
    trees: int = Field(
        200,
        ge=MEMBERS,
        le=MEMBERS * MAX_TREES,
        description="Trees in all, shared evenly among the five members and rounded up.",
    )
    leaves: int | None = Field(
        None,
        ge=2,
        le=512,
        description="The most leaves on a tree; mapping time grows with them. By default one per "
        "100 training rows, from 32 to 128.",
    )
    leaf_rows: LeafRows = 5
    tree_rows: TreeRows = 2000

    def learn(self, training: Training, rng: np.random.Generator, tick: Tick) -> TrainedTrees:
        bins = Bins.fit(training.variables, training.rows)
        most = self.leaves or min(max(len(training.rows.landslide) // 100, 32), 128)
        grow = tree_grower(
            rng, max_features="sqrt", max_leaf_nodes=most, min_samples_leaf=self.leaf_rows
        )
        each = -(-self.trees // len(training.members))
        members = []
        for member, member_rows in enumerate(training.members):
            rows, counts = thinned(member_rows, max(MEMBER_ROWS, self.tree_rows), rng)
            ranks, labels = bins.to_learn_from(rows, rng), rows.landslide.astype(np.float64)
            steps = []
            for number in range(each):
                drawn, stands_for = draw_rows(rows.landslide, self.tree_rows, rng, replace=True)
                # On labels of 0 and 1, least squares picks the splits that Gini impurity does.
                if stands_for is None:
                    tree = grow(ranks[drawn], labels[drawn], None)
                    shares = tree.value.ravel()
                else:
                    tree = grow(ranks[drawn], labels[drawn], stands_for * counts[drawn])
                    shares = leaf_ratios(tree, tree.apply(ranks), counts * labels, counts, 1e-9)
                # Rounded at random, so that a share under one step still counts over many trees.
                leaves = shares * _ALL_LANDSLIDES + rng.random(len(shares))
                steps += tree_steps(tree, leaves.clip(0, _ALL_LANDSLIDES).astype(np.uint8))
                tick((member + (number + 1) / each) / len(training.members))
            members.append(np.array(steps, STEP))
        return TrainedTrees.of(bins, members, unit=1 / (_ALL_LANDSLIDES * each))
