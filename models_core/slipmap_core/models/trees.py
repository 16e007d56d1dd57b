"""Decision trees, grown by scikit-learn and kept as arrays."""

from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from slipmap_core.arrays import Doubles, Floats, Ints
from slipmap_core.models.additive import sigmoid
from slipmap_core.models.bins import Bins
from slipmap_core.models.model import Array, Trained
from slipmap_core.models.tree_walk import Steps, sum_leaves

LeafRows = Annotated[int, Field(ge=1, le=10_000, description="The fewest rows in a leaf.")]
TreeRows = Annotated[
    int,
    Field(ge=100, le=1_000_000, description="The most rows that shape one tree, drawn afresh."),
]


def tree_grower(
    rng: np.random.Generator, **settings: Any
) -> Callable[[Floats, Doubles, Doubles | None], Any]:
    """Return a function that fits (rows, inputs), a target and weights, and gives the `Tree`.

    On a few hundred rows scikit-learn's forests spend most of their time checking and cloning, so
    we ask for single trees, with the checks off: the settings and the inputs are ours.
    """
    from sklearn import config_context
    from sklearn.tree import DecisionTreeRegressor

    state = np.random.RandomState(rng.integers(2**32))
    grower = DecisionTreeRegressor(random_state=state, **settings)

    def grow(inputs: Floats, target: Doubles, weights: Doubles | None) -> Any:
        with config_context(skip_parameter_validation=True):
            return grower.fit(inputs, target, weights, check_input=False).tree_

    return grow


def leaf_ratios(tree: Any, leaf: Ints, above: Doubles, below: Doubles, penalty: float) -> Doubles:
    """Return, for each node, the sum of `above` over the sum of `below` and the penalty.

    `leaf` is the node in which each row ends, from `tree.apply`.
    """
    sums = [np.bincount(leaf, side, tree.node_count) for side in (above, below)]
    return sums[0] / (sums[1] + penalty)


class TrainedTrees(Trained):
    """A forest or boosted trees: each member's score comes from the sum of its trees' leaves."""

    kind: Literal["trees"] = "trees"
    bins: Bins
    steps: Array
    starts: Array
    """Where each member's steps begin, and where the last one's end."""
    unit: float
    """What a leaf of 1 is worth."""
    log_odds: tuple[float, ...] | None = None
    """If the sums are log-odds, what each member adds to its own."""

    @classmethod
    def of(cls, bins: Bins, members: list[Steps], **scale: Any) -> "TrainedTrees":
        starts = np.cumsum([0, *map(len, members)])
        return cls(bins=bins, steps=np.concatenate(members), starts=starts, **scale)

    def member_scores(self, values: Floats) -> Floats:
        return self.bins.encoding.score(values, self._score_inputs)

    def _score_inputs(self, inputs: Floats) -> Floats:
        sums = sum_leaves(self.bins.rank(inputs), self.steps, self.starts, self._depth) * self.unit
        if self.log_odds is None:
            return np.minimum(sums, 1, out=sums)
        return sigmoid(sums + np.array(self.log_odds, np.float32)[:, None])

    @cached_property
    def _depth(self) -> int:
        return int(self.steps["depth"].max())
