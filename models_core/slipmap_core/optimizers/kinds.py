"""Every optimizer, as one tagged union."""

from typing import TYPE_CHECKING

from slipmap_core.optimizers.optimizer import Optimizer
from slipmap_core.settings import one_of

if TYPE_CHECKING:
    AnyOptimizer = Optimizer
else:
    AnyOptimizer = one_of(Optimizer)
