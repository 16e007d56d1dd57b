"""Every kind of factor, as the tagged union that specs hold."""

from typing import TYPE_CHECKING

from slipmap_core.factors.factor import Factor
from slipmap_core.settings import one_of

if TYPE_CHECKING:
    AnyFactor = Factor
else:
    AnyFactor = one_of(Factor)
